#include "walahead/wal/source.h"

#include <algorithm>

namespace walahead {

std::string_view EndReasonName(EndReason reason) {
  constexpr std::string_view kNames[] = {"range-end", "end-of-input", "no-segment", "short-file",
                                         "zeros",     "recycled",     "torn"};
  return kNames[static_cast<int>(reason)];
}

unsigned DefaultDecodeThreads() {
  // More than this would outrun any consumer.
  constexpr unsigned kMaxThreads = 4;
  return std::min(AvailableCores() - 1, kMaxThreads);
}

void ForEachBatch(RecordSource& source, Task& task, std::string phase,
                  const std::function<void(const BatchPtr&)>& consume) {
  const Lsn start = source.info().start;
  task.Begin(std::move(phase), std::max(source.info().expected_end, start) - start);
  while (const BatchPtr batch = source.Next()) {
    consume(batch);
    task.Advance(std::max(batch->records.back().end, start) - start);
  }
}

}  // namespace walahead
