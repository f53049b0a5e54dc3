#include "addon/convert.h"

#include "walahead/base/text.h"

namespace walahead::addon {

void Require(bool ok, Napi::Env env, std::string_view name, std::string_view wanted) {
  if (!ok) throw Napi::TypeError::New(env, Concat(name, " must be ", wanted));
}

uint64_t ToUnsigned(Napi::Value value, std::string_view name, uint64_t max) {
  uint64_t result = 0;
  bool exact = false;
  if (value.IsNumber()) {
    constexpr double kMaxSafeInteger = 9007199254740991;
    const double number = value.As<Napi::Number>();
    exact = number >= 0 && number <= kMaxSafeInteger && number == std::floor(number);
    if (exact) result = static_cast<uint64_t>(number);
  } else {
    Require(value.IsBigInt(), value.Env(), name, "a number");
    result = value.As<Napi::BigInt>().Uint64Value(&exact);
  }
  if (!exact || result > max) {
    throw Napi::RangeError::New(value.Env(),
                                Concat(name, " must be a whole number from 0 to ", max));
  }
  return result;
}

}  // namespace walahead::addon
