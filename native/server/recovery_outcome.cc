#include "server/recovery_outcome.h"

#include <cmath>

#include "wal/landmarks.h"
#include "wal/recovery_end.h"

namespace walahead {
namespace {

// The search for the last transaction gives up this far back.
constexpr uint64_t kFurthestBackBytes = uint64_t{1} << 30;

SourceOptions OwnWal(const DataDirectory& pgdata, std::optional<Timeline> timeline) {
  return {
      .paths = {pgdata.path()}, .timeline = timeline, .detail = Detail::kReferences, .tail = true};
}

Histories HistoriesOf(const DataDirectory& pgdata, Task& task) {
  return ReadHistories(WalListing({pgdata.path()}, {}, task).histories());
}

std::optional<int64_t> LastTransaction(const DataDirectory& pgdata, Timeline timeline, Lsn end,
                                       Task& task) try {
  const uint32_t size = pgdata.control().segment_size;
  SourceOptions options = OwnWal(pgdata, timeline);
  for (Lsn start = AlignDown(end - 1, size); start > 0 && end - start <= kFurthestBackBytes;
       start -= size) {
    options.start = start;
    // A record that begins in this segment may end in the next.
    options.end = std::min(end, start + Lsn{2} * size);
    const auto found = options.landmarks = std::make_shared<Landmarks>();
    WalReader reader(options, &pgdata, task);
    while (reader.Next()) task.ThrowIfCancelled();
    // An earlier one is the last only if all the WAL after it has been read.
    if (reader.end().reason == EndReason::kNoSegment && reader.end().lsn <= start) break;
    if (found->last_transaction) return found->last_transaction;
  }
  return std::nullopt;
} catch (const Error&) {
  task.ThrowIfCancelled();
  return std::nullopt;
}

}  // namespace

RecoveryOutcome OutcomeOfPromotion(const DataDirectory& pgdata, Task& task) {
  RecoveryOutcome outcome{.timeline = pgdata.newest_timeline()};
  const Histories histories = HistoriesOf(pgdata, task);
  if (!histories.contains(outcome.timeline)) return outcome;
  outcome.end = histories.at(outcome.timeline).spans().back().begin;
  outcome.last_transaction = LastTransaction(pgdata, outcome.timeline, outcome.end, task);
  return outcome;
}

RecoveryOutcome OutcomeOfReplay(const DataDirectory& pgdata, const RecoverySettings& settings,
                                std::optional<Lsn> replayed, Task& task) {
  const Lsn redo = pgdata.redo_point().lsn;
  WalReader reader(OwnWal(pgdata, settings.timeline), &pgdata, task);
  RecoveryOutcome outcome{.timeline = pgdata.newest_timeline(),
                          .end = FindEndOfWal(reader, redo).lsn};
  if (settings.target && settings.target->in_wal) {
    const auto found =
        FindTarget(reader, *settings.target->in_wal, redo, outcome.end, HUGE_VAL).found;
    outcome.is_at_target = found.has_value();
    outcome.end = found.value_or(outcome.end);
  }
  outcome.end = replayed.value_or(outcome.end);

  const Histories histories = HistoriesOf(pgdata, task);
  const auto followed = settings.timeline ? histories.find(*settings.timeline) : histories.begin();
  if (followed != histories.end()) {
    for (const TimelineHistory::Span& span : followed->second.spans()) {
      if (span.begin < outcome.end) outcome.timeline = std::max(outcome.timeline, span.timeline);
    }
  }
  outcome.last_transaction = LastTransaction(pgdata, outcome.timeline, outcome.end, task);
  return outcome;
}

}  // namespace walahead
