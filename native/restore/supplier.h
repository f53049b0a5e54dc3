// Answers the server's calls. Supply decides; this is what lies around it: the socket, the clock,
// the server's process and its files.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fetch/fetcher.h"
#include "planner/read_ahead_driver.h"
#include "restore/channel.h"
#include "restore/options.h"
#include "restore/orphans.h"
#include "restore/recovery.h"
#include "restore/spool.h"
#include "server/monitor.h"

namespace walahead::restore {

// Above 125, so the server stops, and does not take the file for absent and promote.
inline constexpr int kStopServer = 200;

// What a call must begin with to be served by the process that was started for `options`.
std::string Greeting(const Options& options, const Recovery& recovery);

class Supplier {
 public:
  // The spool must be locked and prepared. With none, nothing is fetched ahead. `last_used` is when
  // a predecessor last fetched.
  Supplier(const Options& options, Recovery recovery, const Spool* spool,
           std::optional<double> last_used);

  // Returns when `stopped` says so, or a call comes that it was not started for.
  void Serve(const Descriptor& listener, const std::function<bool()>& stopped);
  void ServeOne(Channel channel);

  // Ends its fetches, and keeps any file that the archive may no longer have.
  void Close();

  // Nothing if all that it has supplied has been told already.
  std::optional<std::string> TakeSummary();

 private:
  struct Call {
    Channel channel;
    // The server's %p and %f.
    std::string path;
    std::string name;
    double last_word;
    // The client's run, while that lasts, and what came of its latest.
    std::optional<RunId> run = std::nullopt;
    FetchOutcome outcome = {};

    // The path, if that run has left a segment there.
    std::string file() const { return outcome.delivered() ? path : ""; }
  };

  bool Begin(Channel channel);
  void Turn(int listener_fd);
  void Hear();
  void JudgeRun(const std::string& report);
  void EndCall();
  void WatchServer(double now);
  void MeasureRoom(double now);
  void Decide();
  void Perform(const SupplyAction& action);
  void Keep(const std::string& name, const std::string& path);
  void Stop(const SupplyAction& action);
  bool FollowsLastSegment(const std::string& path);
  void OfferOtherWay();
  void DriveReadAhead(double now, bool has_news);
  SpoolStatus Status() const;
  void Tell(const Message& message);
  void Log(std::string line) { log_.push_back(std::move(line)); }

  // Does work that may take long, while the client hears that we are alive.
  template <typename Work>
  auto Patiently(Work work);

  const Options& options_;
  Recovery recovery_;
  const Spool* const spool_;
  // In place of the spool.
  std::optional<TemporaryFolder> folder_;
  Supply supply_;
  Fetcher fetcher_;
  SegmentSequence sequence_;
  ServerMonitor monitor_;
  std::optional<ReadAheadDriver> read_ahead_;
  std::optional<Orphans> orphans_;
  std::optional<SpoolStatusFile> status_file_;

  std::optional<Call> call_;
  // Lines for the server's log, which only a client can write to.
  std::vector<std::string> log_;
  bool promotion_seen_ = false;
  bool noted_used_up_;
  Supply::Room room_;
  double room_measured_at_ = 0;
  uint64_t summarized_ = 0;
  double look_due_ = 0;
  uint64_t warmed_blocks_ = 0;
  // When pages were last read ahead, by us or by whoever has the turn.
  std::optional<double> warmed_at_;
  bool has_logged_failure_ = false;
};

}  // namespace walahead::restore
