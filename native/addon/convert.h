// Values crossing between JavaScript and C++.
//
// lib/ has applied defaults and worded the errors that users see. The checks here are the second
// line: whatever arrives, it is an exception and never a crash.
#pragma once

#include <napi.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace walahead::addon {

// Integers cross as numbers. Wrap one that needs all 64 bits, such as an LSN, in this.
struct BigInt {
  uint64_t value;
};

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;
template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// Throws a TypeError that says "<name> must be <wanted>" unless `ok`.
void Require(bool ok, Napi::Env env, std::string_view name, std::string_view wanted);

uint64_t ToUnsigned(Napi::Value value, std::string_view name, uint64_t max);

// T is bool, double, an integer that may not be negative, std::string, or a vector or an optional
// of those.
template <typename T>
T FromJs(Napi::Value value, std::string_view name) {
  if constexpr (kIsOptional<T>) {
    if (value.IsUndefined() || value.IsNull()) return std::nullopt;
    return FromJs<typename T::value_type>(value, name);
  } else if constexpr (kIsVector<T>) {
    Require(value.IsArray(), value.Env(), name, "an array");
    const auto array = value.As<Napi::Array>();
    T items;
    for (uint32_t i = 0; i < array.Length(); ++i) {
      items.push_back(FromJs<typename T::value_type>(array.Get(i), name));
    }
    return items;
  } else if constexpr (std::is_same_v<T, bool>) {
    Require(value.IsBoolean(), value.Env(), name, "true or false");
    return value.As<Napi::Boolean>();
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(ToUnsigned(value, name, std::numeric_limits<T>::max()));
  } else if constexpr (std::is_same_v<T, double>) {
    Require(value.IsNumber() && !std::isnan(value.As<Napi::Number>().DoubleValue()), value.Env(),
            name, "a number");
    return value.As<Napi::Number>();
  } else {
    Require(value.IsString(), value.Env(), name, "a string");
    return value.As<Napi::String>();
  }
}

// A typed array's elements, valid until JavaScript next runs. A detached array has none.
template <typename T>
std::span<T> ElementsOf(Napi::Value value, std::string_view name) {
  static const auto type = Napi::TypedArrayOf<T>::New(value.Env(), 0).TypedArrayType();
  Require(value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == type,
          value.Env(), name, "a typed array of the documented kind");
  auto array = value.As<Napi::TypedArrayOf<T>>();
  return {array.Data(), array.ElementLength()};
}

// Reads the properties of an options object.
class Fields {
 public:
  explicit Fields(Napi::Value value) : object_(value.As<Napi::Object>()) {
    Require(value.IsObject(), value.Env(), "options", "an object");
  }

  Napi::Value operator[](const char* name) const { return object_.Get(name); }

  template <typename T>
  T Get(const char* name) const {
    return FromJs<T>(object_.Get(name), name);
  }

  // Leaves `target` at its default if the property is undefined.
  template <typename T>
  void Read(const char* name, T& target) const {
    const Napi::Value value = object_.Get(name);
    if (!value.IsUndefined()) target = FromJs<T>(value, name);
  }

 private:
  Napi::Object object_;
};

// An empty optional becomes null.
template <typename T>
Napi::Value ToJs(Napi::Env env, const T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? ToJs(env, *value) : env.Null();
  } else if constexpr (std::is_same_v<T, BigInt>) {
    return Napi::BigInt::New(env, value.value);
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return Napi::String::New(env, value.data(), value.size());
  } else if constexpr (std::is_convertible_v<T, Napi::Value>) {
    return value;
  } else {
    return Napi::Value::From(env, value);
  }
}

// An array of convert(env, item).
template <typename Items, typename Convert>
Napi::Value ToJsArray(Napi::Env env, const Items& items, Convert convert) {
  auto array = Napi::Array::New(env);
  uint32_t index = 0;
  for (const auto& item : items) array.Set(index++, ToJs(env, convert(env, item)));
  return array;
}

template <typename Items>
Napi::Value ToJsArray(Napi::Env env, const Items& items) {
  return ToJsArray(env, items, [](Napi::Env, const auto& item) { return item; });
}

// A copy, since some hosts forbid arrays over outside memory.
template <typename T>
Napi::Value ToTypedArray(Napi::Env env, std::span<const T> items) {
  auto array = Napi::TypedArrayOf<T>::New(env, items.size());
  std::ranges::copy(items, array.Data());
  return array;
}

// Builds a result: JsObject(env).Set("reads", 12).Set("lsn", BigInt{lsn})
class JsObject {
 public:
  explicit JsObject(Napi::Env env) : object_(Napi::Object::New(env)) {}

  template <typename T>
  JsObject& Set(const char* name, const T& value) {
    object_.Set(name, ToJs(object_.Env(), value));
    return *this;
  }

  // Leaves it undefined if there is no value.
  template <typename T>
  JsObject& SetIfAny(const char* name, const std::optional<T>& value) {
    return value ? Set(name, *value) : *this;
  }

  operator Napi::Value() const { return object_; }  // NOLINT(google-explicit-constructor)

 private:
  Napi::Object object_;
};

}  // namespace walahead::addon
