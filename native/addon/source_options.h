// The options and results that every function which reads WAL has in common.
#pragma once

#include "addon/convert.h"
#include "walahead/wal/source.h"

namespace walahead::addon {

// Reads WalTarget of lib/core/bindings/wal.ts.
inline RecoveryTarget ToTarget(const Fields& fields) {
  RecoveryTarget target;
  fields.Read("time", target.time);
  fields.Read("xid", target.xid);
  fields.Read("name", target.name);
  fields.Read("lsn", target.lsn);
  fields.Read("inclusive", target.inclusive);
  target.immediate = !target.time && !target.xid && !target.name && !target.lsn;
  return target;
}

// Reads SourceRequest of lib/core/bindings/wal.ts.
inline SourceOptions ToSourceOptions(const Fields& fields) {
  SourceOptions options;
  fields.Read("paths", options.paths);
  fields.Read("start", options.start);
  fields.Read("end", options.end);
  fields.Read("since", options.since);
  fields.Read("isSample", options.is_sample);
  if (!fields["recoveryTarget"].IsUndefined())
    options.target = ToTarget(Fields(fields["recoveryTarget"]));
  if (const auto until = fields.Get<std::optional<uint64_t>>("until")) {
    options.target = {.time = until};
    options.is_sample = options.needs_data = true;
  }
  fields.Read("timeline", options.timeline);
  fields.Read("timelineIsClusters", options.timeline_is_clusters);
  fields.Read("pgdata", options.pgdata);
  fields.Read("assumeVersion", options.assume_version);
  fields.Read("restoreCommand", options.restore_command);
  fields.Read("restorePgdata", options.restore_pgdata);
  fields.Read("restoreJobs", options.restore_jobs);
  fields.Read("segmentSize", options.segment_size);
  if (!fields["text"].IsUndefined()) {
    const Fields text(fields["text"]);
    options.text = {text.Get<std::string>("spool"), text.Get<uint8_t>("version"),
                    text.Get<std::string>("failure")};
  }
  return options;
}

inline std::optional<BigInt> AsLsn(std::optional<Lsn> lsn) {
  return lsn ? std::optional(BigInt{*lsn}) : std::nullopt;
}

inline std::optional<std::string> AsMoment(std::optional<int64_t> microseconds) {
  return microseconds ? std::optional(FormatMoment(*microseconds)) : std::nullopt;
}

inline JsObject WithRelation(JsObject object, const Relation& relation) {
  return object.Set("tablespace", relation.tablespace)
      .Set("database", relation.database)
      .Set("relation", relation.number);
}

// Sets the fields of WalRange.
inline JsObject RangeToJs(Napi::Env env, int version, Lsn start, const EndOfWal& end) {
  return JsObject(env)
      .Set("version", version)
      .Set("startLsn", BigInt{start})
      .Set("endLsn", BigInt{end.lsn})
      .Set("endReason", EndReasonName(end.reason))
      .Set("endDetail", end.detail);
}

}  // namespace walahead::addon
