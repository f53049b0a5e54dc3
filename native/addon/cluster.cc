// What a data directory says about its cluster.
#include "addon/runtime.h"
#include "addon/server_options.h"
#include "cluster/data_directory.h"
#include "cluster/segment_name.h"
#include "cluster/wal_layout.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(readControl) {
  const DataDirectory pgdata(FromJs<std::string>(info[0], "pgdata"),
                             FromJs<std::optional<int>>(info[1], "assumeVersion"));
  return ControlToJs(info.Env(), pgdata.control(), pgdata.redo_point().lsn);
}

WALAHEAD_BINDING(whyUnfinished) {
  return ToJs(info.Env(), WhyUnfinished(FromJs<std::string>(info[0], "pgdata")));
}

WALAHEAD_BINDING(missingTablespaces) {
  const DataDirectory pgdata(FromJs<std::string>(info[0], "pgdata"),
                             FromJs<std::optional<int>>(info[1], "assumeVersion"));
  return ToJsArray(info.Env(), pgdata.MissingTablespaces());
}

WALAHEAD_BINDING(releases) {
  return ToJsArray(info.Env(), kReleases, [](Napi::Env env, const Release& release) {
    return JsObject(env)
        .Set("version", release.version)
        .Set("describesWithColons", release.describes_with_colons)
        .Set("hasSyncfs", release.has_syncfs)
        .Set("reloadsRestoreCommand", release.reloads_restore_command)
        .Set("rewindsAfterPromotion", release.rewinds_after_promotion)
        .Set("hasStatsCollector", release.has_stats_collector)
        .Set("hasPrefetcher", release.has_prefetcher)
        .Set("defaultIoConcurrency", release.default_io_concurrency);
  });
}

uint32_t ToSegmentSize(Napi::Value value) {
  const auto size = FromJs<uint32_t>(value, "segmentSize");
  Require(IsSegmentSize(size), value.Env(), "segmentSize", "a power of two from 1MB to 1GB");
  return size;
}

WALAHEAD_BINDING(segmentName) {
  const auto id = SegmentId::At(FromJs<Timeline>(info[0], "timeline"), FromJs<Lsn>(info[1], "lsn"),
                                ToSegmentSize(info[2]));
  return ToJs(info.Env(), id.Name());
}

WALAHEAD_BINDING(parseSegmentName) {
  const auto id = SegmentId::Parse(FromJs<std::string>(info[0], "name"));
  Require(id.has_value(), info.Env(), "name", "24 hex digits");
  return JsObject(info.Env())
      .Set("timeline", id->timeline)
      .Set("lsn", BigInt{id->Start(ToSegmentSize(info[1]))});
}

}  // namespace

Napi::Value ControlToJs(Napi::Env env, const ControlFile& control, Lsn redo) {
  return JsObject(env)
      .Set("systemId", Concat(control.system_id))
      .Set("version", control.version)
      .Set("catalogVersion", control.catalog_version)
      .Set("state", ClusterStateName(control.state))
      .Set("checkpointLsn", BigInt{control.checkpoint})
      .Set("checkpointTime", control.checkpoint_time)
      .Set("redoLsn", BigInt{redo})
      .Set("timeline", control.timeline)
      .Set("minRecoveryLsn", BigInt{control.min_recovery_point})
      .Set("segmentSize", control.segment_size);
}

}  // namespace walahead::addon
