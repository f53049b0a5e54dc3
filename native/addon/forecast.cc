// What lib/core/bindings/forecast.ts declares.
#include "replay/forecast.h"

#include "addon/bindings.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/source_options.h"

namespace walahead::addon {
namespace {

ForecastOptions ToForecastOptions(const Fields& fields) {
  ForecastOptions options{.wal = ToSourceOptions(fields),
                          .scenario = ToScenario(fields),
                          .position = fields.Get<Lsn>("position")};
  fields.Read("stop", options.stop);
  if (!fields["target"].IsUndefined()) options.target = ToTarget(Fields(fields["target"]));
  fields.Read("searchFrom", options.search_from);
  fields.Read("dirtyBytes", options.dirty_bytes);
  fields.Read("budgetSeconds", options.budget_seconds);
  return options;
}

JsObject WorkToJs(Napi::Env env, const Work& work) {
  return JsObject(env)
      .Set("cpuSeconds", work.cpu_seconds)
      .Set("scanSeconds", work.scan_seconds)
      .Set("requests", work.requests)
      .Set("bytes", work.bytes);
}

Napi::Value ForecastToJs(Napi::Env env, const Forecast& forecast) {
  const auto stretch_to_js = [](Napi::Env env, const Stretch& stretch) {
    return WorkToJs(env, stretch.work)
        .Set("startLsn", BigInt{stretch.start})
        .Set("endLsn", BigInt{stretch.end});
  };
  const std::optional<Lsn> target = forecast.target.found;
  return JsObject(env)
      .Set("walEndLsn", BigInt{forecast.end_of_wal.lsn})
      .Set("targetLsn", target ? std::optional(BigInt{*target}) : std::nullopt)
      .Set("searchedLsn", BigInt{forecast.target.searched})
      .Set("stretches", ToJsArray(env, forecast.stretches, stretch_to_js))
      .Set("checkpoint", ToJsArray(env, forecast.checkpoint, WorkToJs))
      .Set("readShare", forecast.read_share)
      .Set("luredShare", forecast.lured_share);
}

Napi::Value StartForecast(const Napi::CallbackInfo& info) {
  const auto work = [options = ToForecastOptions(Fields(info[0]))](Task& task) {
    return MakeForecast(options, task);
  };
  return StartJob(info.Env(), work, ForecastToJs);
}

}  // namespace

void ExportForecast(Napi::Object exports) { Export(exports, "forecast", StartForecast); }

}  // namespace walahead::addon
