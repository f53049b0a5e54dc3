// The processes and files behind a Supply: it does what that decides, and tells it what came of it.
// walahead-restore and every command with --restore-command fetch through this.
#pragma once

#include <map>
#include <string>

#include "fetch/fetch.h"
#include "fetch/supply.h"

namespace walahead {

// For one thread, which it never makes wait unless asked to.
class Fetcher {
 public:
  struct Options {
    RestoreCommand command;
    // A file that is held lies here under its name. The path must mean nothing to the shell.
    std::string folder;
    // The %p of RunPlace::kBeside, and a folder on its disk. The other disk may be full.
    std::string beside = "";
    std::string beside_folder = "";
    FetchCheck check = nullptr;
    // No command begins unless this file is there.
    std::string permit = folder;
  };

  explicit Fetcher(Options options);

  // For kStart, kEnd, kHold and kDrop. The caller's run is made as a private one.
  void Perform(const SupplyAction& action);

  // Tells `supply` of the runs that have finished or progressed. Their files last until the next
  // call, so that it can have them held.
  void Report(Supply& supply, double now);

  // Returns when a run has finished, `other_fd` can be read, or the time is up.
  void Wait(double seconds, int other_fd = -1) const;

  bool idle() const { return running_.empty() && unstarted_.empty(); }
  std::vector<ProcessId> processes() const;
  std::string PathOf(const std::string& name) const { return options_.folder + "/" + name; }
  std::string FileOf(RunId finished) const { return finished_.at(finished).path(); }
  // Of the caller's latest run.
  const FetchOutcome& callers_outcome() const { return callers_outcome_; }

 private:
  void Start(const SupplyAction& action);
  void Hold(const SupplyAction& action) const;
  void LookAround(Supply& supply, double now);

  const Options options_;
  const std::shared_ptr<const Descriptor> wakeup_;
  std::map<RunId, Fetch> running_;
  std::map<RunId, Fetch> finished_;
  // Why each could not be started.
  std::map<RunId, FetchOutcome> unstarted_;
  RunId callers_run_ = 0;
  FetchOutcome callers_outcome_;
  double looked_at_ = 0;
  double measured_at_ = 0;
};

}  // namespace walahead
