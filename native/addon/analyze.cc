// What lib/core/bindings/simulate.ts declares.
#include "addon/policy_bridge.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/server_options.h"
#include "addon/source_options.h"
#include "catalog/catalog.h"
#include "prefetch/lookup_timing.h"
#include "replay/fio_log.h"
#include "replay/simulation.h"
#include "walahead/replay/analysis.h"

namespace walahead::addon {
namespace {

// Each member needs those before it.
struct Model {
  const std::shared_ptr<Task> task = std::make_shared<Task>();
  std::optional<Catalog> catalog;
  std::optional<Analysis> analysis;
  std::optional<DecisionReader> decisions;

  const Analysis& loaded() const {
    if (!analysis) throw Error(ErrorCode::kRefused, "the WAL has not been read yet.");
    return *analysis;
  }
};

JsObject WasteToJs(Napi::Env env, const ReadAccount& account) {
  JsObject causes(env);
  for (size_t i = 0; i < kWasteCauseNames.size(); ++i)
    causes.Set(std::string(kWasteCauseNames[i]).c_str(), CountToJs(env, account.wasted_by[i]));
  return CountToJs(env, account.wasted()).Set("byCause", causes);
}

Napi::Value PredictionToJs(Napi::Env env, const Prediction& prediction) {
  const auto relation_to_js = [](Napi::Env env, const RelationReads& each) {
    return WithRelation(WasteToJs(env, each.account), each.relation);
  };
  return CountToJs(env, prediction.account.total)
      .Set("counters", CountersToJs(env, prediction.counters))
      .Set("writes", prediction.writes)
      .Set("writeBytes", prediction.written_blocks * kBlockSize)
      .Set("seconds", prediction.seconds)
      .Set("fetchSeconds", prediction.fetch_seconds)
      .Set("checkpointSeconds", prediction.checkpoint_seconds)
      .Set("secondsUntilOpen",
           prediction.seconds + prediction.fetch_seconds + prediction.checkpoint_seconds)
      .Set("scanSeconds", prediction.scan_seconds)
      .Set("waitSeconds", prediction.wait_seconds)
      .Set("backlogSeconds", prediction.backlog_seconds)
      .Set("wasted", WasteToJs(env, prediction.account)
                         .Set("prefetches", prediction.account.wasted_prefetches)
                         .Set("byRelation", ToJsArray(env, prediction.relations, relation_to_js)))
      .Set("readsAlongWal", ToJsArray(env, prediction.reads_along_wal));
}

Napi::Value DecisionToJs(Napi::Env env, const Decision& decision) {
  return WithRelation(JsObject(env).Set("lsn", BigInt{decision.lsn}), decision.ref.relation)
      .Set("fork", ForkName(decision.ref.fork))
      .Set("block", decision.ref.block)
      .Set("outcome", OutcomeName(decision.outcome));
}

Napi::Value SurveyToJs(Napi::Env env, const std::shared_ptr<Model>& model) {
  const Survey& survey = model->loaded().survey();
  return RangeToJs(env, survey.info().version, survey.start(), survey.end())
      .Set("records", survey.records())
      .Set("segmentSize", survey.info().usual_segment_size())
      .Set("touchedBytes", survey.touched_pages() * kBlockSize)
      .Set("sizesInferred", !survey.sizes_known())
      .Set("systemId", std::to_string(survey.info().system_id));
}

Scenario ToOwnScenario(Napi::Value fields, Napi::Value bridge) {
  Scenario scenario = ToScenario(Fields(fields));
  scenario.own_policy = OwnPolicy(ToPolicyBridge(bridge), scenario.policy);
  return scenario;
}

WALAHEAD_BINDING(createModel) { return MakeHandle(info.Env(), std::make_shared<Model>()); }

WALAHEAD_BINDING(loadModel) {
  const auto model = FromHandle<Model>(info[0]);
  const Fields fields(info[1]);
  std::optional<std::pair<DataDirectory, ObstacleQuery>> server;
  if (const Napi::Value query = fields["mustOpen"]; !query.IsUndefined())
    server.emplace(ToCluster(Fields(query)), ToObstacleQuery(Fields(query)));
  const auto work = [model, server, wal = ToSourceOptions(fields)](Task& task) {
    const auto load = [&](const SourceOptions& options) {
      std::optional<Catalog>& catalog = model->catalog;
      catalog.reset();
      if (!options.cluster().empty()) catalog.emplace(options, task);
      model->analysis.emplace(
          options, task, Analysis::kDefaultKeptBytes,
          [&](const RecordBatch& batch) { catalog ? catalog->Apply(batch) : void(); });
    };
    model->decisions.reset();
    server ? ReadUnlessBlocked(server->first, server->second, wal, task, load) : load(wal);
    return model;
  };
  return StartJob(info.Env(), work, SurveyToJs, model->task);
}

WALAHEAD_BINDING(relationName) {
  const auto model = FromHandle<Model>(info[0]);
  const Fields fields(info[1]);
  const Relation relation{fields.Get<Oid>("tablespace"), fields.Get<Oid>("database"),
                          fields.Get<Oid>("relation")};
  return ToJs(info.Env(), model->catalog ? model->catalog->NameOf(relation) : std::nullopt);
}

WALAHEAD_BINDING(predict) {
  const auto model = FromHandle<Model>(info[0]);
  Require(info[1].IsArray(), info.Env(), "scenarios", "an array");
  const auto list = info[1].As<Napi::Array>();
  std::vector<Scenario> scenarios;
  scenarios.reserve(list.Length());
  for (uint32_t i = 0; i < list.Length(); ++i)
    scenarios.push_back(ToOwnScenario(list.Get(i), info[2]));
  return StartJob(
      info.Env(), [model, scenarios](Task&) { return model->loaded().Predict(scenarios); },
      [](Napi::Env env, const auto& all) { return ToJsArray(env, all, PredictionToJs); },
      model->task);
}

// With a scenario it starts afresh; without one it goes on.
WALAHEAD_BINDING(nextDecisions) {
  const auto model = FromHandle<Model>(info[0]);
  std::optional<Scenario> scenario;
  if (!info[1].IsUndefined()) scenario = ToOwnScenario(info[1], info[2]);
  const auto work = [model, scenario](Task&) {
    if (scenario) model->decisions.emplace(model->loaded(), *scenario);
    return model->decisions ? model->decisions->Next() : std::vector<Decision>();
  };
  return StartJob(
      info.Env(), work,
      [](Napi::Env env, const auto& all) { return ToJsArray(env, all, DecisionToJs); },
      model->task);
}

Napi::Value TimingToJs(Napi::Env env, const LookUpTiming& timing) {
  return JsObject(env)
      .Set("timedLookups", timing.lookups)
      .Set("memoryBytes", timing.memory_bytes)
      .Set("samples", ToJsArray(env, timing.samples));
}

WALAHEAD_BINDING(timeLookUps) {
  const auto model = FromHandle<Model>(info[0]);
  const auto work = [model, names = FromJs<std::vector<std::string>>(info[1], "structures"),
                     repeat = FromJs<uint16_t>(info[2], "repeat")](Task& task) {
    const KeyTrace trace = ReadKeyTrace(*model->loaded().OpenWal(), task);
    std::vector<LookUpTiming> timings;
    for (const std::string& name : names) {
      task.ThrowIfCancelled();
      const auto [kind, capacity] = SplitPolicyName(name);
      const size_t entries = std::max(capacity.value_or(0), 1U);
      timings.push_back(kind == "hash" ? HashTiming(entries, trace) : WindowTiming(entries, trace));
    }
    TakeTurns(timings, repeat, task);
    return timings;
  };
  return StartJob(
      info.Env(), work,
      [](Napi::Env env, const auto& all) { return ToJsArray(env, all, TimingToJs); }, model->task);
}

// Each gap up to `maxGap` gives a way to trade the first reads' requests for bytes.
WALAHEAD_BINDING(leastIo) {
  struct Least {
    Yardstick yardstick;
    std::vector<ReadCount> reads_by_gap;
    ReadCount writes;
  };
  const auto model = FromHandle<Model>(info[0]);
  const auto work = [model, scenario = ToScenario(Fields(info[1])),
                     max_gap = FromJs<uint8_t>(info[2], "maxGap")](Task& task) {
    const Survey& survey = model->loaded().survey();
    const ReadLimits limits = LimitsOf(scenario);
    Least least{
        FindLeastReads(*model->loaded().OpenWal(), survey, scenario.size_guess, limits, task)};
    for (uint32_t gap = 0; gap <= max_gap; ++gap)
      least.reads_by_gap.push_back(Cover(least.yardstick.first_reads, limits.request_blocks, gap));
    least.writes = Cover(survey.touched(), limits.request_blocks, 0);
    return least;
  };
  const auto to_js = [](Napi::Env env, const Least& least) {
    return JsObject(env)
        .Set("least", YardstickToJs(env, least.yardstick))
        .Set("readsByGap", ToJsArray(env, least.reads_by_gap, CountToJs))
        .Set("writes", least.writes.reads)
        .Set("writeBytes", least.writes.blocks * kBlockSize);
  };
  return StartJob(info.Env(), work, to_js, model->task);
}

WALAHEAD_BINDING(writeFioLog) {
  const auto model = FromHandle<Model>(info[0]);
  const auto work = [model, scenario = ToOwnScenario(info[1], info[3]),
                     output = FromJs<std::string>(info[2], "output")](Task& task) {
    return WriteFioLog(model->loaded(), scenario, output, task);
  };
  const auto to_js = [](Napi::Env env, const FioLogResult& log) {
    return CountToJs(env, log.reads)
        .Set("bytes", log.bytes)
        .Set("dataFile", log.data_file)
        .Set("dataBytes", log.data_bytes);
  };
  return StartJob(info.Env(), work, to_js, model->task);
}

}  // namespace
}  // namespace walahead::addon
