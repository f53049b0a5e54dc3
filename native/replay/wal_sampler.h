// Totals the work in a range of WAL by a deadline. Where time does not reach, a sample stands for
// the gap after it, and the gaps are as short as the time that is left allows:
//
//   |=.....=.....=.....=.....==========.....=.....=.....|
//                            ^ far more reads than before: the gap is read after all, and so on
//
// A little WAL can hold most of the reads, and is then the cheapest part to read whole.
#pragma once

#include <functional>
#include <vector>

#include "wal/wal_reader.h"

namespace walahead {

struct Work {
  double cpu_seconds = 0;
  // The part of that spent on searching shared buffers for the pages of dropped relations.
  double scan_seconds = 0;
  double requests = 0;
  double bytes = 0;

  friend Work operator+(const Work& a, const Work& b) {
    return {a.cpu_seconds + b.cpu_seconds, a.scan_seconds + b.scan_seconds, a.requests + b.requests,
            a.bytes + b.bytes};
  }
  friend Work operator*(const Work& work, double factor) {
    return {work.cpu_seconds * factor, work.scan_seconds * factor, work.requests * factor,
            work.bytes * factor};
  }
  friend Work operator-(const Work& a, const Work& b) { return a + b * -1; }
};

struct Stretch {
  Lsn start;
  Lsn end;
  // Its requests are reads.
  Work work;
  bool guessed = false;

  double length() const { return static_cast<double>(end - start); }
};

// Deadlines are in MonotonicSeconds. The reader must be tailing.
class WalSampler {
 public:
  // Gives a batch to redo, and returns the work that it made.
  using Weigh = std::function<Work(const BatchPtr&)>;

  WalSampler(WalReader& reader, Weigh weigh) : reader_(reader), weigh_(std::move(weigh)) {}

  Lsn at() const { return at_; }
  void SkipTo(Lsn lsn);

  // Goes on to `end`, or for one batch and then until the deadline. Returns what it read, as one.
  Stretch Read(Lsn end, double deadline);
  // Gets to `end` by about the deadline.
  void Sample(Lsn end, double deadline);

  // In order.
  std::vector<Stretch> TakeStretches();

 private:
  void Guess(Lsn end, const Stretch& sample);
  void FillLastGap(size_t gap, double deadline);

  WalReader& reader_;
  const Weigh weigh_;
  Lsn at_ = 0;
  std::vector<Stretch> stretches_;
};

}  // namespace walahead
