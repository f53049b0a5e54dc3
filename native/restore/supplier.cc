#include "restore/supplier.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <iomanip>
#include <sstream>

#include "base/clock.h"
#include "base/free_memory.h"
#include "base/own_file.h"
#include "restore/segment_check.h"
#include "walahead/base/cores.h"

namespace walahead::restore {
namespace {

constexpr uint64_t kDefaultSpoolBytes = uint64_t{1} << 30;
constexpr size_t kLeastDefaultSegments = 4;
// Bounds the work of each turn of the loop, whatever --max-spool and the segment size.
constexpr size_t kMaxWindow = 4096;

// While anything is in the spool, a pause must not be missed.
constexpr double kBusyTickSeconds = 0.02;
constexpr double kIdleTickSeconds = 0.1;
constexpr std::chrono::duration<double> kHeartbeat(0.5);
constexpr double kAskSeconds = 1;
constexpr double kRoomSeconds = 0.2;
// The planner counts as busy for this long after its last read.
constexpr double kWarmingSeconds = 5;
constexpr double kLookSeconds = 0.1;

size_t MaxSegments(const Options& options, uint32_t segment_size) {
  const uint64_t fallback = std::max(kDefaultSpoolBytes, kLeastDefaultSegments * segment_size);
  return std::min(options.max_spool_bytes.value_or(fallback) / segment_size, kMaxWindow);
}

// The server syncs each segment that it is given, which is quick if that has been done already.
FetchCheck CheckAndSync(const Recovery& recovery) {
  return [cluster = recovery.pgdata.control(), target = recovery.target()](
             const std::string& name, const std::string& path, FetchOutcome& outcome) {
    CheckSegment(path, SegmentId::Parse(name).value(), cluster, target, outcome);
    if (outcome.kind == FetchOutcome::Kind::kWhole) OwnFile(path).Sync();
  };
}

// If there is no room even for this, controls fail, and the server waits.
std::string MakeOwnFolder(const DataDirectory& pgdata, std::optional<TemporaryFolder>& folder) {
  try {
    folder.emplace(pgdata.wal_path(), "walahead-");
  } catch (const Error&) {
    return pgdata.wal_path() + "/walahead";
  }
  return pgdata.wal_path() / std::filesystem::path(folder->path()).filename();
}

Fetcher::Options FetcherFor(const Options& options, const Recovery& recovery, const Spool* spool,
                            std::optional<TemporaryFolder>& own_folder) {
  const std::string folder =
      spool != nullptr ? spool->segments() : MakeOwnFolder(recovery.pgdata, own_folder);
  return {RestoreCommand(options.command),
          folder,
          Spool::BesidePath(recovery.pgdata),
          spool != nullptr ? spool->folder() : folder,
          CheckAndSync(recovery),
          spool != nullptr ? spool->address_path() : folder};
}

}  // namespace

std::string Greeting(const Options& options, const Recovery& recovery) {
  const ProcessId& startup = recovery.startup.id();
  return Concat(options.Fingerprint(), " ", startup.pid, " ", startup.started, " ");
}

Supplier::Supplier(const Options& options, Recovery recovery, const Spool* spool,
                   std::optional<double> last_used)
    : options_(options),
      recovery_(std::move(recovery)),
      spool_(spool),
      supply_(
          {.role = recovery_.settings.is_standby ? Supply::Role::kStandby : Supply::Role::kRestore,
           .max_jobs = spool != nullptr && options.fetches_ahead ? options.jobs : 0,
           .cores = AvailableCores(),
           .segment_size = recovery_.segment_size(),
           .max_wait_seconds = options.max_wait_seconds,
           .has_target = recovery_.settings.target.has_value(),
           .doubts_command = !options.other_way.empty(),
           .was_used_up = Spool::WasUsedUp(recovery_.pgdata, options.command),
           .disturbed_at = last_used}),
      fetcher_(FetcherFor(options, recovery_, spool, folder_)),
      sequence_(recovery_.pgdata, recovery_.settings.timeline),
      // A restore command that logged in would surprise, and could hold up a shutdown.
      monitor_({.pgdata = recovery_.pgdata.path(),
                .uses_sql = false,
                .sample_seconds = MonitorOptions::kSparseSampleSeconds}),
      noted_used_up_(supply_.trial().may_use_up()) {
  if (spool == nullptr) return;
  orphans_.emplace();
  status_file_.emplace(spool->status_path());
  if (options.warm && options.fetches_ahead) read_ahead_.emplace(DriverOptions{Reader::kRestore});
}

template <typename Work>
auto Supplier::Patiently(Work work) {
  auto result = std::async(std::launch::async, std::move(work));
  while (result.wait_for(kHeartbeat) != std::future_status::ready) Tell({Message::kWait});
  return result.get();
}

void Supplier::Serve(const Descriptor& listener, const std::function<bool()>& stopped) {
  while (!stopped()) {
    if (std::optional<Channel> channel = call_ ? std::nullopt : Channel::Accept(listener);
        channel && !Begin(std::move(*channel))) {
      break;
    }
    Turn(listener.fd());
  }
  EndCall();
}

void Supplier::ServeOne(Channel channel) {
  try {
    for (Begin(std::move(channel)); call_;) Turn(-1);
  } catch (const std::exception&) {
    call_.reset();
    throw;
  }
  Close();
}

void Supplier::Close() {
  supply_.Close();
  Decide();
  EndProcesses(fetcher_.processes(), kGraceSeconds);
  // What they have left is still being checked.
  if (!supply_.trial().repeatable()) {
    for (const double until = MonotonicSeconds() + 1;
         !fetcher_.idle() && MonotonicSeconds() < until; Decide()) {
      fetcher_.Wait(kBusyTickSeconds);
      fetcher_.Report(supply_, MonotonicSeconds());
    }
  }
}

// False for a call from another recovery, or with other settings.
bool Supplier::Begin(Channel channel) {
  const std::optional<Message> ask = channel.Receive(kAskSeconds);
  if (!ask) return true;
  const std::string greeting = Greeting(options_, recovery_);
  if (!ask->text.starts_with(greeting)) return false;
  const double now = MonotonicSeconds();
  const size_t line = ask->text.find('\n');
  call_ = Call{std::move(channel), ask->text.substr(greeting.size(), line - greeting.size()),
               ask->text.substr(line + 1), now};
  WatchServer(now);
  look_due_ = now;

  Supply::Request request{.name = call_->name, .has_own_copy = recovery_.Has(call_->name)};
  const bool is_first = !sequence_.asked();
  sequence_.Follow(call_->name);
  if (const auto segment = SegmentId::Parse(call_->name)) {
    request.ahead = [this](size_t distance) { return sequence_.NameAt(distance); };
    request.reach = recovery_.Reach(*segment, is_first);
  }
  if (!supply_.trial().has_delivered()) request.guesses = recovery_.Guesses(call_->name);
  supply_.Ask(std::move(request), now);
  return true;
}

void Supplier::Turn(int listener_fd) {
  const uint64_t fetches = supply_.account().fetches;
  fetcher_.Report(supply_, MonotonicSeconds());
  const bool has_fetched = supply_.account().fetches != fetches;
  if (has_fetched && orphans_ && orphans_->Written() >= recovery_.segment_size())
    supply_.FoundOwnQueue();
  if (call_ && call_->channel.Ready()) Hear();
  const double now = MonotonicSeconds();
  WatchServer(now);
  MeasureRoom(now);
  Decide();
  if (call_ && !call_->run && now - call_->last_word > kHeartbeat.count()) Tell({Message::kWait});
  const Supply::Account account = supply_.account();
  if (read_ahead_) DriveReadAhead(now, has_fetched);
  if (status_file_) status_file_->Publish(Status(), now);
  if (call_ || listener_fd >= 0) {
    fetcher_.Wait(account.running + account.ready > 0 ? kBusyTickSeconds : kIdleTickSeconds,
                  call_ ? call_->channel.fd() : listener_fd);
  }
}

void Supplier::Hear() {
  const std::optional<Message> message = call_->channel.Receive(0);
  if (!message) return EndCall();
  if (message->kind == Message::kRan) return JudgeRun(message->text);
  supply_.Taken(message->kind == Message::kTaken, MonotonicSeconds());
  if (message->kind == Message::kTaken) call_.reset();
}

void Supplier::JudgeRun(const std::string& report) {
  FetchOutcome outcome;
  std::istringstream(report) >> outcome.status >> outcome.seconds >> outcome.cpu_seconds >>
      outcome.memory_bytes >> outcome.written_bytes;
  JudgeExit(outcome, call_->path);
  if (const auto segment = SegmentId::Parse(call_->name); segment && outcome.delivered()) {
    Patiently([&] {
      CheckSegment(call_->path, *segment, recovery_.pgdata.control(), recovery_.target(), outcome);
    });
    // A standby finds that out by itself, and asks for both again.
    if (outcome.delivered() && !recovery_.settings.is_standby && !FollowsLastSegment(call_->path)) {
      outcome.kind = FetchOutcome::Kind::kDamaged;
      outcome.failure =
          Concat("gave a file that does not complete the last record of ",
                 sequence_.before()->Name(), ", so one of the two is damaged or was unfinished");
    }
  }
  call_->outcome = outcome;
  supply_.Finished(*std::exchange(call_->run, std::nullopt), outcome, MonotonicSeconds());
}

// The server would take a broken record between two segments for the end of the WAL.
bool Supplier::FollowsLastSegment(const std::string& path) {
  const std::optional<SegmentId>& before = sequence_.before();
  if (!before || !BeginsWithinRecord(path) || !recovery_.Has(before->Name())) return true;
  const std::vector<std::string> paths{recovery_.PathOf(before->Name()), path};
  return Patiently([&] { return CheckJoint(*before, paths, recovery_.pgdata); }) !=
         Supply::Joint::kBroken;
}

void Supplier::EndCall() {
  supply_.HangUp();
  if (call_ && call_->run) {
    // The server was stopped just as its file came, and will remove that when it starts again.
    const auto segment = SegmentId::Parse(call_->name);
    if (segment && !supply_.trial().repeatable() && Exists(call_->path) &&
        !FaultInHeader(call_->path, *segment, recovery_.pgdata.control())) {
      Keep(call_->name, call_->path);
    }
    supply_.Finished(*call_->run, {}, MonotonicSeconds());
  }
  call_.reset();
}

void Supplier::WatchServer(double now) {
  // In a restore, the request only spares the server its last checkpoint.
  const bool promotes =
      recovery_.settings.is_standby && PromotionIsRequested(recovery_.pgdata.path());
  const bool was_just_asked = promotes && !promotion_seen_;
  promotion_seen_ = promotes;
  if (was_just_asked || (!call_ && recovery_.startup.StandsStill(now))) supply_.StoodStill();
}

void Supplier::MeasureRoom(double now) {
  if (spool_ == nullptr || now - room_measured_at_ < kRoomSeconds) return;
  const size_t most = MaxSegments(options_, recovery_.segment_size());
  const size_t segments =
      std::min(most, spool_->Room(supply_.account().ready, recovery_.segment_size()));
  if (segments < 2 && (room_.segments >= 2 || room_measured_at_ == 0)) {
    Log(most < 2 ? "--max-spool is less than two segments, so nothing is fetched ahead. Raise it."
                 : "the spool's disk is nearly full, so nothing is fetched ahead for now. Free "
                   "some space, or name another disk with --spool.");
  }
  // Needed pages merge into fewer reads the more WAL the planner can see.
  room_ = {segments, warmed_at_ && now - *warmed_at_ < kWarmingSeconds, FreeMemory() / 4};
  room_measured_at_ = now;
  supply_.SetRoom(room_);
}

void Supplier::Decide() {
  for (std::vector<SupplyAction> actions; !(actions = supply_.Step(MonotonicSeconds())).empty();) {
    for (const SupplyAction& action : actions) Perform(action);
  }
  const bool may_use_up = supply_.trial().may_use_up();
  if (spool_ != nullptr && std::exchange(noted_used_up_, may_use_up) != may_use_up)
    spool_->NoteUsedUp(options_.command, may_use_up);
}

void Supplier::Perform(const SupplyAction& action) {
  using Kind = SupplyAction::Kind;
  const std::string spooled = fetcher_.PathOf(action.name);
  switch (action.kind) {
    case Kind::kStart:
      if (action.place != RunPlace::kCaller) return fetcher_.Perform(action);
      if (options_.verbose) Log(action.name + ": running the command for the server");
      call_->run = action.run;
      return Tell({Message::kRun});
    case Kind::kHold:
      // Should we be killed, the next start must find it.
      if (!supply_.trial().repeatable() &&
          IsNeeded(recovery_.pgdata, *SegmentId::Parse(action.name)))
        Keep(action.name, fetcher_.FileOf(action.run));
      [[fallthrough]];
    case Kind::kEnd:
    case Kind::kDrop:
      return fetcher_.Perform(action);
    case Kind::kPreserve:
      if (action.place == RunPlace::kCaller) return Keep(action.name, call_->path);
      return Keep(action.name, action.run != 0 ? fetcher_.FileOf(action.run) : spooled);
    case Kind::kLog:
      return Log(action.text);
    case Kind::kJoin: {
      std::vector<std::string> paths{spooled};
      for (const std::string& name : action.following) paths.push_back(fetcher_.PathOf(name));
      return supply_.Joined(
          Patiently([&] { return CheckJoint(*sequence_.asked(), paths, recovery_.pgdata); }));
    }
    case Kind::kWeigh: {
      const Recovery::Weight weight =
          Patiently([&] { return recovery_.Weigh(call_->name, call_->file(), sequence_); });
      return supply_.Weighed(weight.stakes, weight.later, MonotonicSeconds());
    }
    case Kind::kTake:
      if (!FollowsLastSegment(spooled)) return supply_.Taken(false, MonotonicSeconds());
      if (options_.verbose) Log(action.name + ": taken from the spool");
      return Tell({Message::kTake, spooled});
    case Kind::kAsRun:
      // Recovery ends, or a standby has caught up, with a file that is not there.
      if (const auto summary = call_->outcome.delivered() ? std::nullopt : TakeSummary())
        Log(*summary);
      if (call_->outcome.kind == FetchOutcome::Kind::kBroken) OfferOtherWay();
      Tell({Message::kAsRun});
      return call_.reset();
    case Kind::kAbsent:
      Tell({Message::kExit, "1"});
      return call_.reset();
    case Kind::kStopAtGap:
    case Kind::kStop:
    case Kind::kStopUsedUp:
      return Stop(action);
  }
}

void Supplier::Keep(const std::string& name, const std::string& path) {
  if (!Exists(path) || File::Open(path).Size() == 0) return;
  const std::string kept = Patiently([&] { return Preserve(recovery_.pgdata, name, path); });
  if (kept.find("/walahead-kept/") != kept.npos)
    Log(Concat("the command may have taken ", name, " from the archive. It is kept as ", kept));
}

void Supplier::Stop(const SupplyAction& action) {
  const bool is_left_to_server = recovery_.MayHaveReachedTarget() &&
                                 SegmentId::Parse(action.name) &&
                                 call_->outcome.kind != FetchOutcome::Kind::kWrong;
  if (is_left_to_server) {
    Log(action.text + ". The server stops here, unless its recovery target lies before.");
    Tell({Message::kAsRun});
  } else {
    Log(Concat(action.text, ". ",
               Patiently([&] { return recovery_.Remedy(call_->file(), sequence_); })));
    OfferOtherWay();
    Tell({Message::kExit, Concat(kStopServer)});
  }
  call_.reset();
}

void Supplier::OfferOtherWay() {
  if (!options_.other_way.empty() && !supply_.trial().has_delivered()) Log(options_.other_way);
}

void Supplier::Tell(const Message& message) {
  if (!call_) return;
  for (const std::string& line : std::exchange(log_, {}))
    call_->channel.Send({Message::kLog, line});
  call_->channel.Send(message);
  call_->last_word = MonotonicSeconds();
}

void Supplier::DriveReadAhead(double now, bool has_new_wal) {
  if (!sequence_.asked() || (now < look_due_ && !has_new_wal)) return;
  look_due_ = now + kLookSeconds;
  try {
    read_ahead_->Update(supply_.resting() ? nullptr : monitor_.Look());
  } catch (const Error&) {
    read_ahead_->Update(nullptr);
  }
  const ReadAheadStatus status = read_ahead_->status();
  if (status.totals.blocks != warmed_blocks_ || status.awaits_turn) warmed_at_ = now;
  warmed_blocks_ = status.totals.blocks;
  if (status.failure && !std::exchange(has_logged_failure_, true)) {
    Log(Concat("reading data pages ahead failed, which does not affect recovery: ",
               status.failure->what()));
  }
}

SpoolStatus Supplier::Status() const {
  const Supply::Account account = supply_.account();
  return {{"window", account.window},
          {"ready", account.ready},
          {"segmentsLeft", account.segments_left},
          {"running", account.running},
          {"jobs", account.jobs},
          {"spoolBytes", account.ready * recovery_.segment_size()},
          {"fetches", account.fetches},
          {"failedFetches", account.failed_fetches},
          {"fetchSeconds", account.fetch_seconds},
          {"served", account.served},
          {"ownRuns", account.own_runs},
          {"waits", account.waits},
          {"waitSeconds", account.wait_seconds},
          {"warmedBlocks", warmed_blocks_}};
}

std::optional<std::string> Supplier::TakeSummary() {
  const Supply::Account account = supply_.account();
  if (std::exchange(summarized_, account.served) == account.served) return std::nullopt;
  std::ostringstream text;
  text << std::fixed << "supplied " << account.served << " segments";
  if (account.fetch_seconds)
    text << ", each fetched in about " << std::setprecision(2) << *account.fetch_seconds << " s";
  text << "; the server waited " << std::setprecision(1) << account.wait_seconds << " s in all for "
       << account.waits << " of them, and "
       << (read_ahead_ ? read_ahead_->status().totals.blocks : 0)
       << " data pages were read ahead for it";
  return text.str();
}

}  // namespace walahead::restore
