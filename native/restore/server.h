// The recovering server that has called us.
#pragma once

#include <optional>
#include <string>

#include "base/process.h"
#include "cluster/data_directory.h"
#include "cluster/segment_name.h"

namespace walahead::restore {

struct Server {
  // Nothing unless the cluster's startup process is among our ancestors; so nothing for pg_rewind.
  static std::optional<Server> Find(const DataDirectory& pgdata);

  // False once recovery has ended or the server has gone.
  bool recovering() const;

  uint32_t segment_size() const { return pgdata.control().segment_size; }

  DataDirectory pgdata;
  pid_t postmaster;
  ProcessId startup;
};

// The cluster whose pg_wal `path` is in, if there is one that can be read.
std::optional<DataDirectory> ClusterOf(const std::string& path);

// A standby asks again for what it did not get. Any other server ends its recovery there.
bool IsStandby(const DataDirectory& pgdata);

// What the server would give as %r when it asks for `name`.
std::string RestartPoint(const DataDirectory& pgdata, const std::string& name);

// Where the server will turn next, if its first call is for a segment that it only wants the
// checkpoint record from.
std::optional<SegmentId> RedoSegmentBefore(const DataDirectory& pgdata, SegmentId asked);

}  // namespace walahead::restore
