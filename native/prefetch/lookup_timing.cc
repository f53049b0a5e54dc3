#include "prefetch/lookup_timing.h"

#include "walahead/prefetch/recent_hash.h"
#include "walahead/prefetch/recent_window.h"

namespace walahead {

KeyTrace ReadKeyTrace(RecordSource& source, Task& task) {
  // Keeps memory and time bounded on a long WAL.
  constexpr size_t kMaxKeys = size_t{4} << 20;
  KeyTrace trace;
  for (BatchPtr batch; trace.keys.size() < kMaxKeys && (batch = source.Next());) {
    task.ThrowIfCancelled();
    for (const Record& record : batch->records) {
      for (const BlockRef& ref : batch->RefsOf(record)) {
        if (ref.fork == Fork::kMain) trace.Add({ref.relation, ref.block}, !IsOverwritten(ref));
      }
    }
  }
  if (trace.keys.empty()) {
    throw Error(ErrorCode::kBadInput,
                "this WAL names no blocks, so there is nothing to look up. Choose a longer range.");
  }
  return trace;
}

void TakeTurns(std::span<LookUpTiming> timings, unsigned repeat, Task& task) {
  task.Begin("timing look-ups", timings.size() * repeat);
  uint64_t done = 0;
  for (unsigned round = 0; round < repeat; ++round) {
    for (LookUpTiming& timing : timings) {
      timing.samples.push_back(timing.pass());
      task.Advance(++done);
    }
  }
}

LookUpTiming WindowTiming(size_t capacity, const KeyTrace& trace) {
  return SearchTiming<RecentWindow>(capacity, trace);
}

LookUpTiming HashTiming(size_t capacity, const KeyTrace& trace) {
  return TableTiming<RecentHash>(capacity, trace);
}

}  // namespace walahead
