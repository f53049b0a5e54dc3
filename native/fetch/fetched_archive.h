// An archive behind a restore command, as the WAL readers see it. Files go to a private temporary
// folder, which goes when this object does.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/file.h"
#include "base/task.h"
#include "fetch/fetcher.h"

namespace walahead {

// For one thread. Readers that follow each other may share one, and so keep what it has fetched.
class FetchedArchive {
 public:
  struct Answer {
    // Empty if there is no file.
    std::string path;
    // Why not, and whether it may be on its way.
    std::string absence;
    bool fetching = false;
  };

  struct Account {
    uint64_t fetched = 0;
    uint64_t failed = 0;
    // The latest failure, for as long as the command has never given a segment.
    std::optional<std::string> trouble;
  };

  // With `tail` no call waits, and a file that is absent is asked for again, ever more rarely.
  FetchedArchive(const std::string& command, unsigned jobs, bool tail, Task& task);

  // Gives running fetches a moment to finish.
  ~FetchedArchive();

  // The first of `window`; the rest are fetched ahead. `before` names the segment before it, which
  // is kept too. Throws where the server would stop: the command cannot be run, is killed, or
  // leaves an empty file. Also throws if it may have failed for want of room for `size` bytes.
  Answer Segment(const std::string& before, std::span<const std::string> window, uint32_t size);

  // The path of a history file, if the archive has it.
  std::optional<std::string> History(const std::string& name);

  Account account() const { return {fetcher_.fetched(), fetcher_.failed(), trouble_}; }

 private:
  struct Backoff {
    double seconds = 0;
    // Nothing unless a failure is being believed.
    std::optional<double> until;
  };

  Fetcher::Entry Get(const std::string& name, const std::function<void()>& pursue);
  void RequireRoom(const std::string& name, uint32_t size) const;
  void RetryIfDue(const std::string& name);

  const unsigned jobs_;
  const bool tail_;
  Task& task_;
  const TemporaryFolder folder_;
  const File folder_file_;
  Fetcher fetcher_;
  std::string kept_before_;
  // For the latest absent segment and history file.
  std::map<std::string, Backoff> backoffs_;
  // While the archive has nothing new, fetching ahead would only add failures.
  bool exhausted_ = false;
  std::optional<std::string> trouble_;
};

}  // namespace walahead
