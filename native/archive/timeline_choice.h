// Which timeline's history to read along.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "archive/timeline_history.h"
#include "archive/wal_listing.h"
#include "cluster/data_directory.h"
#include "fetch/fetched_archive.h"

namespace walahead {

// The latest timeline, as a server would choose, except for those that cannot be this WAL's future.
// An archive often keeps the history file of a trial restore or of an earlier cluster.
class TimelineChoice {
 public:
  struct Facts {
    std::optional<Timeline> wanted;
    bool wanted_by_cluster;
    // A data directory's own place, which the chosen timeline must descend from.
    std::optional<DataDirectory::RedoPoint> origin;
    // The newest timeline that it has been on. Its server looks for later ones one by one.
    Timeline own;
    // Set beside a server: it has replayed at least this far.
    std::optional<Lsn> replayed;
    // A restore takes the latest history, and falls back only on the timelines in that.
    bool as_restore;
    // Null without a restore command.
    FetchedArchive* archive;
    // Whether that archive has the segment that `history` names for an LSN.
    std::function<bool(const TimelineHistory& history, Lsn)> can_fetch;
  };

  TimelineChoice(Facts facts, const WalListing& listing, Task& task)
      : facts_(std::move(facts)), listing_(listing), task_(task) {}

  // Call it again when the listing has been refreshed.
  TimelineHistory Choose(uint32_t segment_size);

  Histories AllHistories() const;

 private:
  std::set<Timeline, std::greater<>> Candidates();
  void KeepThoseInReach(std::set<Timeline, std::greater<>>& candidates);
  std::optional<FilePart> FindHistory(Timeline timeline) const;
  TimelineHistory GuessHistory(Timeline target, uint32_t segment_size) const;
  bool HasSegments(Timeline timeline, bool in_data_directory) const;
  // Why the timeline is passed over: empty if that is not worth a warning. Nothing if it is not.
  std::optional<std::string> Objection(const TimelineHistory& history, uint32_t segment_size) const;
  void PassOver(Timeline timeline, const std::optional<FilePart>& file, std::string_view why);
  void WarnOnce(std::string message);

  const Facts facts_;
  const WalListing& listing_;
  Task& task_;
  Timeline latest_ = 1;
  std::set<std::string> warned_;
};

}  // namespace walahead
