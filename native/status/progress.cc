#include "status/progress.h"

#include <algorithm>
#include <functional>

#include "walahead/model/wal_supply.h"

namespace walahead {
namespace {

// Times that differ by no more than one of these are as good as equal.
constexpr double kToleratedSeconds = 1.5;
constexpr double kToleratedShare = 0.2;
// A target may be the start of the first record that is left out, behind a page's header.
constexpr uint64_t kTargetSlack = 64;

constexpr char kUnknownDisk[] = "the disk's speed has not been seen yet";
constexpr char kUnreadWal[] = "the WAL has not been read";

std::string UnseenArchive() {
  return Spelled(
      "the server fetches its WAL from an archive, and the end of that cannot be seen. Give its "
      "folder with --wal");
}

// A value, or why there is none.
template <typename Value>
struct Known {
  std::optional<Value> value;
  std::string why_not = "";
};

bool Exceeds(double seconds, double expected) {
  return seconds - expected > std::max(kToleratedSeconds, expected * kToleratedShare);
}

const char* WhyStandstill(std::optional<Cause> cause) {
  switch (cause.value_or(Cause::kUnknown)) {
    case Cause::kPause:
      return "replay is paused";
    case Cause::kFrozen:
      return "the startup process is stopped";
    case Cause::kConflict:
      return "replay waits for a query";
    case Cause::kApplyDelay:
      return "replay is delayed on purpose";
    case Cause::kNotStreaming:
      return "no WAL is arriving";
    case Cause::kStream:
      return "replay waits for WAL that the primary has yet to send";
    case Cause::kDataSync:
      return "the sync of the data directory shows no progress from outside";
    default:
      return nullptr;
  }
}

class ProgressReader {
 public:
  ProgressReader(const ServerSnapshot& server, const Outlook& outlook, const SpeedLearner& learner)
      : server_(server), outlook_(outlook), learner_(learner) {}

  Progress Read() && {
    progress_.cause = RefinedCause();
    const Known<Lsn> end = FindEnd();
    progress_.end = end.value;
    if (end.value) progress_.end_kind = target_ ? "target" : received() ? "received" : "wal";
    progress_.position = RefinedPosition();
    const Lsn reach = is_exact() ? server_.position + kTargetSlack : SegmentEnd();
    progress_.is_at_target =
        progress_.cause == Cause::kPause && target_ && end.value && *end.value <= reach;

    const Known<double> eta = TimeLeft(end);
    progress_.eta_seconds = eta.value;
    if (!eta.value) progress_.why_no_eta = eta.why_not;
    progress_.needs_disk_speed = eta.why_not == kUnknownDisk;
    progress_.percent = Percent();
    progress_.bytes_per_second = Rate();
    if (server_.stream.is_streaming == true) ReadLag();
    if (forecast_ && settings_.prefetches) WeighPrefetcher();
    return std::move(progress_);
  }

 private:
  bool is_exact() const { return server_.source == PositionSource::kSql; }
  bool is_checkpointing() const { return server_.phase == Phase::kCheckpoint; }
  Lsn SegmentEnd() const { return server_.SegmentEnd(server_.position); }
  std::optional<Lsn> received() const {
    return server_.stream.is_streaming == true ? server_.stream.received : std::nullopt;
  }

  // Only the WAL tells what the processor is busy with.
  std::optional<Cause> RefinedCause() const {
    if (activity_.cause != Cause::kCpu || !forecast_) return activity_.cause;
    const Lsn before = server_.position - std::min<Lsn>(server_.position, segment_size_);
    const Work near = forecast_->WorkBetween(before, SegmentEnd());
    return near.scan_seconds > near.cpu_seconds / 2 ? Cause::kBufferScans : Cause::kCpu;
  }

  // Within its segment: what a server has read is cached, so the reads that are left begin where it
  // is.
  Lsn RefinedPosition() const {
    if (forecast_ && is_checkpointing()) return progress_.end.value_or(server_.position);
    if (!forecast_ || outlook_.position != server_.position || activity_.cause != Cause::kReads ||
        server_.source != PositionSource::kProcess) {
      return server_.position;
    }
    const std::vector<Stretch> parts = forecast_->Between(server_.position, SegmentEnd());
    const auto density = [](const Stretch& part) { return part.work.requests / part.length(); };
    double densest = 0;
    for (const Stretch& part : parts) densest = std::max(densest, density(part));
    const auto first = std::ranges::find_if(
        parts, [&](const Stretch& part) { return density(part) > densest / 4; });
    return first == parts.end() ? server_.position : first->start;
  }

  Known<Lsn> FindTargetEnd(bool has_unseen_archive) const {
    if (!target_->in_wal) return {{}, target_->text + " is in a form that walahead cannot read"};
    if (target_->in_wal->lsn) return {target_->in_wal->lsn};
    if (forecast_ && forecast_->target.found) return {forecast_->target.found};
    if (has_unseen_archive) return {{}, UnseenArchive()};
    const bool has_searched = forecast_ && forecast_->target.searched >= forecast_->end_of_wal.lsn;
    return {{},
            target_->text + (has_searched
                                 ? " is not in the WAL that can be seen"
                                 : Spelled(" has not been found yet; --watch goes on looking"))};
  }

