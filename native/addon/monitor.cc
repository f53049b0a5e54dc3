// What lib/core/bindings/monitor.ts declares.
#include "addon/monitor.h"

#include "addon/runtime.h"
#include "addon/server_options.h"

namespace walahead::addon {
namespace {

using Snapshot = std::shared_ptr<const ServerSnapshot>;

std::optional<BigInt> ToBigInt(std::optional<Lsn> lsn) {
  return lsn ? std::optional(BigInt{*lsn}) : std::nullopt;
}

std::optional<std::string_view> NameOf(std::optional<Cause> cause) {
  return cause ? std::optional(CauseName(*cause)) : std::nullopt;
}

Napi::Value SpoolToJs(Napi::Env env, const std::optional<SpoolStatus>& spool) {
  if (!spool) return env.Null();
  JsObject object(env);
  for (const auto& [name, figure] : *spool) object.Set(name.c_str(), figure);
  return object;
}

Napi::Value SnapshotToJs(Napi::Env env, const Snapshot& snapshot) {
  constexpr const char* kStates[] = {"stopped", "recovering", "primary"};
  constexpr const char* kSources[] = {"sql", "process", "control"};
  const ServerSnapshot& server = *snapshot;
  const ReplayActivity& activity = server.activity;
  return JsObject(env)
      .Set("pgdata", server.pgdata)
      .Set("generation", server.generation)
      .Set("control", ControlToJs(env, server.control, server.redo))
      .Set("settings", RecoverySettingsToJs(env, *server.settings))
      .Set("state", kStates[static_cast<int>(server.state)])
      .Set("phase", PhaseName(server.phase))
      .Set("acceptsConnections", server.accepts_connections())
      .Set("isConsistent",
           server.postmaster_status == "ready" || server.postmaster_status == "standby")
      .Set("position", BigInt{server.position})
      .Set("source", kSources[static_cast<int>(server.source)])
      .Set("timeline", server.timeline)
      .Set("unseenPid", server.unseen_pid)
      .Set("startupPid", server.startup ? std::optional(server.startup->pid) : std::nullopt)
      .Set("directIo", server.uses_direct_io())
      .Set("prefetches", server.prefetches())
      .Set("usesWalaheadRestore", server.uses_walahead_restore())
      .Set("restore", SpoolToJs(env, server.spool))
      .Set("sqlRefusal", server.sql_refusal)
      .Set("streaming", server.stream.is_streaming)
      .Set("streamFault", activity.stream_fault)
      .Set("sampledCause",
           NameOf(activity.samples.empty() ? std::nullopt
                                           : std::optional(activity.samples.all().back().cause)))
      .Set("culpritPid", activity.culprit_pid)
      .Set("isAsleep", activity.evidence.state == 'S' && !activity.evidence.fetch_pid)
      .Set("waitsForHiddenFile", activity.samples.Recent().HiddenDiskShare() > 0);
}

Napi::Value EstimateToJs(Napi::Env env, const Progress& progress, const Outlook& outlook) {
  const auto reading = [env](const Progress::Reading& each) {
    return JsObject(env).Set("reads", each.reads).Set("seconds", each.seconds);
  };
  JsObject estimate(env);
  if (outlook.obstacle) estimate.Set("obstacle", ObstacleToJs(env, *outlook.obstacle));
  if (const auto& both = progress.prefetch_on_and_off) {
    estimate.Set("prefetch",
                 JsObject(env).Set("on", reading(both->first)).Set("off", reading(both->second)));
  }
  return estimate.Set("position", BigInt{progress.position})
      .Set("isAtTarget", progress.is_at_target)
      .Set("figures", JsObject(env)
                          .Set("endLsn", ToBigInt(progress.end))
                          .Set("endKind", progress.end_kind)
                          .Set("percent", progress.percent)
                          .Set("replayBytesPerSecond", progress.bytes_per_second)
                          .Set("etaSeconds", progress.eta_seconds)
                          .Set("whyNoEta", progress.why_no_eta)
                          .Set("lagBytes", progress.lag_bytes)
                          .Set("primaryLsn", ToBigInt(progress.primary_lsn))
                          .Set("lagAgeSeconds", progress.lag_age_seconds)
                          .Set("closing", progress.closing)
                          .Set("cause", NameOf(progress.cause)));
}

std::shared_ptr<MonitoredServer> SeenServer(Napi::Value handle) {
  auto server = FromHandle<MonitoredServer>(handle);
  Require(server->latest != nullptr, handle.Env(), "the monitor", "one that has seen a server");
  return server;
}

WALAHEAD_BINDING(openMonitor) {
  const Fields fields(info[0]);
  MonitorOptions looking{.pgdata = fields.Get<std::string>("pgdata"),
                         .places = ToConfigPlaces(fields)};
  fields.Read("assumeVersion", looking.assume_version);
  fields.Read("dsn", looking.dsn);
  fields.Read("usesSql", looking.uses_sql);
  if (fields.Get<std::optional<bool>>("samplesSparsely") == true)
    looking.sample_seconds = MonitorOptions::kSparseSampleSeconds;
  EstimatorOptions estimating{{.assume_version = looking.assume_version}, looking.places};
  fields.Read("wal", estimating.wal.paths);
  fields.Read("timeline", estimating.wal.timeline);
  fields.Read("forecastSeconds", estimating.budget_seconds);
  return MakeHandle(info.Env(), std::make_shared<MonitoredServer>(looking, estimating),
                    kThreadBytes);
}

WALAHEAD_BINDING(look) {
  constexpr double kLongestPatienceSeconds = 1;
  const double patience =
      std::clamp(FromJs<double>(info[1], "patienceSeconds"), 0.0, kLongestPatienceSeconds);
  auto work = [server = FromHandle<MonitoredServer>(info[0]), patience](Task&) {
    server->latest.reset();
    return server->latest = server->monitor.Look(patience);
  };
  return StartJob(info.Env(), std::move(work), SnapshotToJs);
}

WALAHEAD_BINDING(forecast) {
  auto work = [server = SeenServer(info[0])](Task& task) {
    server->estimator.Renew(server->latest, task);
    return true;
  };
  return StartJob(info.Env(), std::move(work), [](Napi::Env env, bool) { return env.Undefined(); });
}

WALAHEAD_BINDING(estimate) {
  const auto server = SeenServer(info[0]);
  if (FromJs<bool>(info[1], "forecasts")) server->estimator.RenewInBackground(server->latest);
  const Progress progress = server->estimator.Estimate(*server->latest);
  return EstimateToJs(info.Env(), progress, server->estimator.outlook());
}

WALAHEAD_BINDING(judgeHealth) {
  const auto server = SeenServer(info[0]);
  const Health health =
      server->probe.Judge(*server->latest, FromJs<double>(info[1], "stuckAfterSeconds"));
  return JsObject(info.Env())
      .Set("healthy", health.is_healthy)
      .Set("finding", health.finding)
      .Set("fetchPid", health.fetch_pid)
      .Set("fetchSeconds", health.fetch_seconds);
}

}  // namespace
}  // namespace walahead::addon
