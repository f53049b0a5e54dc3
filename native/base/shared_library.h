// A library that is opened while we run, and stays open.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "walahead/base/error.h"

namespace walahead {

class SharedLibrary {
 public:
  // `missing` is what Find throws.
  SharedLibrary(const std::string& file, int flags, Error missing)
      : handle_(dlopen(file.c_str(), RTLD_NOW | flags)), missing_(std::move(missing)) {}

  bool is_open() const { return handle_ != nullptr; }

  template <typename Signature>
  Signature* Find(const char* name) const {
    void* symbol = is_open() ? dlsym(handle_, name) : nullptr;
    if (symbol == nullptr) throw Error(missing_);
    return reinterpret_cast<Signature*>(symbol);
  }

 private:
  void* handle_;
  Error missing_;
};

}  // namespace walahead
