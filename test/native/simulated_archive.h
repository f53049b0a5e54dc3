// An archive for supply_rig.h, which can fail, lag, throttle and change.
#pragma once

#include <sys/wait.h>

#include <deque>
#include <map>
#include <random>
#include <set>
#include <string>

#include "cluster/segment_name.h"
#include "fetch/supply.h"

namespace walahead::test {

inline constexpr double kNever = 1e18;
inline constexpr uint32_t kFirstSegment = 3;
inline constexpr char kHistory[] = "00000002.history";

inline std::string NameOf(uint32_t segment) { return SegmentId{1, 0, segment}.Name(); }
// 0 for a history file.
inline uint32_t NumberOf(const std::string& name) {
  return SegmentId::Parse(name).value_or(SegmentId()).low;
}

// How an archive behaves. By default it is healthy.
struct ArchiveSpec {
  uint32_t last = 20;
  bool has_history = false;
  double fetch_seconds = 0.2;
  double cpu_share = 0.02;
  int absent_status = 1;
  int error_status = 1;
  std::set<uint32_t> missing;
  // It is being written: from the tenth on, one segment comes in each so many seconds.
  double seconds_apart = 0;
  // Its last segment stops early, as a .partial file does.
  uint32_t unfinished = 0;
  // Until then this one's last bytes are zeros.
  uint32_t growing = 0;
  double grown_at = 0;

  double down_from = kNever;
  double down_until = kNever;
  // Calls in each `quota_seconds`, counted from the start, or over the latest so many.
  unsigned quota = 0;
  double quota_seconds = 2;
  bool quota_slides = false;
  unsigned most_at_once = 0;
  // Of the runs that are not the caller's.
  double failing_share = 0;
  double hanging_share = 0;
  // Until `erring_until`, a fetch of this one fails with the error status, or in mid-write.
  uint32_t erring = 0;
  double erring_until = kNever;
  bool errs_in_mid_write = false;

  bool uses_up = false;
  // It copies the segments before this one, and moves the rest.
  uint32_t moves_from = UINT32_MAX;
  bool needs_callers_folder = false;
};

// A segment as it was when it was fetched.
struct Copy {
  int version = 0;
  bool has_tail = true;

  friend bool operator==(const Copy&, const Copy&) = default;
};

class SimulatedArchive {
 public:
  struct Result {
    FetchOutcome outcome;
    Copy copy;
  };

  SimulatedArchive(ArchiveSpec spec, uint64_t seed) : spec_(std::move(spec)), random_(seed) {
    for (uint32_t segment = kFirstSegment - 1; segment <= spec_.last; ++segment) {
      if (!spec_.missing.contains(segment)) versions_[NameOf(segment)] = 0;
    }
    if (spec_.has_history) versions_[kHistory] = 0;
  }

  bool Has(const std::string& name) const { return versions_.contains(name); }
  Copy Now(const std::string& name, double now) const {
    return {versions_.at(name), NumberOf(name) != spec_.growing || now >= spec_.grown_at};
  }

  void Change(uint32_t from, bool removes) {
    for (auto each = versions_.begin(); each != versions_.end();) {
      const bool is_changed = NumberOf(each->first) >= from;
      each->second += is_changed;
      each = is_changed && removes ? versions_.erase(each) : std::next(each);
    }
  }

  // `company` counts this run too.
  Result Fetch(const std::string& name, RunPlace place, unsigned company, double now) {
    const uint32_t number = NumberOf(name);
    const bool is_ours = place != RunPlace::kCaller;
    Result result{{.seconds = spec_.fetch_seconds * (0.8 + 0.4 * Chance()),
                   .cpu_seconds = spec_.fetch_seconds * spec_.cpu_share,
                   .memory_bytes = 1 << 20}};
    const auto fail = [&](int status) {
      result.outcome.status = W_EXITCODE(status, 0);
      return result;
    };
    if (is_ours && Chance() < spec_.hanging_share) result.outcome.seconds = kNever;
    if ((now >= spec_.down_from && now < spec_.down_until) || ExceedsQuota(now) ||
        (spec_.most_at_once > 0 && company > spec_.most_at_once) ||
        (is_ours && Chance() < spec_.failing_share) || result.outcome.seconds == kNever ||
        (spec_.needs_callers_folder && place == RunPlace::kPrivate)) {
      return fail(spec_.error_status);
    }
    if (!Has(name) || (number - 10.0) * spec_.seconds_apart > now) return fail(spec_.absent_status);
    if (number != 0 && number == spec_.erring && now < spec_.erring_until) {
      result.outcome.wrote = spec_.errs_in_mid_write;
      return fail(spec_.error_status);
    }
    result.copy = Now(name, now);
    result.outcome.kind = number != 0 && number == spec_.unfinished
                              ? FetchOutcome::Kind::kUnfinished
                              : FetchOutcome::Kind::kWhole;
    // Every fourth ends with a WAL switch.
    result.outcome.continues = number % 4 != 0 || number == spec_.growing;
    if (number >= spec_.moves_from) result.outcome.origin = FetchOutcome::Origin::kMoved;
    if (spec_.uses_up || number >= spec_.moves_from) versions_.erase(name);
    return result;
  }

 private:
  double Chance() { return static_cast<double>(random_() >> 11) / 0x1p53; }

  bool ExceedsQuota(double now) {
    if (spec_.quota == 0) return false;
    const double span = spec_.quota_seconds;
    const double since = spec_.quota_slides ? now - span : span * static_cast<int>(now / span);
    while (!calls_.empty() && calls_.front() < since) calls_.pop_front();
    if (calls_.size() >= spec_.quota) return true;
    calls_.push_back(now);
    return false;
  }

  const ArchiveSpec spec_;
  std::mt19937_64 random_;
  std::map<std::string, int> versions_;
  std::deque<double> calls_;
};

}  // namespace walahead::test