  Known<Lsn> FindEnd() const {
    // Only once redo is over is it certain that no more WAL will come. A spool's end is no end.
    const bool uses_archive = settings_.restore_command && !is_checkpointing();
    const bool has_primary = settings_.is_standby && settings_.has_primary && !is_checkpointing();
    const bool has_unseen_archive = uses_archive && !outlook_.sees_archive;
    const auto unknown = [this](std::string why) -> Known<Lsn> {
      return {{}, outlook_.failure ? "the WAL could not be read: " + *outlook_.failure : why};
    };
    if (target_) {
      const Known<Lsn> end = FindTargetEnd(has_unseen_archive);
      return end.value ? end : unknown(end.why_not);
    }
    if (received()) return {received()};
    if (has_primary) return unknown("no stream shows how much WAL the primary has");
    if (has_unseen_archive) return unknown(UnseenArchive());
    if (!forecast_) return unknown(kUnreadWal);
    if (uses_archive && forecast_->end_of_wal.lsn < server_.position)
      return {{}, Spelled("the server has got beyond the WAL that can be seen. Check --wal")};
    return {forecast_->end_of_wal.lsn};
  }

  // The time, unless it hangs on something that is not known of the disk.
  Known<double> OnAnyDisk(const std::function<double(const Speeds&)>& seconds_at) const {
    if (Exceeds(seconds_at(learner_.speeds(kSlowDisk)), seconds_at(learner_.speeds(kFastDisk))))
      return {{}, kUnknownDisk};
    return {seconds_at(learner_.speeds(kUsualDisk))};
  }

  Known<double> TimeLeft(const Known<Lsn>& end) {
    if (outlook_.obstacle) return {{}, "recovery will not finish as things are"};
    if (progress_.is_at_target || (progress_.cause == Cause::kCaughtUp && !target_)) return {0};
    if (const char* why = WhyStandstill(progress_.cause)) {
      if (settings_.is_standby) progress_.closing = false;
      return {{}, why};
    }
    if (server_.phase == Phase::kStarting) return {{}, "redo has not begun"};
    if (is_checkpointing() && forecast_) return CheckpointTimeLeft();
    if (!end.value) return {{}, end.why_not};
    if (!forecast_) return {{}, outlook_.failure.value_or(kUnreadWal)};
    if (server_.source == PositionSource::kControl)
      return {{}, "the replay position cannot be seen"};
    if (restored_ && !restored_->pace && *end.value > server_.SegmentEnd(restored_->latest))
      return {{}, "the archive's speed has not been seen yet"};
    const Known<double> left = RedoTimeLeft(*end.value);
    return left.value && progress_.end_kind == "received" ? CatchUpTime(*left.value) : left;
  }

  Known<double> CheckpointTimeLeft() const {
    if (!settings_.syncs) return {0};
    const Known<double> whole =
        OnAnyDisk([this](const Speeds& speeds) { return speeds.CheckpointSeconds(*forecast_); });
    if (!whole.value || !activity_.control_written_at) return whole;
    const double spent = server_.at - *activity_.control_written_at;
    if (Exceeds(spent, *whole.value))
      return {{}, "the end-of-recovery checkpoint has more to write than the WAL shows"};
    return {std::max(*whole.value - spent, 0.0)};
  }

  Known<double> RedoTimeLeft(Lsn end) {
    // Replay was at `from` some time ago, and has not been seen beyond `bound`.
    const Lsn from = restored_ ? std::min(restored_->latest, server_.position) : server_.position;
    const Lsn bound = server_.SegmentEnd(from);
    const double since =
        restored_ ? restored_->at : std::max(outlook_.at, activity_.samples.moved_at().value_or(0));
    const double spent = restored_ || !is_exact() ? server_.at - since : 0;
    const auto to_bound = [&](const Speeds& speeds) {
      return speeds.ReplaySeconds(*forecast_, from, std::min(bound, end)) + speeds.segment_seconds;
    };
    const bool opens = target_ ? target_->promotes : !settings_.is_standby;
    const uint64_t fetches = end > from ? (end - 1) / segment_size_ - from / segment_size_ : 0;
    const auto call_seconds =
        server_.spool ? FigureOf(*server_.spool, "fetchSeconds") : std::nullopt;

    const Known<double> left = OnAnyDisk([&](const Speeds& speeds) {
      const WalSupply supply{.fetch_seconds = call_seconds.value_or(speeds.segment_seconds)};
      const double whole = speeds.ReplaySeconds(*forecast_, from, end) +
                           static_cast<double>(fetches) * speeds.segment_seconds +
                           (restored_ && opens ? supply.SecondsAfterRedo(target_.has_value()) : 0);
      const double done = std::min(spent, bound >= end ? whole : to_bound(speeds));
      return whole - done + (opens && settings_.syncs ? speeds.CheckpointSeconds(*forecast_) : 0);
    });
    progress_.is_overrun = left.value && progress_.cause == Cause::kReads &&
                           Exceeds(spent, to_bound(learner_.speeds(kUsualDisk)));
    return left;
  }

