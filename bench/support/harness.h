// What the native harnesses share. bench/support/harness.ts builds and runs them.
#pragma once

#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "walahead/wal/source.h"

namespace walahead::bench {

using Arguments = std::vector<std::string>;

inline int RunHarness(int argc, char** argv, void (*main)(const Arguments&)) {
  try {
    main(Arguments(argv + 1, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

// The arguments from `first` on: a start LSN or "-", and then the paths.
inline SourceOptions WalFrom(const Arguments& args, size_t first) {
  const std::optional<Lsn> start = ParseLsn(args.at(first));
  return {.paths = {args.begin() + static_cast<ptrdiff_t>(first) + 1, args.end()}, .start = start};
}

// An object of numbers, plain words and arrays of numbers.
class JsonLine {
 public:
  template <typename T>
  JsonLine& Add(const char* name, const T& value) {
    text_ << (text_.tellp() == 0 ? '{' : ',') << std::quoted(name) << ':';
    if constexpr (std::is_arithmetic_v<T>) {
      text_ << value;
    } else if constexpr (std::is_convertible_v<T, std::string>) {
      text_ << std::quoted(value);
    } else {
      text_ << '[';
      for (size_t i = 0; i < value.size(); ++i) text_ << (i == 0 ? "" : ",") << value[i];
      text_ << ']';
    }
    return *this;
  }

  void Print() const { std::cout << text_.str() << "}\n"; }

 private:
  std::ostringstream text_;
};

}  // namespace walahead::bench
