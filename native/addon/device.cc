// What lib/core/bindings/device.ts declares.
#include "addon/runtime.h"
#include "base/free_memory.h"
#include "storage/block_device.h"
#include "storage/disk_trial.h"
#include "walahead/base/cores.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(deviceSizes) {
  const BlockDevice device(FromJs<std::string>(info[0], "path"));
  return JsObject(info.Env())
      .Set("readaheadBytes", device.readahead_bytes())
      .Set("requestBytes", device.merge_bytes());
}

WALAHEAD_BINDING(hasLargeFolios) {
  const auto text = [&info](size_t index, const char* name) {
    return FromJs<std::optional<std::string>>(info[index], name).value_or("");
  };
  return ToJs(info.Env(), HasLargeFolios(text(0, "path"), text(1, "kernel")));
}

WALAHEAD_BINDING(freeMemory) {
  return ToJs(info.Env(),
              FreeMemory(FromJs<std::optional<std::string>>(info[0], "root").value_or("")));
}

WALAHEAD_BINDING(availableCores) {
  return ToJs(info.Env(),
              AvailableCores(FromJs<std::optional<std::string>>(info[0], "root").value_or("")));
}

Napi::Value TrialToJs(Napi::Env env, const TrialResult& result) {
  return JsObject(env)
      .Set("iops", result.iops)
      .Set("bytesPerSecond", result.bytes_per_second)
      .Set("latencySeconds", result.latency_seconds)
      .Set("requestSeconds", result.request_seconds)
      .Set("firstTouchSeconds", result.first_touch_seconds);
}

WALAHEAD_BINDING(tryDisk) {
  constexpr double kLongestSeconds = 60;
  const auto seconds = FromJs<double>(info[1], "seconds");
  Require(seconds >= 0.1 && seconds <= kLongestSeconds, info.Env(), "seconds", "from 0.1 to 60");
  const auto work = [folder = FromJs<std::string>(info[0], "folder"), seconds](Task& task) {
    return TryDisk(folder, seconds, task);
  };
  return StartJob(info.Env(), work, TrialToJs);
}

}  // namespace
}  // namespace walahead::addon
