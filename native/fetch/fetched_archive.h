// An archive behind a restore command, as the WAL readers see it. Files go to a private temporary
// folder, which goes when this object does.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "fetch/fetcher.h"
#include "walahead/base/file.h"
#include "walahead/base/task.h"

namespace walahead {

// For one thread. Readers that follow each other may share one, and so keep what it has fetched.
//
// Any call throws where a server would stop: the command cannot be run, is killed, or leaves an
// empty file. It also throws if the command uses up its file, or has failed for want of room.
class FetchedArchive {
 public:
  struct Answer {
    // Empty if there is no file.
    std::string path;
    // Why not, and whether it may be on its way.
    std::string absence;
    bool fetching = false;
    // From ProveAbsent: a later segment that the archive has.
    std::string later;
  };

  struct Account {
    uint64_t fetched = 0;
    uint64_t failed = 0;
    // The latest failure, for as long as the command has never given a segment.
    std::optional<std::string> trouble;
  };

  // With `tail` no call waits, and a file that is absent is asked for again, ever more rarely.
  FetchedArchive(RestoreCommand command, unsigned jobs, bool tail, Task& task);

  // Gives running fetches a moment to finish.
  ~FetchedArchive();

  // Before the calls below. `guesses` are segments that the archive should have.
  void Expect(uint32_t segment_size, std::vector<std::string> guesses);

  // `before` names the segment before it, which is kept too. An absence here proves nothing.
  Answer Segment(const std::string& before, Supply::Request request);

  // For a segment at which the WAL seems to end; it may come after all. Throws if the archive does
  // not show within half a minute whether it has it.
  Answer ProveAbsent(Supply::Request request);

  // The path of a history file, if the archive has it.
  std::optional<std::string> History(const std::string& name);

  Account account() const;

 private:
  struct Known {
    Answer answer;
    // With `tail`, an absence is believed for a while.
    double backoff_seconds = 0;
    double believed_until = 0;
  };

  struct Question {
    std::string name;
    Supply::Stakes stakes;
    // Its latest run, and when that or any other last began.
    double started_at;
    RunId run = 0;
  };

  Answer Get(Supply::Request request, Supply::Stakes stakes);
  void Work();
  void Perform(const SupplyAction& action, double now);
  void Conclude(const SupplyAction& action, double now);
  void Preserve(const std::string& name);
  void RequireRoom(const std::string& name, uint32_t size) const;

  const unsigned jobs_;
  const bool tail_;
  Task& task_;
  const TemporaryFolder folder_;
  const File folder_file_;
  Fetcher fetcher_;
  uint32_t segment_size_ = 0;
  std::vector<std::string> guesses_;
  std::optional<Supply> supply_;
  std::optional<Question> question_;
  std::map<std::string, Known> known_;
  // History files that failed before the archive had given anything.
  std::set<std::string> doubted_;
  std::optional<std::string> trouble_;
  // Where the files are that the command may have taken from the archive.
  std::string preserved_in_;
  std::optional<Error> used_up_;
};

}  // namespace walahead
