#include "restore/supplier.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "restore/segment_check.h"

namespace walahead::restore {
namespace {

using State = Fetcher::State;

constexpr uint64_t kDefaultSpoolBytes = uint64_t{1} << 30;
constexpr size_t kLeastDefaultSegments = 4;
// Bounds the work of each turn of the loop, whatever --max-spool and the segment size.
constexpr size_t kMaxWindow = 4096;

constexpr double kBusyTickSeconds = 0.02;
constexpr double kIdleTickSeconds = 0.1;
constexpr double kHeartbeatSeconds = 0.5;
constexpr double kAskSeconds = 1;
// A server that has found the end of the archive and then stays away has gone to its stream.
constexpr double kStreamingAfterSeconds = 30;
// The planner counts as busy for this long after its last read.
constexpr double kWarmingSeconds = 5;
// With the rests doubling, these take 15 and 3 seconds.
constexpr unsigned kRetriesIfProven = 4;
constexpr unsigned kRetriesIfDoubtful = 2;
constexpr double kFirstRestSeconds = 1;
constexpr size_t kRememberedSegments = 16;

size_t MaxSegments(const Options& options, uint32_t segment_size) {
  const uint64_t fallback = std::max(kDefaultSpoolBytes, kLeastDefaultSegments * segment_size);
  return std::min(options.max_spool_bytes.value_or(fallback) / segment_size, kMaxWindow);
}

// The server syncs each segment that it is given, which is quick if that has been done already.
FetchCheck CheckAndSync(const ControlFile& cluster) {
  return [cluster](const std::string& name, const std::string& path) -> std::optional<std::string> {
    const SegmentVerdict verdict = CheckSegment(path, *SegmentId::Parse(name), cluster);
    if (verdict.kind != SegmentVerdict::Kind::kWhole) return verdict.fault;
    File::Open(path).Sync();
    return std::nullopt;
  };
}

}  // namespace

std::string Greeting(const Options& options, const Server& server) {
  return Concat(options.Fingerprint(), " ", server.startup.pid, " ", server.startup.started, " ");
}

Supplier::Supplier(const Options& options, const Server& server, const Spool& spool,
                   const Descriptor& listener)
    : options_(options),
      server_(server),
      spool_(spool),
      listener_(listener),
      max_segments_(MaxSegments(options, server.segment_size())),
      redo_(server.pgdata.redo_point().lsn),
      fetcher_({RestoreCommand(options.command), spool.segments(), options.jobs,
                CheckAndSync(server.pgdata.control()), spool.socket_path()}),
      course_(server.pgdata),
      pace_(options.jobs, server.segment_size(), IsStandby(server.pgdata)),
      status_file_(spool.status_path()) {
  if (options.warm) warmer_.emplace(server.pgdata.path());
}

void Supplier::Run(const std::function<bool()>& stopped) {
  // A client that finds us unresponsive removes the socket, and must then be left to run alone.
  while (!stopped() && server_.recovering() && access(spool_.socket_path().c_str(), F_OK) == 0) {
    const uint64_t fetched = fetcher_.fetched();
    fetcher_.Collect();
    if (warmer_ && fetcher_.fetched() != fetched) warmer_->WalArrived();
    if (call_ && call_->channel.Ready()) {
      const std::optional<Message> outcome = call_->channel.Receive(0);
      if (!outcome) return;
      Conclude(*outcome);
    }
    if (!call_ && !Accept()) return;
    if (!call_ || call_->stage == Call::Stage::kAwaitingFetch) Refill();
    if (call_) Serve();
    Publish();
    fetcher_.Wait(fetcher_.running() > 0 ? kBusyTickSeconds : kIdleTickSeconds,
                  call_ ? call_->channel.fd() : listener_.fd());
  }
}

void Supplier::StopTakingCalls() {
  unlink(spool_.socket_path().c_str());
  call_.reset();
  while (Channel::Accept(listener_)) continue;
}

// False for a call from another recovery, or with other settings.
bool Supplier::Accept() {
  std::optional<Channel> channel = Channel::Accept(listener_);
  if (!channel) return true;
  const std::optional<Message> ask = channel->Receive(kAskSeconds);
  const std::string greeting = Greeting(options_, server_);
  if (!ask || !ask->text.starts_with(greeting)) return false;

  const std::string name = ask->text.substr(greeting.size());
  call_ = Call{std::move(*channel), name, SegmentId::Parse(name), MonotonicSeconds()};
  if (given_at_) pace_.Replayed(call_->began - *std::exchange(given_at_, std::nullopt));
  if (call_->segment) {
    Aim();
  } else {
    histories_stale_ = true;
    GiveUpOnFetch("only segments are fetched ahead");
  }
  return true;
}

void Supplier::Aim() {
  // A standby may also have been sent a history over its stream.
  if (std::exchange(histories_stale_, false) || *call_->segment != course_.next())
    course_.ReadHistories();
  const auto redo = std::exchange(starting_, false)
                        ? RedoSegmentBefore(server_.pgdata, *call_->segment)
                        : std::nullopt;
  detour_ = redo.has_value();
  course_.MoveTo(redo.value_or(*call_->segment));
  if (warmer_ && !pace_.resting())
    warmer_->SetAim(Warmer::Aim{std::max(course_.position(), redo_), course_.target()});
  call_->repeated = given_.contains(call_->name);
}

size_t Supplier::WindowSize(unsigned jobs, size_t held) {
  const size_t room = std::min(max_segments_, spool_.Room(held, server_.segment_size()));
  if (room == 0 && !std::exchange(told_of_no_room_, true)) {
    Log(max_segments_ == 0
            ? "--max-spool is less than one segment, so nothing is fetched ahead. Raise it."
            : "the spool's disk is nearly full, so nothing is fetched ahead for now. Free some "
              "space, or name another disk with --spool.");
  }
  // Needed pages merge into fewer reads the more WAL the planner can see.
  const std::optional<double> last_read = warmer_ ? warmer_->account().last_read : std::nullopt;
  const bool warming = last_read && MonotonicSeconds() - *last_read < kWarmingSeconds;
  return warming ? room
                 : std::min<size_t>(
                       room, std::max<size_t>(2 * jobs + 1, fetcher_.ready() + fetcher_.running()));
}

void Supplier::Refill() {
  if (starting_) return;
  const double now = MonotonicSeconds();
  report_.jobs = pace_.resting() ? 0 : pace_.Jobs(fetcher_, now);
  const bool streaming = pace_.resting() && !call_ && now - idle_since_ > kStreamingAfterSeconds;
  std::vector<std::string> window =
      course_.Names(streaming ? 0 : WindowSize(report_.jobs, fetcher_.ready()));
  if (call_ && detour_ && !window.empty()) window.insert(window.begin(), call_->name);
  report_.window = pace_.resting() ? 0 : window.size();

  // What is arriving has taken free space already, and must not be thrown away on that account.
  const size_t held = fetcher_.ready() + fetcher_.running();
  const std::vector<std::string> kept =
      course_.Names(window.empty() ? 0 : WindowSize(report_.jobs, held));
  std::set<std::string> wanted(kept.begin(), kept.end());
  wanted.insert(window.begin(), window.end());
  fetcher_.ForgetIf(
      [&](const std::string& name, const Fetcher::Entry&) { return !wanted.contains(name); });
  try {
    if (call_) CopyGiven(window);
    // Between calls, the file that the server was just given may not have its name yet.
    const auto given = std::ranges::find_if(
        window, [&](const std::string& name) { return given_.contains(name); });
    if (!pace_.resting()) fetcher_.Pursue({window.begin(), given}, report_.jobs);
  } catch (const std::exception& error) {
    if (!std::exchange(told_of_start_failure_, true))
      Log(Concat("could not fetch ahead: ", error.what()));
  }
}

// The server asks twice for its first and last segments. A whole one cannot have changed, so its
// own file will do; but only once, lest it be asking because that file is no good to it.
void Supplier::CopyGiven(const std::vector<std::string>& window) {
  for (const std::string& name : window) {
    if (given_.erase(name) > 0)
      fetcher_.Start(name, RestoreCommand(Concat("cp ", server_.pgdata.wal_path(), "/%f %p")));
  }
}

void Supplier::Serve() {
  if (call_->stage == Call::Stage::kAwaitingFetch) AwaitFetch();
  std::optional<Message> answer;
  if (call_->stage == Call::Stage::kAwaitingFetch || call_->stage == Call::Stage::kAwaitingQuiet) {
    // A fetch that had been given up on may still come through.
    if (fetcher_[call_->name].state == State::kFetched) {
      Explain(call_->waited ? "fetched while the server waited" : "was ready in the spool");
      call_->stage = Call::Stage::kTaking;
      answer = {Message::kTake, fetcher_.PathOf(call_->name)};
    } else if (call_->stage == Call::Stage::kAwaitingQuiet && fetcher_.Settle() &&
               MonotonicSeconds() >= call_->run_not_before) {
      const uint64_t ended = fetcher_.fetched() + fetcher_.failed();
      call_->stage = Call::Stage::kRunningAlone;
      call_->after_others = std::exchange(ended_at_last_run_, ended) != ended;
      answer = {call_->after_others ? Message::kRunAfterOthers : Message::kRun};
    } else {
      call_->waited = true;
      if (MonotonicSeconds() - call_->last_word > kHeartbeatSeconds) answer = {Message::kWait};
    }
  }
  if (!answer) return;
  for (const std::string& line : std::exchange(log_, {}))
    call_->channel.Send({Message::kLog, line});
  call_->channel.Send(*answer);
  call_->last_word = MonotonicSeconds();
}

void Supplier::AwaitFetch() {
  const Fetcher::Entry entry = fetcher_[call_->name];
  if (entry.state == State::kFailed) {
    GiveUpOnFetch("fetching it ahead " + entry.result.failure);
  } else if (entry.state == State::kUnasked && (fetcher_.running() == 0 || report_.window == 0)) {
    GiveUpOnFetch(pace_.resting() ? "the server is at the end of the archive"
                                  : "it could not be fetched ahead");
  } else if (fetcher_.Quiet(call_->name, fetcher_.times().hung_seconds())) {
    GiveUpOnFetch("fetching it ahead has hung");
  }
}

void Supplier::GiveUpOnFetch(const std::string& why) {
  Explain("running the command by itself, since " + why);
  call_->stage = Call::Stage::kAwaitingQuiet;
}

// Our fetches may have used up something that outlasts them, such as a quota, and a restore would
// take the resulting failure for the end of its WAL. A standby asks again by itself.
unsigned Supplier::RetriesFor(int status) const {
  const bool means_absent = WIFEXITED(status) && WEXITSTATUS(status) <= kHighestOrdinaryStatus;
  if (!call_->segment || !call_->after_others || !means_absent || IsStandby(server_.pgdata))
    return 0;
  const bool later_fetched = fetcher_.ready() > 0;
  if (later_fetched) return kRetriesIfProven;
  return fetcher_.times().has_refused() || absent_status_.value_or(status) != status
             ? kRetriesIfDoubtful
             : 0;
}

bool Supplier::RetryAfterRest(int status) {
  if (!call_->retries_left) call_->retries_left = RetriesFor(status);
  if (*call_->retries_left == 0) return false;
  --*call_->retries_left;
  call_->rest_seconds = std::max(2 * call_->rest_seconds, kFirstRestSeconds);
  call_->run_not_before = MonotonicSeconds() + call_->rest_seconds;
  call_->stage = Call::Stage::kAwaitingQuiet;
  Log(Concat(call_->name,
             " could not be fetched, but the archive may not end there. Trying again in ",
             static_cast<int>(call_->rest_seconds), " s."));
  // The quota may be the disk's.
  fetcher_.ForgetIf([](const std::string&, const Fetcher::Entry&) { return true; });
  return true;
}

void Supplier::Conclude(const Message& said) {
  const Message::Kind outcome = said.kind;
  const double now = MonotonicSeconds();
  const bool took = call_->stage == Call::Stage::kTaking;
  const Fetcher::Entry entry = fetcher_[call_->name];
  fetcher_.Forget(call_->name);
  if (took && outcome == Message::kFailed)
    return GiveUpOnFetch("the fetched file could not be moved");

  if (!took) {
    ++report_.own_runs;
    fetcher_.times().Ended(now - call_->last_word);
  }
  if (outcome == Message::kFailed) {
    const int status = ParseInteger<int>(said.text).value_or(0);
    if (starting_) absent_status_ = status;
    if (RetryAfterRest(status)) return;
  }
  if (call_->segment && outcome != Message::kFailed) {
    // What failed beside other fetches has worked alone, so no failure so far means anything.
    // For a standby, though, the segment may simply have been archived meanwhile.
    const bool was_there =
        !IsStandby(server_.pgdata) ||
        (!pace_.resting() && now - entry.failed_at < fetcher_.times().late_seconds());
    if (entry.state == State::kFailed && was_there) fetcher_.times().Refused(entry.company);
    if (!took)
      fetcher_.ForgetIf([](const std::string&, const Fetcher::Entry& each) {
        return each.state == State::kFailed;
      });
    Given(outcome == Message::kGot, took, now);
  } else if (call_->segment) {
    pace_.ServerFoundNone();
    if (warmer_) warmer_->SetAim(std::nullopt);
  }
  // Recovery ends, or a standby has caught up, with a file that is not there.
  if (outcome == Message::kFailed) {
    if (const auto summary = TakeSummary()) call_->channel.Send({Message::kLog, *summary});
  }
  if (!took) call_->channel.Send({Message::kDone});
  call_.reset();
  idle_since_ = now;
}

void Supplier::Given(bool whole, bool from_spool, double now) {
  if (whole && !call_->repeated) given_.insert(call_->name);
  if (given_.size() > kRememberedSegments) given_.erase(given_.begin());
  if (!std::exchange(detour_, false)) course_.Advance();
  if (call_->repeated) return;
  given_at_ = now;
  pace_.ServerFound(call_->segment->Start(server_.segment_size()));
  if (!from_spool) return;
  pace_.Delivered();
  ++report_.served;
  if (!call_->waited) return;
  ++report_.waits;
  report_.wait_seconds += now - call_->began;
}

void Supplier::Publish() {
  report_.ready = fetcher_.ready();
  report_.running = fetcher_.running();
  report_.spool_bytes = report_.ready * server_.segment_size();
  report_.fetches = fetcher_.fetched();
  report_.failed_fetches = fetcher_.failed();
  report_.fetch_seconds = fetcher_.times().typical();
  if (warmer_) {
    const Warmer::Account account = warmer_->account();
    report_.warmed_blocks = account.blocks;
    if (account.failure && !std::exchange(told_of_warmer_, true)) {
      Log("reading data pages ahead failed, which does not affect recovery: " + *account.failure);
    }
  }
  status_file_.Publish(report_, MonotonicSeconds());
}

std::optional<std::string> Supplier::TakeSummary() {
  if (std::exchange(summarized_, report_.served) == report_.served) return std::nullopt;
  return report_.Summary();
}

}  // namespace walahead::restore
