#include "inspect/cache_trace.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "inspect/output_file.h"

namespace walahead {
namespace {

struct __attribute__((packed)) Request {
  // The format wants seconds, which most records do not tell. A MiB of WAL stands for one.
  uint32_t time;
  uint64_t object;
  uint32_t bytes = kBlockSize;
  // The position of the object's next request, counted from 1.
  int64_t next = -1;
};
static_assert(sizeof(Request) == 24);

// Goes through the file from its end, so that memory holds only an entry for each object. Returns
// how many there are.
uint64_t LinkToNextRequests(const File& file, uint64_t count, Task& task) {
  constexpr uint64_t kAtOnce = 8192;
  task.Begin("finding each block's next use", count);
  FlatMap<uint64_t, int64_t> next_of;
  std::vector<Request> requests;
  for (uint64_t position = count; position > 0; task.Advance(count - position)) {
    requests.resize(std::min(position, kAtOnce));
    const uint64_t offset = (position - requests.size()) * sizeof(Request);
    file.ReadAt(offset, std::as_writable_bytes(std::span(requests)));
    for (Request& request : std::views::reverse(requests)) {
      const uint64_t object = request.object;
      const int64_t next = std::exchange(next_of[object], static_cast<int64_t>(position--));
      if (next != 0) request.next = next;
    }
    file.WriteAt(offset, std::as_bytes(std::span(requests)));
  }
  return next_of.size();
}

}  // namespace

CacheTraceResult WriteCacheTrace(SourceOptions options, const std::string& output, Task& task) {
  const OutputFile trace({output, OutputKind::kCacheTrace, options.inputs()});
  options.detail = Detail::kReferences;
  options.threads = DefaultDecodeThreads();
  const std::unique_ptr<RecordSource> source = OpenSource(options, task);

  CacheTraceResult result{source->info().version};
  FileTable files;
  std::vector<Request> requests;
  ForEachBatch(*source, task, "writing block references", [&](const BatchPtr& batch) {
    if (result.records == 0) result.start = batch->records.front().lsn;
    result.records += batch->records.size();
    requests.clear();
    for (const Record& record : batch->records) {
      const auto time = static_cast<uint32_t>((record.lsn - result.start) >> 20);
      for (const BlockRef& ref : batch->RefsOf(record)) {
        const uint64_t fork = files.Intern({ref.relation, ref.fork}) + 1;
        requests.push_back({time, (fork << 32) | ref.block});
      }
    }
    trace.file().WriteAt(result.requests * sizeof(Request), std::as_bytes(std::span(requests)));
    result.requests += requests.size();
  });
  if (result.requests == 0) {
    throw Error(ErrorCode::kNotFound,
                Spelled("there is no block reference in the range. Check --start and --end."));
  }
  result.objects = LinkToNextRequests(trace.file(), result.requests, task);
  trace.Commit(task);

  result.end = source->end();
  result.bytes = result.requests * sizeof(Request);
  for (FileId file = 0; file < files.size(); ++file) result.forks.push_back(files[file]);
  return result;
}

}  // namespace walahead
