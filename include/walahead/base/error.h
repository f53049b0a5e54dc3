// The one exception that the core throws for bad input or a failed system call.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

#include "walahead/base/text.h"

namespace walahead {

// lib/core/errors.ts describes each code.
enum class ErrorCode {
  kAborted,
  kBadInput,
  kClosed,
  kFileUsedUp,
  kIo,
  kMissingCodec,
  kMissingPackage,
  kMixedClusters,
  kNoSpace,
  kNotFound,
  kRefused,
  kRestoreFailed,
  kServer,
  kUnsupported,
  kWalDamaged,
  kWalMissing,
  kWillNotOpen,
};

// "WAL_DAMAGED"
std::string_view ErrorCodeName(ErrorCode code);

// A message says where (file, LSN, block or line), what is wrong, and what to do.
class Error : public std::runtime_error {
 public:
  template <typename... Parts>
  explicit Error(ErrorCode code, const Parts&... message)
      : std::runtime_error(Concat(message...)), code_(code) {}

  ErrorCode code() const { return code_; }

  // The first sentence, for a caller that has other advice to give.
  std::string cause() const {
    const std::string message = what();
    const size_t end = message.find(". ");
    return end == message.npos ? message : message.substr(0, end + 1);
  }

 private:
  ErrorCode code_;
};

// For a fixed part of a message, which names flags: "Check --start." After NameOptions it names the
// options of the library for Node instead: "Check `start`." Never pass it a user's text.
std::string Spelled(std::string_view text);
void NameOptions();

// "could not <action> <path>: <reason>", with the usual remedy for that reason.
Error SystemError(std::string_view action, std::string_view path, int error_number = errno);

}  // namespace walahead
