#include "verify/rehearsal.h"

#include <filesystem>

#include "base/cursor.h"
#include "replay/modelled_server.h"
#include "wal/rmgr.h"
#include "wal/wal_reader.h"
#include "walahead/wal/meaning.h"

namespace walahead {
namespace {

// An archive with more faults than this has one cause for most of them.
constexpr size_t kMostWalFaults = 100;

Obstacle AsProblem(const Error& error) {
  constexpr char kRepair[] =
      " A restore gets no further. Put a good copy in the archive, or take a new backup.";
  switch (error.code()) {
    case ErrorCode::kAborted:
      throw error;
    case ErrorCode::kWalMissing:
      return {"wal-gap", error.cause() + kRepair};
    case ErrorCode::kWalDamaged:
      return {"wal-damaged", error.cause() + kRepair};
    case ErrorCode::kMixedClusters:
      return {"other-cluster", error.what()};
    case ErrorCode::kNotFound:
      return {"no-wal",
              error.cause() + " Give the archive that has the WAL from the backup's start on."};
    default:
      return {"unreadable", error.what()};
  }
}

class Rehearser {
 public:
  Rehearser(const DataDirectory& pgdata, const RehearsalOptions& options, Task& task)
      : pgdata_(pgdata),
        options_(options),
        task_(task),
        settings_(RecoverySettings::Read(pgdata.path(), pgdata.control().version, options.places)),
        result_{.start = pgdata.redo_point().lsn} {}

  Rehearsal Run() && {
    std::vector<Obstacle>& problems = result_.problems;
    if (settings_.target && !settings_.target->in_wal) {
      problems.push_back(
          {"unknown-target", settings_.target->text +
                                 " is in a form that only the server can read. Write "
                                 "it as in '2031-07-01 12:00:00+02'."});
    }
    try {
      CheckLabel();
      CheckHistories();
      ReadWal();
      CheckTimelinesLeft();
    } catch (const Error& error) {
      AddProblem(AsProblem(error));
    }
    const ObstacleQuery query{
        .places = options_.places, .sees_archive = true, .is_rehearsal = true};
    std::ranges::copy(FindObstacles(pgdata_, query, reached_ ? &*reached_ : nullptr),
                      back_inserter(problems));
    if (reached_) Conclude(*reached_);
    return std::move(result_);
  }

 private:
  SourceOptions Wal() const {
    SourceOptions wal = options_.wal;
    wal.as_restore = true;
    std::ranges::copy(options_.packed_wal, back_inserter(wal.paths));
    wal = WalForRecovery(pgdata_.path(), settings_, wal);
    if (settings_.target) wal.target = settings_.target->in_wal;
    // Whether the target is reached is for FindObstacles to say.
    wal.is_sample = wal.allows_empty_range = true;
    wal.threads = DefaultDecodeThreads();
    wal.landmarks = landmarks_;
    return wal;
  }

  void AddProblem(Obstacle problem) {
    if (std::ranges::count(result_.problems, problem.message, &Obstacle::message) == 0)
      result_.problems.push_back(std::move(problem));
  }

  void CheckLabel() {
    const std::string path = pgdata_.path() + "/backup_label";
    const std::string label = ReadSmallFile(path).value_or("");
    const std::string own = Concat("\nSTART TIMELINE: ", pgdata_.redo_point().timeline, "\n");
    const bool has_return = label.substr(0, label.find('\n')).ends_with('\r');
    if (has_return || (ContainsAny(label, {"\nSTART TIMELINE: "}) && !ContainsAny(label, {own}))) {
      AddProblem({"bad-backup", Concat("The server will not start: ", path,
                                       has_return ? " has the line ends of Windows."
                                                  : " names two different timelines.",
                                       " Put back the label as the server made it.")});
    }
  }

  // A trial restore may archive its history file and no segment. That hides its rivals.
  void CheckTimelinesLeft() {
    const auto& [histories, followed] = std::tie(landmarks_->histories, landmarks_->timeline);
    if (settings_.timeline || histories.empty()) return;
    const auto& [latest, history] = *histories.begin();
    for (const auto& [rival, its_history] : histories) {
      if (rival <= followed || history.Find(rival) != nullptr) continue;
      return AddProblem(
          {"timeline-fork",
           Concat("A restore follows timeline ", latest, ", of which the archive has no segment, ",
                  "and so leaves out timeline ", rival,
                  Spelled(". Give --target-timeline, or remove "), HistoryFileName(latest), ".")});
    }
  }

