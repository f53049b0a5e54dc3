#include "inspect/capture.h"

#include <cstdio>
#include <filesystem>

#include "cluster/data_directory.h"
#include "wal/trace/reader.h"
#include "wal/trace/writer.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

bool IsWithin(const fs::path& path, const fs::path& folder) {
  for (fs::path at = path;; at = at.parent_path()) {
    if (std::error_code ignored; fs::equivalent(at, folder, ignored)) return true;
    if (!at.has_relative_path()) return false;
  }
}

// Its WAL and tablespaces belong to a data directory wherever their links lead.
bool IsPartOfCluster(const fs::path& path, const fs::path& pgdata) {
  if (IsWithin(path, pgdata / "pg_wal")) return true;
  std::error_code error;
  for (fs::directory_iterator link(pgdata / "pg_tblspc", error), end; link != end;
       link.increment(error)) {
    if (IsWithin(path, link->path())) return true;
  }
  return false;
}

// The file that would really be replaced, with every link followed.
fs::path CheckedTarget(const std::string& output, const SourceOptions& options) {
  const auto refuse = [&](const auto&... why) {
    return Error(ErrorCode::kRefused, "will not write ", output, ": ", why...,
                 ". Choose another --output.");
  };
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(output), error);
  if (error) throw SystemError("write", output, error.value());
  const bool exists = fs::exists(target, error);
  if ((exists && !fs::is_regular_file(target, error)) || !target.has_filename()) {
    throw refuse("it is not a regular file");
  }
  for (fs::path folder = target; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (DataDirectory::IsOne(folder)) throw refuse("it is in the data directory ", folder.string());
  }
  std::vector<std::string> clusters = options.paths;
  clusters.push_back(options.pgdata);
  for (const std::string& path : clusters) {
    if (!path.empty() && DataDirectory::IsOne(path) && IsPartOfCluster(target, path)) {
      throw refuse("it is in the data directory ", path);
    }
  }
  for (const std::string& path : options.paths) {
    if (!exists || !IsWithin(target, path)) continue;
    // An earlier trace that lies among the segments is not input.
    if (!fs::is_directory(path, error) || !IsTrace(FileInput(target))) {
      throw refuse("it is part of the input");
    }
  }
  return target;
}

}  // namespace

CaptureResult Capture(SourceOptions options, const std::string& output, Task& task) {
  const fs::path target = CheckedTarget(output, options);
  options.detail = Detail::kEffects;
  options.threads = DefaultDecodeThreads();
  const std::unique_ptr<RecordSource> source = OpenSource(options, task);

  const TemporaryFolder folder(target.parent_path(), ".walahead-capture-");
  const File file = File::Open(folder.path() + "/trace", O_WRONLY | O_CREAT | O_EXCL, 0666);
  TraceWriter writer(file, source->info());
  CaptureResult result{source->info().version};
  ForEachBatch(*source, task, "capturing WAL", [&](const BatchPtr& batch) {
    if (writer.records() == 0) result.start = batch->records.front().lsn;
    writer.Add(*batch);
  });
  result.bytes = writer.Finish(task);
  file.Sync();
  task.ThrowIfCancelled();
  if (std::rename(file.path().c_str(), target.c_str()) != 0) throw SystemError("write", output);

  result.end = source->end();
  result.records = writer.records();
  result.has_sizes = static_cast<bool>(source->info().sizes);
  return result;
}

}  // namespace walahead
