// What lib/core/bindings/device.ts declares.
#include "addon/bindings.h"
#include "addon/runtime.h"
#include "storage/block_device.h"
#include "storage/disk_trial.h"
#include "storage/io_caps.h"

namespace walahead::addon {
namespace {

BlockDevice DeviceUnder(Napi::Value path) { return BlockDevice(FromJs<std::string>(path, "path")); }

Napi::Value DeviceSizes(const Napi::CallbackInfo& info) {
  const BlockDevice device = DeviceUnder(info[0]);
  return JsObject(info.Env())
      .Set("readaheadBytes", device.readahead_bytes())
      .Set("requestBytes", device.merge_bytes());
}

Napi::Value DeviceTotals(const Napi::CallbackInfo& info) {
  const auto totals = DeviceUnder(info[0]).totals();
  if (!totals) return info.Env().Null();
  return JsObject(info.Env())
      .Set("reads", totals->reads)
      .Set("readBytes", totals->read_bytes)
      .Set("writes", totals->writes)
      .Set("writeBytes", totals->write_bytes);
}

Napi::Value CapsOfProcess(const Napi::CallbackInfo& info) {
  const IoCaps caps = ReadIoCaps(DeviceUnder(info[0]).disk_number(),
                                 std::to_string(FromJs<uint32_t>(info[1], "pid")));
  return JsObject(info.Env())
      .Set("reads", caps.reads)
      .Set("readBytes", caps.read_bytes)
      .Set("writes", caps.writes)
      .Set("writeBytes", caps.write_bytes);
}

Napi::Value TrialToJs(Napi::Env env, const TrialResult& result) {
  return JsObject(env)
      .Set("iops", result.iops)
      .Set("bytesPerSecond", result.bytes_per_second)
      .Set("latencySeconds", result.latency_seconds)
      .Set("requestSeconds", result.request_seconds)
      .Set("firstTouchSeconds", result.first_touch_seconds);
}

Napi::Value StartTrial(const Napi::CallbackInfo& info) {
  constexpr double kLongestSeconds = 60;
  const auto seconds = FromJs<double>(info[1], "seconds");
  Require(seconds >= 0.1 && seconds <= kLongestSeconds, info.Env(), "seconds", "from 0.1 to 60");
  const auto work = [folder = FromJs<std::string>(info[0], "folder"), seconds](Task& task) {
    return TryDisk(folder, seconds, task);
  };
  return StartJob(info.Env(), work, TrialToJs);
}

}  // namespace

void ExportDevice(Napi::Object exports) {
  Export(exports, "deviceSizes", DeviceSizes);
  Export(exports, "deviceTotals", DeviceTotals);
  Export(exports, "ioCaps", CapsOfProcess);
  Export(exports, "tryDisk", StartTrial);
}

}  // namespace walahead::addon