  // The reader makes the best of a broken history. The server does not.
  void CheckHistories() {
    std::vector<std::string> paths = options_.wal.paths;
    paths.push_back(pgdata_.path());
    const WalListing listing(paths, {}, task_, /*as_restore=*/true);
    const std::map<Timeline, FilePart>& histories = listing.histories();
    Timeline target = settings_.timeline.value_or(pgdata_.newest_timeline());
    while (!settings_.timeline && histories.contains(target + 1)) ++target;
    try {
      if (histories.contains(target)) TimelineHistory::Read(target, histories.at(target));
    } catch (const Error& error) {
      AddProblem({"bad-history", error.what()});
    }
    const std::vector<Timeline> listed = listing.Timelines();
    const Timeline latest = std::max(listed.empty() ? 0 : listed.back(),
                                     histories.empty() ? 0 : histories.rbegin()->first);
    if (latest <= target || settings_.timeline || !options_.wal.restore_command.empty()) return;
    AddProblem({"missing-history",
                Concat("The archive has timeline ", latest, ", but no ",
                       HistoryFileName(target + 1), ", so a restore stays on timeline ", target,
                       Spelled(". Put that file back, or give --target-timeline."))});
  }

  void ReadWal() {
    const SourceOptions wal = Wal();
    WalReader reader(wal, &pgdata_, task_);
    try {
      Replay(reader);
      reached_ = *landmarks_;
    } catch (const Error& error) {
      AddProblem(AsProblem(error));
      reached_ = *landmarks_;
      // Of a file that it refuses, the server replays nothing.
      if (reader.has_refused_file() &&
          SegmentOf(reader.failed_at()) == SegmentOf(reached_->end - 1))
        std::tie(reached_->end, reached_->last_transaction) = before_segment_;
      reached_->has_target = false;
      reached_->end_of_wal = "there is a fault in it";
      if (error.code() != ErrorCode::kNotFound && !landmarks_->has_target) FindMoreFaults(reader);
    }
  }

  void Replay(WalReader& reader) {
    const SizeLookup sizes = options_.sizes ? options_.sizes : [this](const RelationFork& fork) {
      return ForkSize(pgdata_.PathOf(fork));
    };
    ModelledServer server(options_.scenario, {.wal = reader.info(), .hooks = {.real_size = sizes}},
                          task_);
    const Consistency consistency(pgdata_, /*reads_wal=*/true);
    CheckOwnWal(consistency);
    before_segment_ = at_ = {result_.start, std::nullopt};
    ForEachBatch(reader, task_, "checking WAL", [&](const BatchPtr& batch) {
      if (SegmentOf(batch->records.back().end - 1) != SegmentOf(at_.first - 1))
        before_segment_ = at_;
      at_ = {landmarks_->end, landmarks_->last_transaction};
      result_.consistent = consistency.In(*landmarks_);
      Note(*batch);
      server.Feed(batch);
    });
    const EndOfWal& end = reader.end();
    reader.RequireWholeSegment(landmarks_->has_target ? end.lsn - 1 : end.lsn);
    const bool is_unfinished =
        end.reason != EndReason::kNoSegment && end.reason != EndReason::kRangeEnd;
    if ((end.reason == EndReason::kTorn && pgdata_.is_backup()) ||
        (is_unfinished && HasFalseSegment(reader))) {
      throw Error(ErrorCode::kWalDamaged, "WAL is damaged at ", FormatLsn(end.lsn), ": ",
                  end.detail, ".");
    }
    if (is_unfinished) result_.unfinished_end = end.detail;
    if (pgdata_.is_backup() && !has_checkpoint_ && end.lsn > checkpoint_) {
      AddProblem(
          {"no-checkpoint",
           Concat("The server will not start: there is no checkpoint at ", FormatLsn(checkpoint_),
                  ", where backup_label puts it. Put back the ", "label as the server made it.")});
    }
    server.FinishRedo();
    server.Open();
    result_.seconds = server.disk().Now();
  }

