// The background process: keeps segments fetched ahead of the server, and answers its calls.
//
// It can only ever say "here is the file" or "run the command yourself". A failure reaches the
// server from the client's own run alone, so nothing that goes wrong here can end a recovery early.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fetch/fetcher.h"
#include "restore/channel.h"
#include "restore/course.h"
#include "restore/options.h"
#include "restore/pace.h"
#include "restore/report.h"
#include "restore/server.h"
#include "restore/spool.h"
#include "restore/warmer.h"

namespace walahead::restore {

// What a call must begin with to be served by the process that was started for `options`.
std::string Greeting(const Options& options, const Server& server);

class Supplier {
 public:
  // The spool must be locked and prepared.
  Supplier(const Options& options, const Server& server, const Spool& spool,
           const Descriptor& listener);

  // Returns when recovery is over, `stopped` says so, or a call comes that it was not started for.
  // Fetches may still be running then.
  void Run(const std::function<bool()>& stopped);

  // Sends every waiting client off to run the command itself.
  void StopTakingCalls();

  // Nothing if all that it has supplied has been told already.
  std::optional<std::string> TakeSummary();

 private:
  struct Call {
    enum class Stage { kAwaitingFetch, kAwaitingQuiet, kTaking, kRunningAlone };

    Channel channel;
    std::string name;
    // Nothing for a history file.
    std::optional<SegmentId> segment;
    double began;
    Stage stage = Stage::kAwaitingFetch;
    // The server has had this segment before, and the file is a copy of that one.
    bool repeated = false;
    bool waited = false;
    double last_word = began;
    // Further own runs that a doubtful failure earns, and the rest that the archive gets before
    // each.
    std::optional<unsigned> retries_left = std::nullopt;
    double rest_seconds = 0;
    double run_not_before = 0;
    bool after_others = false;
  };

  bool Accept();
  void Aim();
  void Serve();
  void AwaitFetch();
  void GiveUpOnFetch(const std::string& why);
  void Conclude(const Message& said);
  unsigned RetriesFor(int status) const;
  bool RetryAfterRest(int status);
  void Given(bool whole, bool from_spool, double now);
  void Refill();
  void CopyGiven(const std::vector<std::string>& window);
  size_t WindowSize(unsigned jobs, size_t held);
  void Publish();
  void Log(std::string line) { log_.push_back(std::move(line)); }
  void Explain(const std::string& what) {
    if (options_.verbose) Log(call_->name + ": " + what);
  }

  const Options& options_;
  const Server& server_;
  const Spool& spool_;
  const Descriptor& listener_;
  const size_t max_segments_;
  const Lsn redo_;
  Fetcher fetcher_;
  Course course_;
  Pace pace_;
  std::optional<Warmer> warmer_;
  StatusFile status_file_;
  Report report_;

  std::optional<Call> call_;
  // Lines for the server's log, which only a client can write to.
  std::vector<std::string> log_;
  // No segment has been asked for yet.
  bool starting_ = true;
  // The server is reading its checkpoint record, and will then go back to where the course is.
  bool detour_ = false;
  bool histories_stale_ = true;
  // The latest whole segments that the server was given.
  std::set<std::string> given_;
  std::optional<double> given_at_;
  double idle_since_ = 0;
  // Fetches that had ended when the client last made a run. Nothing before its first.
  std::optional<uint64_t> ended_at_last_run_;
  // How the command ended for a file that was absent before any fetch could have disturbed it.
  std::optional<int> absent_status_;
  uint64_t summarized_ = 0;
  bool told_of_no_room_ = false;
  bool told_of_start_failure_ = false;
  bool told_of_warmer_ = false;
};

}  // namespace walahead::restore
