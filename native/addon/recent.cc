// What lib/core/bindings/recent.ts declares.
#include <variant>

#include "addon/runtime.h"
#include "walahead/base/text.h"
#include "walahead/prefetch/recent_hash.h"
#include "walahead/prefetch/recent_window.h"

namespace walahead::addon {
namespace {

using Recent = std::variant<RecentWindow, RecentHash>;

constexpr size_t kKeyWords = sizeof(BlockKey) / sizeof(uint32_t);
constexpr uint64_t kMaxCapacity = uint64_t{1} << 22;

template <typename Cache>
Napi::Value Create(const Napi::CallbackInfo& info) {
  Cache cache(ToUnsigned(info[0], "capacity", kMaxCapacity));
  const size_t capacity = cache.capacity();
  const size_t bytes = cache.memory_bytes();
  return JsObject(info.Env())
      .Set("handle", MakeHandle(info.Env(), std::make_shared<Recent>(std::move(cache)), bytes))
      .Set("capacity", capacity);
}

WALAHEAD_BINDING(createRecentWindow) { return Create<RecentWindow>(info); }
WALAHEAD_BINDING(createRecentHash) { return Create<RecentHash>(info); }

// The arguments after the handle.
BlockKey ToKey(const Napi::CallbackInfo& info) {
  return {{FromJs<Oid>(info[1], "tablespace"), FromJs<Oid>(info[2], "database"),
           FromJs<Oid>(info[3], "relation")},
          static_cast<BlockNumber>(ToUnsigned(info[4], "block", kInvalidBlock - 1))};
}

WALAHEAD_BINDING(recentHas) {
  const auto has = [key = ToKey(info)](const auto& cache) { return cache.Contains(key); };
  return ToJs(info.Env(), std::visit(has, *FromHandle<Recent>(info[0])));
}

WALAHEAD_BINDING(recentRemember) {
  const auto remember = [key = ToKey(info)](auto& cache) { return cache.Remember(key, 0); };
  return ToJs(info.Env(), std::visit(remember, *FromHandle<Recent>(info[0])));
}

WALAHEAD_BINDING(recentRememberAll) {
  const std::shared_ptr<Recent> recent = FromHandle<Recent>(info[0]);
  const std::span<const uint32_t> words = ElementsOf<uint32_t>(info[1], "keys");
  const std::span<uint8_t> found = ElementsOf<uint8_t>(info[2], "found");
  Require(words.size() == found.size() * kKeyWords, info.Env(), "keys", "four numbers a block");
  const auto key = [words](size_t i) {
    return Load<BlockKey>(std::as_bytes(words).data() + i * sizeof(BlockKey));
  };
  // A batch that is refused changes nothing.
  for (size_t i = 0; i < found.size(); ++i) {
    if (key(i).block != kInvalidBlock) continue;
    throw Napi::RangeError::New(
        info.Env(), Concat("keys[", (i + 1) * kKeyWords - 1, "] must be a block number from 0 to ",
                           kInvalidBlock - 1));
  }
  const auto remember_all = [&](auto& cache) {
    for (size_t i = 0; i < found.size(); ++i) found[i] = cache.Remember(key(i), 0) ? 1 : 0;
  };
  std::visit(remember_all, *recent);
  return info.Env().Undefined();
}

}  // namespace
}  // namespace walahead::addon
