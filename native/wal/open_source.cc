// Decides what kind of input the paths are.
#include <algorithm>

#include "wal/data_directory.h"
#include "wal/segment_probe.h"
#include "wal/source.h"
#include "wal/wal_reader.h"

namespace walahead {
namespace {

SizeLookup SizesIn(DataDirectory pgdata, const SourceInfo& wal, const std::string& wal_path) {
  if (wal.system_id != 0 && wal.system_id != pgdata.control().system_id) {
    throw MixedClusters(pgdata.path(), pgdata.control().system_id, wal_path, wal.system_id);
  }
  return [pgdata = std::move(pgdata)](const RelationFork& fork) {
    return ForkSize(pgdata.PathOf(fork));
  };
}

}  // namespace

std::unique_ptr<RecordSource> OpenSource(const SourceOptions& options, Task& task) {
  std::optional<DataDirectory> cluster;
  const auto path = std::ranges::find_if(options.paths, DataDirectory::IsOne);
  if (path != options.paths.end()) cluster.emplace(*path, options.assume_version);

  auto reader = std::make_unique<WalReader>(options, cluster ? &*cluster : nullptr, task);
  if (!options.pgdata.empty()) cluster.emplace(options.pgdata, options.assume_version);
  if (cluster) {
    const std::string wal_path = options.paths.empty() ? "the restored WAL" : options.paths.front();
    reader->set_sizes(SizesIn(std::move(*cluster), reader->info(), wal_path));
  }
  return reader;
}

}  // namespace walahead
