// Keeps a standing window of files fetched ahead of their reader, several at once. walahead-restore
// and every command with --restore-command fetch through this.
//
//   wanted    | 17      | 18      | 19      | 1A     | 1B      | 1C     | 1D     | 1E      |
//   state     | fetched | running | fetched | failed | fetched | failed | failed | unasked |
//
// A restore command says "not there" and "something went wrong" in the same way. 1A must be there,
// since 1B is, so it is tried again. 1C may be the end of the archive, so nothing beyond it is
// started. Only a run with no other beside it can settle that, and the reader has to ask for one.
#pragma once

#include <list>
#include <map>
#include <span>
#include <string>

#include "fetch/fetch.h"
#include "fetch/fetch_times.h"

namespace walahead {

// For one thread, which it never makes wait unless asked to.
class Fetcher {
 public:
  struct Options {
    RestoreCommand command;
    // A fetched file lies here under its name. The path must mean nothing to the shell.
    std::string folder;
    // The most segments that are ever fetched at once.
    unsigned max_jobs;
    FetchCheck check = nullptr;
    // No command begins unless this file is there.
    std::string permit = folder;
  };

  enum class State { kUnasked, kRunning, kFetched, kFailed };

  struct Entry {
    State state = State::kUnasked;
    // Of the latest run.
    FetchOutcome result;
    // The most that ran while it did, itself included. Zero once times() has heard of the refusal.
    unsigned company = 0;
    bool failed_alone = false;
    unsigned failures = 0;
    double failed_at = 0;
    bool doubled = false;
  };

  explicit Fetcher(Options options);

  // Starts fetches for `window`, whose first is needed first, until `jobs` are under way. If the
  // first is late, it is started a second time.
  void Pursue(std::span<const std::string> window, unsigned jobs);

  // Starts one now, whatever else is running. `other` stands in for the restore command.
  void Start(const std::string& name, const std::optional<RestoreCommand>& other = std::nullopt);

  // Takes in the results that have come.
  void Collect();

  // Whether no fetch is running. Those that have hung are ended, and count as never asked for.
  bool Settle();

  // Leaves the running fetches to finish, under a thread that ends any that hang.
  void Abandon();

  // Removes a file, or forgets a failure. A running fetch goes on, and its file is thrown away.
  void Forget(const std::string& name);
  void ForgetIf(const std::function<bool(const std::string& name, const Entry&)>& unwanted);

  // Returns when a fetch has ended, `other_fd` can be read, or the time is up.
  void Wait(double seconds, int other_fd = -1) const;

  Entry operator[](const std::string& name) const;
  std::string PathOf(const std::string& name) const { return options_.folder + "/" + name; }

  // Whether it is running, and all fetches of it have been quiet for that long.
  bool Quiet(const std::string& name, double seconds);

  // The fetch that began first. Null if none is running.
  FetchProcess* oldest() { return runs_.empty() ? nullptr : &runs_.front().fetch.process(); }

  size_t running() const { return runs_.size(); }
  size_t ready() const;
  FetchTimes& times() { return times_; }
  const FetchTimes& times() const { return times_; }
  // Counts of the restore command's runs for segments.
  uint64_t fetched() const { return fetched_; }
  uint64_t failed() const { return failed_; }

 private:
  struct Run {
    Run(const std::string& name, FetchProcess process, const Fetcher& fetcher, bool is_counted)
        : fetch(name, std::move(process), fetcher.options_.check, fetcher.wakeup_),
          counts(is_counted),
          company_at_start(fetcher.running() + 1),
          most_company(company_at_start) {}

    Fetch fetch;
    // False for history files and other commands, whose times say nothing about segments.
    bool counts;
    unsigned company_at_start;
    unsigned most_company;
  };

  bool WorthRetrying(const Entry& entry, bool later_fetched) const;
  bool HasRoom(unsigned jobs, const std::string* needed_now);
  void EndHung(const std::string& spared);
  void Record(const Run& run, FetchOutcome result);

  const Options options_;
  const std::shared_ptr<const Descriptor> wakeup_;
  std::map<std::string, Entry> entries_;
  std::list<Run> runs_;
  FetchTimes times_;
  uint64_t fetched_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace walahead
