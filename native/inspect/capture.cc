#include "inspect/capture.h"

#include "inspect/output_file.h"
#include "wal/trace/writer.h"

namespace walahead {

CaptureResult Capture(SourceOptions options, const std::string& output, Task& task) {
  const OutputFile trace({output, OutputKind::kTrace, options.inputs()});
  options.detail = Detail::kEffects;
  options.threads = DefaultDecodeThreads();
  const std::unique_ptr<RecordSource> source = OpenSource(options, task);

  TraceWriter writer(trace.file(), source->info());
  CaptureResult result{source->info().version};
  ForEachBatch(*source, task, "capturing WAL", [&](const BatchPtr& batch) {
    if (writer.records() == 0) result.start = batch->records.front().lsn;
    writer.Add(*batch);
  });
  result.bytes = writer.Finish(task);
  trace.Commit(task);

  result.end = source->end();
  result.records = writer.records();
  result.has_sizes = static_cast<bool>(source->info().sizes);
  return result;
}

}  // namespace walahead
