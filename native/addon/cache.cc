// The job behind pageCache().
#include "addon/runtime.h"
#include "storage/cache_control.h"

namespace walahead::addon {
namespace {

CacheAction ToAction(Napi::Value value) {
  const auto name = FromJs<std::string>(value, "action");
  if (name == "evict") return CacheAction::kEvict;
  if (name == "load") return CacheAction::kLoad;
  Require(name == "status", value.Env(), "action", "status, evict or load");
  return CacheAction::kStatus;
}

std::vector<FileRange> ToRanges(Napi::Value value) {
  Require(value.IsArray(), value.Env(), "ranges", "an array");
  const auto array = value.As<Napi::Array>();
  std::vector<FileRange> ranges;
  for (uint32_t i = 0; i < array.Length(); ++i) {
    const Fields fields(array.Get(i));
    ranges.push_back({fields.Get<std::string>("path"), fields.Get<uint64_t>("offset"),
                      fields.Get<uint64_t>("bytes")});
  }
  return ranges;
}

Napi::Value OutcomeToJs(Napi::Env env, const CacheOutcome& outcome) {
  const auto& [range, before, after] = outcome;
  return JsObject(env)
      .Set("path", range.path)
      .Set("offset", range.offset)
      .Set("bytes", range.bytes)
      .Set("residentBytes", after ? ToJs(env, after->bytes) : env.Null())
      .Set("residentPages", after ? ToJs(env, after->pages) : env.Null())
      .Set("residentBytesBefore", before ? ToJs(env, before->bytes) : env.Null())
      .Set("map", after ? ToJsArray(env, after->map) : env.Null());
}

WALAHEAD_BINDING(controlCache) {
  return StartJob(
      info.Env(),
      [action = ToAction(info[0]), ranges = ToRanges(info[1])](Task& task) {
        return ControlCache(action, ranges, task);
      },
      [](Napi::Env env, const std::vector<CacheOutcome>& outcomes) {
        return ToJsArray(env, outcomes, OutcomeToJs);
      });
}

}  // namespace
}  // namespace walahead::addon