  // WAL goes on arriving meanwhile, and is taken to be like the backlog.
  Known<double> CatchUpTime(double backlog_seconds) {
    const SampleWindow& samples = activity_.samples;
    const double arrival =
        samples.seconds() > 0 ? samples.Growth(&Sample::received) / samples.seconds() : 0;
    const Lsn backlog = std::max(*received(), server_.position + 1) - server_.position;
    const double load = arrival * backlog_seconds / static_cast<double>(backlog);
    progress_.closing = load < 1;
    if (load >= 1) return {{}, "WAL arrives faster than it is replayed"};
    return {backlog_seconds / (1 - load)};
  }

  std::optional<double> Percent() const {
    if (outlook_.obstacle) return std::nullopt;
    if (progress_.eta_seconds == 0 && !is_checkpointing()) return 100;
    // A standby's lag has no beginning, unless it is still working through its backup's archive.
    if (settings_.is_standby && (server_.stream.is_streaming == true || !activity_.restores_backup))
      return std::nullopt;
    if (progress_.eta_seconds && activity_.began_at) {
      const double spent = std::max(server_.at - *activity_.began_at, 0.001);
      return 100 * spent / (spent + *progress_.eta_seconds);
    }
    if (progress_.end <= server_.redo) return std::nullopt;
    const Lsn done = std::clamp(progress_.position, server_.redo, *progress_.end) - server_.redo;
    return 100 * static_cast<double>(done) / static_cast<double>(*progress_.end - server_.redo);
  }

  std::optional<double> Rate() const {
    if (server_.phase == Phase::kStarting) return std::nullopt;
    if (server_.phase != Phase::kRedo || WhyStandstill(progress_.cause) != nullptr) return 0;
    const SampleWindow& samples = activity_.samples;
    std::optional<ReplayPace> pace = restored_ ? restored_->pace : std::nullopt;
    if (!pace && is_exact()) {
      if (samples.seconds() == 0) return std::nullopt;
      return samples.Growth(&Sample::position) / samples.seconds();
    }
    if (!pace) pace = samples.pace();
    if (pace && pace->seconds > 0) return pace->bytes() / pace->seconds;

    // A position that is known only to the segment may not move while we watch.
    if (!forecast_ || server_.source == PositionSource::kControl ||
        progress_.cause == Cause::kCaughtUp)
      return std::nullopt;
    const Lsn from = progress_.position;
    const Lsn to = std::min(server_.SegmentEnd(from), forecast_->end_of_wal.lsn);
    const Known<double> seconds =
        OnAnyDisk([&](const Speeds& speeds) { return speeds.ReplaySeconds(*forecast_, from, to); });
    return seconds.value > 0 ? std::optional(static_cast<double>(to - from) / *seconds.value)
                             : std::nullopt;
  }

  // Unless a standby streams, its primary may be any distance ahead of the WAL that it has.
  void ReadLag() {
    // Without SQL the position is a segment's start, or less.
    if (!is_exact() && progress_.cause == Cause::kCaughtUp) return void(progress_.lag_bytes = 0);
    if (!received() || server_.source == PositionSource::kControl) return;
    const auto& primary = server_.stream.primary;
    const Lsn end = std::max(*received(), primary ? primary->lsn : 0);
    progress_.lag_bytes = end - std::min(end, server_.position);
    if (!primary) return;
    progress_.primary_lsn = end;
    progress_.lag_age_seconds = std::max(server_.at - primary->heard_at, 0.0);
  }

  // Without its prefetcher the server makes only the reads that it needs, but one at a time.
  void WeighPrefetcher() {
    Speeds speeds = learner_.speeds(kUsualDisk);
    Work work = forecast_->WorkBetween(server_.position, kMaxLsn);
    const Progress::Reading on{work.requests, speeds.RedoSeconds(work)};
    work.requests *= 1 - forecast_->wasted_share;
    work.bytes *= 1 - forecast_->wasted_share;
    speeds.in_flight = 1;
    progress_.prefetch_on_and_off = {on, {work.requests, speeds.RedoSeconds(work)}};
  }

  const ServerSnapshot& server_;
  const Outlook& outlook_;
  const SpeedLearner& learner_;
  const ReplayActivity& activity_ = server_.activity;
  const RecoverySettings& settings_ = *server_.settings;
  const std::optional<TargetSetting>& target_ = settings_.target;
  const std::optional<RestoredSegments>& restored_ = activity_.restored;
  const std::optional<Forecast>& forecast_ = outlook_.forecast;
  const uint32_t segment_size_ = server_.control.segment_size;
  Progress progress_;
};

}  // namespace

Progress ProgressOf(const ServerSnapshot& server, const Outlook& outlook,
                    const SpeedLearner& learner) {
  if (server.phase == Phase::kOpen) return {.percent = 100, .eta_seconds = 0};
  if (!server.is_recovering()) return {.position = server.position};
  return ProgressReader(server, outlook, learner).Read();
}

}  // namespace walahead
