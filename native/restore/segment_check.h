// Whether a fetched file is the segment that was asked for, and all of it.
//
// The server takes the first bad record for the end of the WAL, and promotes. So a file of the
// right size is not enough: a tool's download that was cut short or raced with another can have
// that too.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/data_directory.h"
#include "cluster/segment_name.h"
#include "fetch/supply.h"
#include "walahead/wal/recovery_target.h"

namespace walahead::restore {

// Amends the outcome of a run that has left a file at `path`.
void CheckSegment(const std::string& path, SegmentId id, const ControlFile& cluster,
                  const std::optional<RecoveryTarget>& target, FetchOutcome& outcome);

// The part of that which needs only the size and the first page's header. To follow "a file that".
std::optional<std::string> FaultInHeader(const std::string& path, SegmentId id,
                                         const ControlFile& cluster);

// Whether pg_wal has that segment, and not a recycled one of its name.
bool HasSegment(const DataDirectory& pgdata, SegmentId id);

bool BeginsWithinRecord(const std::string& path);

// Checks the record that crosses the end of `first`, whose file is the first of `paths`. The others
// follow it. If the record begins even earlier, that part is looked for in pg_wal.
Supply::Joint CheckJoint(SegmentId first, std::vector<std::string> paths,
                         const DataDirectory& pgdata);

bool HasTarget(const RecordBatch& batch, const std::optional<RecoveryTarget>& target);

}  // namespace walahead::restore
