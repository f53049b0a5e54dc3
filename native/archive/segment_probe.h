// Finding out whose WAL some files hold, and of which version.
#pragma once

#include <optional>

#include "archive/wal_listing.h"
#include "cluster/data_directory.h"

namespace walahead {

Error MixedClusters(std::string_view path, uint64_t system_id, std::string_view other_path,
                    uint64_t other_system_id);

struct Identity {
  WalFormat format;
  // The file that told it.
  std::string path;
};

// Looks into a sample of the segments, of which there is at least one. Throws if none is WAL of a
// supported version, or if they belong to two clusters and `cluster` does not say which is meant.
Identity IdentifySegments(const WalListing::Segments& segments, const DataDirectory* cluster,
                          std::optional<int> assume_version, Task& task);

}  // namespace walahead
