// What a restore command can be trusted with, as far as its behaviour has shown.
//
// Nothing is fetched ahead until one segment has been fetched twice, since a command may use up its
// file. That second fetch, like every later one of a segment that has been given, is a control.
//
// This class only decides. It runs nothing and reads no clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fetch/outcome.h"

namespace walahead {

// What a run gets as %p.
enum class RunPlace {
  // A folder of its own.
  kPrivate,
  // A name of ours in the caller's folder, for a command that works only there. One at a time.
  kBeside,
  // The caller's own path. The caller makes this run, as it would without us.
  kCaller,
};

class CommandTrial {
 public:
  struct Control {
    std::string name;
    RunPlace place;
  };

  // `was_used_up` is what an earlier start of this recovery found.
  CommandTrial(bool has_beside, bool was_used_up)
      : has_beside_(has_beside), was_used_up_(was_used_up) {}

  // Until the archive has given a segment, these stand in as controls.
  void Guess(std::vector<std::string> guesses) { guesses_ = std::move(guesses); }

  // Call it for each segment that comes. A command may copy some files and move others, so the
  // trial holds only for those that come as its own did.
  bool Covers(FetchOutcome::Origin origin);

  // The archive has given this segment, to the caller or as a control. It is the next control.
  void Delivered(const std::string& name, RunPlace place);
  // Any run has given a segment there.
  void Worked(RunPlace place);

  // Nothing if there is only `wanted` to try. A failure moves on to the next choice.
  std::optional<Control> ChooseControl(const std::string& wanted) const;
  // Returns whether there is a choice that has not been tried since the last rest.
  bool ControlFailed(const std::string& wanted);

  // A control has failed, and the very next run has given a new segment.
  void NewSegmentAfterFailedControl() { ++signs_of_using_up_; }
  // A fetch ahead has failed, and the caller's first run for that segment has worked.
  void Missed() { ++misses_; }
  // A fetch has left other segments beside its own.
  void FoundOwnPrefetching() { prefetches_itself_ = true; }

  // A run that gave a segment has written that many segments' worth to disk; or a process that a
  // run left behind has written one.
  void Wrote(double segments);
  void FoundOwnQueue() { has_own_queue_ = true; }

  // Such a tool expects to be asked for one segment after another, as the server does. Asked for
  // many at once, its runs fight over its queue.
  bool has_own_queue() const { return has_own_queue_; }
  bool may_have_own_queue() const;

  bool has_delivered() const { return !latest_.empty(); }
  bool private_has_worked() const { return private_has_worked_; }
  bool repeatable() const { return repeatable_; }
  // Since the archive last gave a segment: one control has failed; each choice of control has.
  bool control_fails() const { return failures_ > 0; }
  bool all_controls_fail() const { return failures_ >= Choices("").size(); }
  bool may_use_up() const { return !repeatable_ && (signs_of_using_up_ > 0 || was_used_up_); }
  bool uses_up() const;
  // Why nothing can ever be fetched ahead, if that is so.
  std::optional<std::string> WhyPassThrough() const;
  // Where runs that are not the caller's have last worked.
  RunPlace place() const { return has_beside_ && prefetches_itself_ ? RunPlace::kBeside : place_; }

 private:
  std::vector<Control> Choices(const std::string& wanted) const;

  std::vector<std::string> guesses_;
  const bool has_beside_;
  const bool was_used_up_;
  std::string latest_;
  RunPlace place_ = RunPlace::kPrivate;
  bool repeatable_ = false;
  bool private_has_worked_ = false;
  bool prefetches_itself_ = false;
  FetchOutcome::Origin tried_origin_ = FetchOutcome::Origin::kWritten;
  bool has_other_way_ = false;
  bool has_own_queue_ = false;
  // In segments, by the first few runs.
  std::vector<double> written_;
  // Of controls: since the archive last gave any segment, and since it gave one to a run of ours.
  unsigned failures_ = 0;
  unsigned turn_ = 0;
  unsigned signs_of_using_up_ = 0;
  // Since a private run last worked.
  unsigned misses_ = 0;
};

}  // namespace walahead
