#include "inspect/capture.h"

#include <filesystem>

#include "base/output_file.h"
#include "cluster/write_guard.h"
#include "wal/trace/reader.h"
#include "wal/trace/writer.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// The file that would really be replaced, with every link followed.
fs::path CheckedTarget(const std::string& output, const SourceOptions& options) {
  const auto refuse = [&](const auto&... why) {
    return Error(ErrorCode::kRefused, "will not write ", output, ": ", why...,
                 ". Choose another --output.");
  };
  std::error_code error;
  fs::path target = OutsideClusters(output, options.inputs(), "--output");
  const bool exists = fs::exists(target, error);
  if ((exists && !fs::is_regular_file(target, error)) || !target.has_filename()) {
    throw refuse("it is not a regular file");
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

  const OutputFile trace(target);
  TraceWriter writer(trace.file(), source->info());
  CaptureResult result{source->info().version};
  ForEachBatch(*source, task, "capturing WAL", [&](const BatchPtr& batch) {
    if (writer.records() == 0) result.start = batch->records.front().lsn;
    writer.Add(*batch);
  });
  result.bytes = writer.Finish(task);
  task.ThrowIfCancelled();
  trace.Commit();

  result.end = source->end();
  result.records = writer.records();
  result.has_sizes = static_cast<bool>(source->info().sizes);
  return result;
}

}  // namespace walahead
