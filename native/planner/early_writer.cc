#include "planner/early_writer.h"

#include <algorithm>
#include <utility>

namespace walahead {
namespace {

// Starting a write blocks while the device's queue is full, and reads must not wait long for us.
constexpr uint32_t kEarlyBlocksAtOnce = 256;
constexpr uint32_t kEarlyRunsAtOnce = 16;

}  // namespace

void EarlyWriter::Pass(const Miss& miss) {
  if (miss.has_victim && miss.victim_returns == 0) has_news_ |= finished_.Insert(miss.victim);
}

void EarlyWriter::ChooseRuns() {
  has_news_ = false;
  for (const Extent run : std::exchange(finished_, {}).Extents()) {
    const bool may_grow =
        horizon_.NextWrite({run.file, run.first - 1}) || horizon_.NextWrite({run.file, run.end()});
    if (run.count >= kLongRun || !may_grow) {
      runs_.push_back(run);
      continue;
    }
    for (BlockNumber block = run.first; block < run.end(); ++block)
      finished_.Insert({run.file, block});
  }
  std::ranges::reverse(runs_);
}

void EarlyWriter::Pump() {
  if (runs_.empty() && has_news_) ChooseRuns();
  uint32_t blocks = 0;
  for (uint32_t i = 0; i < kEarlyRunsAtOnce && blocks < kEarlyBlocksAtOnce && !runs_.empty(); ++i) {
    Extent& run = runs_.back();
    const Extent part{run.file, run.first, std::min(run.count, kEarlyBlocksAtOnce)};
    storage_.StartWriting(part);
    blocks += part.count;
    run = {run.file, part.end(), run.count - part.count};
    if (run.count == 0) runs_.pop_back();
  }
  written_blocks_ += blocks;
}

}  // namespace walahead