  // Only a pg_wal has files that are made ahead of their WAL.
  bool HasFalseSegment(const WalReader& reader) const {
    return reader.failed_at() == SegmentOf(reader.failed_at()) &&
           !Exists(std::filesystem::path(reader.failed_in()).replace_filename("archive_status")) &&
           !reader.failed_in().starts_with(pgdata_.path()) &&
           std::ranges::none_of(options_.packed_wal, [&](const std::string& tar) {
             return ContainsAny(reader.failed_in(), {tar});
           });
  }

  // With no label, a server takes its files for those of a crash, and begins in pg_wal alone.
  void CheckOwnWal(const Consistency& consistency) {
    const ControlFile& control = pgdata_.control();
    const std::optional<Lsn> point = consistency.In(*landmarks_);
    if (pgdata_.is_backup() || control.state == ClusterState::kShutDown ||
        control.min_recovery_point != 0 || !point || *point > control.checkpoint)
      return;
    AddProblem(
        {"no-checkpoint",
         Concat("The server will not start: ", pgdata_.path(),
                " has no backup_label, and its pg_wal lacks its last checkpoint. Put back the "
                "label that was made with the backup.")});
  }

  void Note(const RecordBatch& batch) {
    for (const Record& record : batch.records) {
      has_checkpoint_ |= record.lsn == checkpoint_ && IsCheckpoint(record);
      if (record.rmgr == kRmgrTablespace && (record.info & kRmgrInfoMask) == 0) {
        const Bytes path = Cursor(batch.MainDataOf(record)).Skip(sizeof(Oid)).rest();
        const std::string_view text(reinterpret_cast<const char*>(path.data()), path.size());
        if (text.starts_with('/'))
          result_.new_tablespaces.emplace_back(text.substr(0, text.find('\0')));
      }
      if (record.rmgr != kRmgrTransaction || first_after_backup_) continue;
      const auto end = TransactionEndOf(batch, record);
      if (!end) continue;
      if (result_.consistent && record.lsn >= *result_.consistent) {
        first_after_backup_ = end->time;
      } else {
        last_in_backup_ = std::max(last_in_backup_, end->time);
      }
    }
  }

  void FindMoreFaults(WalReader& reader) {
    for (Lsn from = result_.start; result_.problems.size() < kMostWalFaults;) {
      const std::vector<Lsn> later = reader.LocalSegments(std::max(from, reader.failed_at()) + 1);
      if (later.empty()) return;
      reader.SkipTo(from = later.front());
      try {
        while (const BatchPtr batch = reader.Next())
          task_.Advance(batch->records.back().end - result_.start);
        return;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kNotFound) AddProblem(AsProblem(error));
      }
    }
  }

  // A target time is too early if a transaction that ended after it lies within the backup.
  void Conclude(const Landmarks& reached) {
    result_.end = reached.end;
    result_.timeline = reached.timeline;
    result_.latest = reached.last_transaction;
    if (!result_.problems.empty()) result_.seconds.reset();
    if (result_.consistent > reached.end) result_.consistent.reset();
    if (!result_.consistent) return;
    result_.earliest = last_in_backup_.value_or(std::min(
        pgdata_.control().checkpoint_time * 1'000'000, first_after_backup_.value_or(INT64_MAX)));
  }

  Lsn SegmentOf(Lsn lsn) const { return AlignDown(lsn, pgdata_.control().segment_size); }

  const DataDirectory& pgdata_;
  const RehearsalOptions& options_;
  Task& task_;
  const RecoverySettings settings_;
  Rehearsal result_;
  const Lsn checkpoint_ = pgdata_.redo_point().checkpoint;
  bool has_checkpoint_ = false;
  const std::shared_ptr<Landmarks> landmarks_ = std::make_shared<Landmarks>();
  // As they were at the first fault, or at the end.
  std::optional<Landmarks> reached_;
  // The end of the last record and the time of the last transaction: now, and before this segment.
  std::pair<Lsn, std::optional<int64_t>> at_;
  std::pair<Lsn, std::optional<int64_t>> before_segment_;
  std::optional<int64_t> last_in_backup_;
  std::optional<int64_t> first_after_backup_;
};

}  // namespace

Rehearsal Rehearse(const DataDirectory& pgdata, const RehearsalOptions& options, Task& task) {
  return Rehearser(pgdata, options, task).Run();
}

}  // namespace walahead
