// The segments that are held, or on their way, ahead of their reader.
//
//   name    | 17   | 18      | 19   | 1A     | 1B   | 1C     | 1D     | 1E |
//   state   | held | running | held | failed | held | failed | failed |    |
//
// 1A must be there, since 1B is, so it is tried again. 1C may be the end of the archive, so nothing
// beyond it is started. No failure here is ever an answer to the reader.
//
// This class only decides. It runs nothing and reads no clock.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fetch/outcome.h"

namespace walahead {

// The name of the segment that the reader would want so many after the present one.
using NameAhead = std::function<std::string(size_t distance)>;

class FetchWindow {
 public:
  enum class State { kRunning, kHeld, kFailed };

  struct Entry {
    State state = State::kRunning;
    // Of the latest run, with when it ended and how many were running as it began.
    FetchOutcome outcome;
    double ended_at = 0;
    unsigned company = 0;
    unsigned failures = 0;
    // It runs, or has failed, in no greater crowd than the archive has been seen to serve.
    bool counts_as_probe = false;
  };

  // The reader is at `name`, and wants at most `reach` more.
  void MoveTo(const std::string& name, NameAhead ahead, size_t reach);
  // It wants nothing until it next moves.
  void Close() { reach_ = 0; }

  // The name at a distance from the reader's, even beyond its reach.
  const std::string& NameAt(size_t distance);

  // Null if there is none.
  Entry* Find(const std::string& name);
  Entry& operator[](const std::string& name) { return entries_[name]; }
  void Erase(const std::string& name) { entries_.erase(name); }

  // Those that have an entry, except for the reader's own and the `size` that follow it.
  std::vector<std::string> Outside(size_t size);
  std::vector<std::string> names() const;
  void ForgetFailures();
  size_t held() const;

  // Among the `size` that follow the reader's, the next to fetch.
  std::optional<std::string> NextToFetch(size_t size);
  // The distance of the first that has failed, if all before it have come and none after it.
  std::optional<size_t> PossibleEnd(size_t size);
  // Those that are held and follow the reader's without a break.
  std::vector<std::string> HeldRun();

 private:
  // No further than the recovery target.
  size_t Limit(size_t size);
  // The distance of the last that is held.
  size_t LastHeld(size_t limit);

  NameAhead ahead_;
  size_t reach_ = 0;
  // By distance, as far as they have been needed.
  std::vector<std::string> names_;
  std::map<std::string, Entry> entries_;
};

}  // namespace walahead
