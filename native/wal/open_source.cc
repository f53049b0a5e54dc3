// Decides what kind of input the paths are, by their content.
#include <algorithm>
#include <filesystem>

#include "archive/segment_probe.h"
#include "cluster/data_directory.h"
#include "wal/recovery_end.h"
#include "wal/text_source.h"
#include "wal/trace/reader.h"
#include "wal/wal_reader.h"
#include "walahead/wal/source.h"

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

// Null unless the input is one trace or one text file.
std::unique_ptr<RecordSource> OpenParsed(const SourceOptions& options, Task& task) {
  if (options.paths.size() != 1 || !options.restore_command.empty()) return nullptr;
  const std::string& path = options.paths.front();
  std::error_code ignored;
  if (std::filesystem::is_fifo(path, ignored)) {
    throw Error(ErrorCode::kBadInput, path,
                " is a pipe, which cannot be read twice. Save it to a file first; stats, dump and "
                "capture also take - for standard input.");
  }
  if (!std::filesystem::is_regular_file(path, ignored)) return nullptr;
  // A segment that is cut short or damaged is for the WAL reader to judge.
  std::array<std::byte, 512> head;
  const size_t got = InputFile(File::Open(path)).ReadAt(0, head);
  const ByteInput sample = MemoryInput(path, std::span(head).first(got));
  if (IsTrace(sample)) {
    task.Note("opening ", path, " as a trace");
    return OpenTrace(FileInput(path), options, task);
  }
  if (!options.text) return nullptr;
  task.Note("opening ", path, " as text");
  return OpenText(path, options, task);
}

std::unique_ptr<RecordSource> OpenSegments(SourceOptions options, const DataDirectory* cluster,
                                           Task& task) {
  options.archive = ArchiveFor(options, task);
  auto reader = std::make_unique<WalReader>(options, cluster, task);
  if (!options.since) return reader;
  const Lsn first = reader->info().start;
  const Lsn last = options.looks_back && cluster != nullptr ? cluster->redo_point().lsn : kMaxLsn;
  if (first >= last) return reader;
  // To the search, a gap is only a place where the time is not.
  options.start = first;
  options.timeline = reader->timeline();
  options.timeline_is_clusters = false;
  options.tail = !options.archive;
  options.follows = false;
  options.target.reset();
  options.landmarks = nullptr;
  options.make_digest = nullptr;
  task.Begin("finding the time", 0);
  WalReader search(options, cluster, task);
  reader->SkipTo(
      std::min(FindTime(search, *options.since, first, std::min(last, options.end)), last));
  return reader;
}

}  // namespace

std::string SourceOptions::cluster() const {
  const auto path = std::ranges::find_if(paths, DataDirectory::IsOne);
  return pgdata.empty() && path != paths.end() ? *path : pgdata;
}

std::shared_ptr<FetchedArchive> ArchiveFor(const SourceOptions& options, Task& task) {
  if (options.archive || options.restore_command.empty()) return options.archive;
  return std::make_shared<FetchedArchive>(
      RestoreCommand(options.restore_command, options.restore_pgdata), options.restore_jobs,
      options.tail, task);
}

std::unique_ptr<RecordSource> OpenSource(const SourceOptions& options, Task& task) {
  std::optional<DataDirectory> cluster;
  const auto path = std::ranges::find_if(options.paths, DataDirectory::IsOne);
  if (path != options.paths.end() || !options.pgdata.empty())
    cluster.emplace(path != options.paths.end() ? *path : options.pgdata, options.assume_version);

  std::unique_ptr<RecordSource> source = OpenParsed(options, task);
  if (!source) source = OpenSegments(options, cluster ? &*cluster : nullptr, task);
  if (!options.pgdata.empty()) cluster.emplace(options.pgdata, options.assume_version);
  if (cluster) {
    const std::string wal_path = options.paths.empty() ? "the restored WAL" : options.paths.front();
    task.Note("relation sizes come from ", cluster->path());
    source->set_sizes(SizesIn(std::move(*cluster), source->info(), wal_path));
  }
  return source;
}

}  // namespace walahead
