// Whether a file that could not be fetched is really absent from the archive.
//
// A restore command says "not there" and "could not ask" in the same way, so a failure alone proves
// nothing. It is believed only if
//
//   1. a control, which is a segment that the archive has given, can be fetched before and after;
//   2. the probes, which are later segments at growing distances, cannot; and
//   3. it looks like this archive's way of saying that a file is absent.
//
// While the archive has refused nothing, that takes three rounds. The first can be made before the
// file is wanted:
//
//   probes and control, together  ►  the file, alone  ►  the file and control, together
//
// A quota may let a control through and refuse the next call. So after any refusal the runs are
// made one at a time, each has a control after it, and each run for the file comes after a rest.
//
// This class only decides. It runs nothing and reads no clock.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fetch/outcome.h"

namespace walahead {

class EndProof {
 public:
  enum class Purpose {
    kFile,
    kControl,
    kProbe,
    // A segment that no cluster has. It shows how the archive says that a segment is absent.
    kImpossible,
  };

  struct Check {
    Purpose purpose;
    // Only for a probe.
    std::string name = "";
  };

  enum class Verdict { kOpen, kAbsent, kGap };
  // Why it is still open, if anything is wrong.
  enum class Obstacle { kNone, kControlFails, kOtherManner };

  struct Terms {
    // Those that must fail, and those that a calm archive is asked for.
    std::vector<std::string> probes;
    std::vector<std::string> calm_probes;
    // The archive has lately refused a file that it has.
    bool wary = false;
    bool is_segment = true;
    // How the archive says that a file is absent, where that is known.
    std::optional<FetchOutcome::Manner> absent;
    bool checks_manner = true;
    // How often the file is tried again before a gap is believed.
    unsigned gap_retries = 3;
  };

  struct Moment {
    double now;
    // Runs of every kind, and how many there may be.
    unsigned running;
    unsigned jobs;
    // When the archive last gave a file.
    double delivered_at;
    // Otherwise only the round that needs no run for the file is made.
    bool is_wanted;
  };

  EndProof(std::string name, Terms terms);

  const std::string& name() const { return name_; }

  // A run to start now, whose end must be reported.
  std::optional<Check> Next(const Moment& moment);
  // For a control that has failed, `can_try_another` asks for the next without a rest.
  void Finished(const Check& check, const FetchOutcome& outcome, double now,
                bool can_try_another = false);

  // A run for the file has not given all of it, whether or not Next asked for that run.
  void FileFailed(const FetchOutcome& outcome, bool alone);
  // This segment can be had, so the WAL does not end before it.
  void FoundLater(std::string later);

  Verdict verdict() const;
  Obstacle obstacle() const { return obstacle_; }
  const std::string& later() const { return later_; }
  // The file has failed both before and after a control that worked.
  bool failed_around_control() const { return failed_around_control_; }

 private:
  struct Round {
    enum class Need { kAlways, kLoneFailure, kRecentControl };

    std::deque<Check> checks;
    double rest_seconds = 0;
    bool together = false;
    Need need = Need::kAlways;

    // What has come of it so far.
    bool begun = false;
    std::optional<bool> control_failed;
    bool can_try_another = false;
    bool tried_file = false;
    std::string probe;
    std::optional<FetchOutcome::Manner> probe_manner;
    std::optional<FetchOutcome::Manner> impossible;
  };

  bool IsNeeded(const Round& round, const Moment& moment) const;
  bool IsOtherManner() const;
  // A probe may meet the last moment of a quota, and its control the first of the next. So once
  // the archive has shown a quota, each must fail twice.
  unsigned ProbePasses() const { return relapses_ > 0 ? 2 : 1; }
  void EndRound();
  void PlanWarily(double first_rest_seconds);

  const std::string name_;
  Terms terms_;
  std::deque<Round> plan_;
  unsigned outstanding_ = 0;
  double quiet_since_ = 0;
  // The plan must be made anew when the present round ends.
  bool outdated_ = false;

  std::optional<FetchOutcome::Manner> manner_;
  // How the impossible segment has failed: twice in a row, and the last time.
  std::optional<FetchOutcome::Manner> impossible_;
  std::optional<FetchOutcome::Manner> last_impossible_;
  bool failed_alone_ = false;
  bool was_unfinished_ = false;
  bool control_works_ = false;
  bool control_has_worked_ = false;
  bool failed_around_control_ = false;
  std::string later_;
  // How often each probe has failed just before a control that worked.
  std::map<std::string, unsigned> probe_failures_;

  Obstacle obstacle_ = Obstacle::kNone;
  bool is_other_manner_ = false;
  // Tries in a row that have met the obstacle.
  unsigned failures_ = 0;
  // A control that fails right after one has worked shows a quota, or chance. Each time there is
  // one more round, and the runs are spaced further apart until that helps.
  unsigned relapses_ = 0;
  unsigned spacing_ = 0;
  // Wary rounds in which the file failed between two controls that worked.
  unsigned clean_rounds_ = 0;
};

}  // namespace walahead
