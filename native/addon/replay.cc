// What lib/core/bindings/simulate.ts declares.
#include "walahead/replay/replay.h"

#include "addon/policy_bridge.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/source_options.h"

namespace walahead::addon {
namespace {

struct Report {
  int version;
  Lsn start;
  EndOfWal end;
  uint64_t records;
  bool sizes_known;
  uint64_t scratch_bytes;
  bool pipelined;
  // By policy, then by repeat.
  std::vector<std::vector<RunResult>> runs;
  Yardstick yardstick;
};

ReplayOptions ToReplayOptions(const Fields& fields) {
  ReplayOptions options{.wal = ToSourceOptions(fields),
                        .server = ToServerSettings(fields),
                        .size_guess = ToSizeGuess(fields),
                        .planner = ToPlannerOptions(fields)};
  fields.Read("scratch", options.scratch.parent);
  fields.Read("maxScratch", options.scratch.max_bytes);
  fields.Read("warmCache", options.scratch.warm_cache);
  fields.Read("fetchSeconds", options.supply.fetch_seconds);
  fields.Read("direct", options.direct);
  fields.Read("pipeline", options.pipeline);
  fields.Read("requestBytes", options.request_bytes);
  if (fields.Get<std::optional<std::string>>("engine") == "pread")
    options.engine = EngineKind::kPread;
  return options;
}

Napi::Value RunToJs(Napi::Env env, const RunResult& run) {
  const PipelineTimes& times = run.pipeline;
  return JsObject(env)
      .Set("counters", CountersToJs(env, run.counters))
      .Set("reads", run.reads)
      .Set("readBytes", run.read_bytes)
      .Set("writes", run.writes)
      .Set("writeBytes", run.write_bytes)
      .Set("seconds", run.seconds)
      .Set("secondsUntilOpen", run.seconds_until_open)
      .Set("cpuSeconds", run.cpu_seconds)
      .Set("digest", Hex(run.digest >> 32, 8) + Hex(static_cast<uint32_t>(run.digest), 8))
      .Set("threads", JsObject(env)
                          .Set("producerBusySeconds", times.producer_busy_seconds)
                          .Set("producerWaitSeconds", times.producer_wait_seconds)
                          .Set("consumerBusySeconds", run.seconds - times.consumer_wait_seconds)
                          .Set("consumerWaitSeconds", times.consumer_wait_seconds));
}

Napi::Value ReportToJs(Napi::Env env, const Report& report) {
  const auto runs_to_js = [](Napi::Env env, const auto& runs) {
    return ToJsArray(env, runs, RunToJs);
  };
  return RangeToJs(env, report.version, report.start, report.end)
      .Set("records", report.records)
      .Set("sizesInferred", !report.sizes_known)
      .Set("scratchBytes", report.scratch_bytes)
      .Set("pipeline", report.pipelined)
      .Set("least", YardstickToJs(env, report.yardstick))
      .Set("runs", ToJsArray(env, report.runs, runs_to_js));
}

WALAHEAD_BINDING(replay) {
  const Fields fields(info[0]);
  const auto work =
      [options = ToReplayOptions(fields), names = fields.Get<std::vector<std::string>>("policy"),
       repeat = fields.Get<uint32_t>("repeat"), bridge = ToPolicyBridge(info[1])](Task& task) {
        Replay replay(options, task);
        std::vector<std::vector<RunResult>> runs(names.size());
        // Repeats are interleaved, so that a drifting machine treats all policies alike.
        for (uint32_t round = 0; round < repeat; ++round) {
          for (size_t i = 0; i < names.size(); ++i) {
            const PolicyFactory own = OwnPolicy(bridge, names[i]);
            runs[i].push_back(replay.Run(names[i], own ? own : NamedPolicy(names[i])));
          }
        }
        const Survey& survey = replay.survey();
        return Report{survey.info().version, survey.start(),       survey.end(),
                      survey.records(),      survey.sizes_known(), replay.scratch_bytes(),
                      replay.pipelined(),    std::move(runs),      replay.LeastReads()};
      };
  return StartJob(info.Env(), work, ReportToJs);
}

}  // namespace
}  // namespace walahead::addon
