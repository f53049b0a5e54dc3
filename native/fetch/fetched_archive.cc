#include "fetch/fetched_archive.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/clock.h"
#include "base/free_memory.h"
#include "cluster/segment_name.h"
#include "walahead/base/cores.h"

namespace walahead {
namespace {

using Stakes = Supply::Stakes;

constexpr double kMaxWaitSeconds = 30;
// The first is the server's wal_retrieve_retry_interval.
constexpr double kFirstRetrySeconds = 5;
constexpr double kLongestRetrySeconds = 60;
// A run that holds up a question for this long is mentioned.
constexpr double kWorryingSeconds = 10;
constexpr double kLongestFarewellSeconds = 5;
constexpr double kCancelCheckSeconds = 0.01;
// With less than this left, a disk is full.
constexpr uint32_t kSpareBytes = 64 << 10;

std::string PathForShell(const File& folder) {
  const std::string path = std::filesystem::canonical(folder.path());
  return MeansNothingToShell(path) ? path : Concat("/proc/", getpid(), "/fd/", folder.fd());
}

RestoreCommand Checked(RestoreCommand command) {
  if (command.has_placeholders()) return command;
  throw Error(ErrorCode::kBadInput,
              "the restore command needs both %f, the file to fetch, and %p, where to put it, "
              "as in 'cp /archive/%f %p'.");
}

bool IsSegment(const std::string& name) { return SegmentId::Parse(name).has_value(); }

// No history file is empty, and some commands leave an empty file for one that is absent.
void TakeEmptyHistoryForAbsent(const std::string& name, const std::string&, FetchOutcome& outcome) {
  if (!IsSegment(name) && outcome.kind == FetchOutcome::Kind::kWrong)
    outcome.kind = FetchOutcome::Kind::kFailed;
}

}  // namespace

FetchedArchive::FetchedArchive(RestoreCommand command, unsigned jobs, bool tail, Task& task)
    : jobs_(jobs),
      tail_(tail),
      task_(task),
      folder_(TemporaryRoot(), "walahead-restore-"),
      folder_file_(File::Open(folder_.path(), O_RDONLY | O_DIRECTORY)),
      fetcher_({.command = Checked(std::move(command)),
                .folder = PathForShell(folder_file_),
                .check = TakeEmptyHistoryForAbsent}) {}

FetchedArchive::~FetchedArchive() {
  if (!supply_) return;
  try {
    // A run of an untried command may be holding the only copy of its file.
    const bool is_tried = supply_->trial().repeatable();
    const double deadline =
        MonotonicSeconds() +
        (is_tried ? std::min(supply_->pace().late_seconds(), kLongestFarewellSeconds) : 0);
    supply_->Close();
    if (!is_tried) EndProcesses(fetcher_.processes(), 1);
    for (Work(); !fetcher_.idle() && MonotonicSeconds() < deadline + kCancelCheckSeconds * 10;
         Work())
      fetcher_.Wait(kCancelCheckSeconds);
    if (!preserved_in_.empty() && !used_up_) {
      task_.Warn(
          "the restore command may have taken its file from the archive, so that is kept in " +
          preserved_in_ + ".");
    }
    if (!fetcher_.idle())
      std::thread(EndProcesses, fetcher_.processes(), supply_->pace().hung_seconds()).detach();
  } catch (const std::exception&) {
    // They are then left entirely to themselves.
  }
}

void FetchedArchive::Expect(uint32_t segment_size, std::vector<std::string> guesses) {
  if (supply_) return;
  segment_size_ = segment_size;
  supply_.emplace(Supply::Config{.role = Supply::Role::kReader,
                                 .max_jobs = jobs_,
                                 .cores = AvailableCores(),
                                 .segment_size = segment_size,
                                 .max_wait_seconds = kMaxWaitSeconds,
                                 .doubts_command = true});
  guesses_ = std::move(guesses);
  supply_->SetRoom({.segments = jobs_ - 1, .memory_bytes = FreeMemory() / 4});
}

FetchedArchive::Answer FetchedArchive::Segment(const std::string& before, Supply::Request request) {
  // A record that crosses into the next segment takes its reader back by one.
  if (!known_.contains(request.name)) {
    std::erase_if(known_, [&](const auto& each) {
      if (!IsSegment(each.first) || each.first == before) return false;
      unlink(each.second.answer.path.c_str());
      return true;
    });
  }
  return Get(std::move(request), Stakes::kNone);
}

FetchedArchive::Answer FetchedArchive::ProveAbsent(Supply::Request request) {
  if (known_.contains(request.name) && known_[request.name].answer.path.empty())
    known_.erase(request.name);
  const Answer answer = Get(std::move(request), Stakes::kEndOfWal);
  for (const std::string& name : std::exchange(doubted_, {})) {
    known_.erase(name);
    if (!History(name)) continue;
    throw Error(ErrorCode::kRestoreFailed, "the archive was out of reach when it was asked for ",
                name, ", so the wrong timeline has been read. Run this again.");
  }
  return answer;
}

std::optional<std::string> FetchedArchive::History(const std::string& name) {
  const Answer answer = Get({name}, tail_ ? Stakes::kNone : Stakes::kEndOfWal);
  return answer.path.empty() ? std::nullopt : std::optional(answer.path);
}

FetchedArchive::Answer FetchedArchive::Get(Supply::Request request, Stakes stakes) {
  const std::string& name = request.name;
  request.guesses = guesses_;
  for (bool asked = false;; fetcher_.Wait(kCancelCheckSeconds)) {
    task_.ThrowIfCancelled();
    if (used_up_) throw Error(*used_up_);
    const double now = MonotonicSeconds();
    const auto is_due = [&] {
      const auto known = known_.find(name);
      return known == known_.end() ||
             (tail_ && known->second.answer.path.empty() && now >= known->second.believed_until);
    };
    if (!question_ && is_due() && !std::exchange(asked, true)) {
      question_ = {name, stakes, now};
      supply_->Ask(request, now);
    }
    Work();
    if (known_.contains(name) && (tail_ || !question_)) return known_[name].answer;
    if (tail_) return {"", "the restore command for " + name + " is still running", true};
  }
}

void FetchedArchive::Work() {
  const double now = MonotonicSeconds();
  fetcher_.Report(*supply_, now);
  for (auto actions = supply_->Step(now); !actions.empty(); actions = supply_->Step(now)) {
    for (const SupplyAction& action : actions) Perform(action, now);
  }
  if (!question_ || now - question_->started_at < kWorryingSeconds || fetcher_.idle()) return;
  // Beside a server, segments matter more.
  const bool gives_up = tail_ && !IsSegment(question_->name);
  task_.Warn(Concat("the restore command has not answered for ", question_->name, " in 10 s. ",
                    gives_up ? "It is asked again later" : "Still waiting",
                    "; try the command by hand, as this user."));
  if (!gives_up) return;
  fetcher_.Perform({.kind = SupplyAction::Kind::kEnd, .run = question_->run});
  supply_->HangUp();
  Conclude({SupplyAction::Kind::kAbsent, question_->name}, now);
}

void FetchedArchive::Perform(const SupplyAction& action, double now) {
  using Kind = SupplyAction::Kind;
  switch (action.kind) {
    case Kind::kStart:
      if (question_) question_->started_at = now;
      if (action.place == RunPlace::kCaller) question_->run = action.run;
      [[fallthrough]];
    case Kind::kEnd:
    case Kind::kHold:
    case Kind::kDrop:
      return fetcher_.Perform(action);
    case Kind::kPreserve:
      return Preserve(action.name);
    case Kind::kLog:
      if (question_) RequireRoom(question_->name, segment_size_);
      return task_.Warn(action.text);
    case Kind::kJoin:
      return supply_->Joined(Supply::Joint::kSound);
    case Kind::kWeigh:
      return supply_->Weighed(question_->stakes, "", now);
    case Kind::kTake:
    case Kind::kAsRun:
    case Kind::kAbsent:
    case Kind::kStopAtGap:
    case Kind::kStop:
    case Kind::kStopUsedUp:
      return Conclude(action, now);
  }
}

void FetchedArchive::Conclude(const SupplyAction& action, double now) {
  using Kind = SupplyAction::Kind;
  const std::string& name = action.name;
  const FetchOutcome& outcome = fetcher_.callers_outcome();
  if (action.kind == Kind::kTake) {
    const std::string path = fetcher_.PathOf("given-" + name);
    const bool taken = rename(fetcher_.PathOf(name).c_str(), path.c_str()) == 0;
    supply_->Taken(taken, now);
    if (!taken) return;
    question_.reset();
    known_[name] = {{path}};
    if (!IsSegment(name)) return;
    trouble_.reset();
    // A command in a pipeline may not notice that its output was cut off.
    if (File::Open(path).Size() < segment_size_) RequireRoom(name, kSpareBytes);
    return;
  }

  question_.reset();
  const std::string absence = Concat("the restore command for ", name, " ", outcome.failure);
  if (action.kind == Kind::kStopUsedUp) {
    RequireRoom(name, segment_size_);
    used_up_ = Error(ErrorCode::kFileUsedUp, action.text,
                     ". If it takes its file from the archive, put that back: it is kept in ",
                     preserved_in_, ". Give a command that only copies, or the archive's folder.");
    throw Error(*used_up_);
  }
  if (action.kind != Kind::kAbsent && IsSegment(name)) RequireRoom(name, segment_size_);
  if (action.kind == Kind::kAsRun && outcome.kind != FetchOutcome::Kind::kFailed)
    throw Error(ErrorCode::kRestoreFailed, absence, ". Try it by hand, as this user.");
  if (action.kind == Kind::kStop && (IsSegment(name) || supply_->trial().has_delivered())) {
    throw Error(ErrorCode::kRestoreFailed, "where the WAL ends is unknown: ", action.text,
                ". Try the command by hand, as this user.");
  }
  if (action.kind == Kind::kStop) doubted_.insert(name);
  if (IsSegment(name) && !supply_->trial().has_delivered()) trouble_ = absence;
  Known& known = known_[name];
  known.answer = {.absence = absence, .later = action.following.empty() ? "" : action.following[0]};
  known.backoff_seconds =
      std::clamp(2 * known.backoff_seconds, kFirstRetrySeconds, kLongestRetrySeconds);
  known.believed_until = now + known.backoff_seconds;
}

void FetchedArchive::Preserve(const std::string& name) {
  if (preserved_in_.empty()) {
    std::string folder = TemporaryRoot() + "/walahead-kept-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw SystemError("make a folder in", TemporaryRoot());
    preserved_in_ = folder;
  }
  MoveFile(fetcher_.PathOf(name), Concat(preserved_in_, "/", name));
}

// Taking the room shows a quota too.
void FetchedArchive::RequireRoom(const std::string& name, uint32_t size) const {
  const std::string path = folder_.path() + "/room";
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const int error = file.fd() < 0 ? errno : posix_fallocate(file.fd(), 0, size);
  unlink(path.c_str());
  if (error != ENOSPC && error != EDQUOT) return;
  throw Error(ErrorCode::kNoSpace, "could not fetch ", name, ": ", TemporaryRoot(),
              " is full. Set TMPDIR to a folder with room for ", jobs_ + 2, " segments.");
}

FetchedArchive::Account FetchedArchive::account() const {
  const Supply::Account account = supply_ ? supply_->account() : Supply::Account();
  return {account.fetches, account.failed_fetches, trouble_};
}

}  // namespace walahead
