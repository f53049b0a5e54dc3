// Reads the WAL ahead of replay, and tells the planner which pages it uses.
#pragma once

#include <memory>

#include "planner/read_planner.h"
#include "walahead/wal/source.h"

namespace walahead {

class Scout {
 public:
  // WAL that is read ahead takes disk time and cache too, and further than this gains nothing.
  static constexpr uint64_t kDefaultReach = uint64_t{1} << 30;

  // Looks at most `reach` bytes of WAL ahead, and no further than the planner's budget.
  Scout(std::unique_ptr<RecordSource> source, ReadPlanner& planner, uint64_t reach = kDefaultReach)
      : source_(std::move(source)),
        planner_(planner),
        reach_(reach),
        scanned_(source_->info().start) {}

  // Reads a few megabytes, if the horizon has room. False once it is full or the WAL has ended.
  bool Scan();

  // Looks again for WAL after its end.
  void Resume();

  Lsn scanned() const { return scanned_; }
  bool full() const { return full_; }
  // Null unless the WAL has ended.
  const EndOfWal* end() const { return ended_ ? &source_->end() : nullptr; }

 private:
  double Fullness() const;

  const std::unique_ptr<RecordSource> source_;
  ReadPlanner& planner_;
  const uint64_t reach_;
  Lsn scanned_;
  bool full_ = false;
  bool ended_ = false;
};

}  // namespace walahead
