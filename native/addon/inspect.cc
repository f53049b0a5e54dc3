// stats, targets, capture, and the trace for libCacheSim.
#include "addon/runtime.h"
#include "addon/source_options.h"
#include "inspect/cache_trace.h"
#include "inspect/capture.h"
#include "inspect/stats.h"
#include "inspect/targets.h"
#include "walahead/base/file.h"
#include "walahead/wal/meaning.h"

namespace walahead::addon {
namespace {

JsObject WithRefTotals(JsObject object, const RefTotals& totals) {
  return object.Set("blockRefs", totals.refs)
      .Set("fullPageImages", totals.images)
      .Set("imageBytes", totals.image_bytes);
}

JsObject WithRecordTotals(JsObject object, const RecordTotals& totals) {
  return WithRefTotals(object.Set("records", totals.records).Set("bytes", totals.bytes), totals);
}

JsObject StatsToJs(Napi::Env env, const WalStats& stats) {
  std::vector<JsObject> by_rmgr;
  for (size_t rmgr = 0; rmgr < stats.by_rmgr.size(); ++rmgr) {
    if (stats.by_rmgr[rmgr].records == 0) continue;
    by_rmgr.push_back(WithRecordTotals(
        JsObject(env).Set("rmgr", RmgrName(static_cast<uint8_t>(rmgr))), stats.by_rmgr[rmgr]));
  }
  const auto relation = [](Napi::Env env, const RelationTotals& totals) {
    return WithRefTotals(WithRelation(JsObject(env), totals.relation).Set("name", totals.name),
                         totals);
  };
  const auto block = [](Napi::Env env, const HotBlock& hot) {
    return WithRelation(JsObject(env), hot.file.relation)
        .Set("name", hot.name)
        .Set("fork", ForkName(hot.file.fork))
        .Set("block", hot.block)
        .Set("blockRefs", hot.refs);
  };
  JsObject result = RangeToJs(env, stats.version, stats.start, stats.end);
  result.Set("segmentSize",
             stats.segment_size == 0 ? std::nullopt : std::optional(stats.segment_size));
  return WithRecordTotals(result, stats.total)
      .Set("firstCommitTime", AsMoment(stats.first_commit))
      .Set("lastCommitTime", AsMoment(stats.last_commit))
      .Set("byRmgr", ToJsArray(env, by_rmgr))
      .Set("byRelation", ToJsArray(env, stats.by_relation, relation))
      .Set("hotBlocks", ToJsArray(env, stats.hot_blocks, block))
      .Set("hotBlocksUndercount", stats.hot_undercount)
      .Set("seconds", stats.seconds);
}

WALAHEAD_BINDING(stats) {
  const Fields fields(info[0]);
  const auto work = [options = ToSourceOptions(fields), top = fields.Get<uint32_t>("top"),
                     names = fields.Get<bool>("names")](Task& task) {
    return GatherStats(options, top, names, task);
  };
  return StartJob(info.Env(), work, StatsToJs);
}

Napi::Value TargetToJs(Napi::Env env, const Target& target) {
  const auto relation = [](Napi::Env env, const TargetRelation& each) {
    return JsObject(env)
        .Set("path", each.path)
        .Set("name", each.name)
        .Set("table", each.table)
        .Set("rows", each.rows)
        .Set("unlogged", each.is_unlogged);
  };
  return JsObject(env)
      .Set("kind", target.kind)
      .Set("xid", target.xid)
      .Set("prepared", target.is_prepared)
      .Set("withinBackup", target.is_within_backup)
      .Set("time", FormatMoment(target.time))
      .Set("lsn", BigInt{target.lsn})
      .Set("database", target.database)
      .Set("name", target.name)
      .Set("rows", target.rows)
      .Set("relations", ToJsArray(env, target.relations, relation))
      .Set("stopBefore", AsLsn(target.stop_before));
}

WALAHEAD_BINDING(findTargets) {
  const Fields fields(info[0]);
  TargetOptions options{ToSourceOptions(fields), fields.Get<uint64_t>("minRows")};
  options.since = std::exchange(options.wal.since, std::nullopt);
  fields.Read("until", options.until);
  return StartJob(
      info.Env(), [options](Task& task) { return FindTargets(options, task); },
      [](Napi::Env env, const TargetList& list) {
        return RangeToJs(env, list.version, list.start, list.end)
            .Set("timeline", list.timeline)
            .Set("targets", ToJsArray(env, list.targets, TargetToJs));
      });
}

WALAHEAD_BINDING(capture) {
  const Fields fields(info[0]);
  const auto work = [options = ToSourceOptions(fields), output = fields.Get<std::string>("output")](
                        Task& task) { return Capture(options, output, task); };
  return StartJob(info.Env(), work, [](Napi::Env env, const CaptureResult& result) {
    return RangeToJs(env, result.version, result.start, result.end)
        .Set("records", result.records)
        .Set("bytes", result.bytes)
        .Set("hasSizes", result.has_sizes);
  });
}

WALAHEAD_BINDING(writeCacheTrace) {
  const Fields fields(info[0]);
  const auto work = [options = ToSourceOptions(fields), output = fields.Get<std::string>("output")](
                        Task& task) { return WriteCacheTrace(options, output, task); };
  return StartJob(info.Env(), work, [](Napi::Env env, const CacheTraceResult& result) {
    const auto fork_to_js = [](Napi::Env env, const RelationFork& fork) {
      return WithRelation(JsObject(env), fork.relation).Set("fork", ForkName(fork.fork));
    };
    return RangeToJs(env, result.version, result.start, result.end)
        .Set("records", result.records)
        .Set("bytes", result.bytes)
        .Set("requests", result.requests)
        .Set("objects", result.objects)
        .Set("forks", ToJsArray(env, result.forks, fork_to_js));
  });
}

// As a handle, the folder also goes when the process exits or its worker is terminated.
WALAHEAD_BINDING(makeSpoolFolder) {
  const auto folder =
      std::make_shared<TemporaryFolder>(FromJs<std::string>(info[0], "parent"), "walahead-input-");
  return JsObject(info.Env())
      .Set("path", folder->path())
      .Set("handle", MakeHandle(info.Env(), folder));
}

}  // namespace
}  // namespace walahead::addon
