#include "fetch/fetched_archive.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/clock.h"
#include "cluster/segment_name.h"

namespace walahead {
namespace {

using Kind = FetchOutcome::Kind;
using State = Fetcher::State;

// The first is the server's wal_retrieve_retry_interval.
constexpr double kFirstRetrySeconds = 5;
constexpr double kLongestRetrySeconds = 60;
// A fetch that is quiet for this long is mentioned.
constexpr double kWorryingSeconds = 10;
constexpr double kLongestFarewellSeconds = 5;
constexpr double kCancelCheckSeconds = 0.01;
// With less than this left, a disk is full.
constexpr uint32_t kSpareBytes = 64 << 10;

std::string TemporaryRoot() {
  const char* root = std::getenv("TMPDIR");
  return root != nullptr && *root != '\0' ? root : "/tmp";
}

std::string PathForShell(const File& folder) {
  return MeansNothingToShell(folder.path()) ? folder.path()
                                            : Concat("/proc/", getpid(), "/fd/", folder.fd());
}

RestoreCommand Checked(const std::string& text) {
  RestoreCommand command(text);
  if (command.has_placeholders()) return command;
  throw Error(ErrorCode::kBadInput,
              "the restore command needs both %f, the file to fetch, and %p, where to put it, "
              "as in 'cp /archive/%f %p'.");
}

Error Failure(const std::string& name, const FetchOutcome& result) {
  return Error(ErrorCode::kRestoreFailed, "the restore command for ", name, " ", result.failure,
               ". Try it by hand, as this user.");
}

bool IsSegment(const std::string& name) { return SegmentId::Parse(name).has_value(); }

}  // namespace

FetchedArchive::FetchedArchive(const std::string& command, unsigned jobs, bool tail, Task& task)
    : jobs_(jobs),
      tail_(tail),
      task_(task),
      folder_(TemporaryRoot(), "walahead-restore-"),
      folder_file_(File::Open(folder_.path(), O_RDONLY | O_DIRECTORY)),
      fetcher_({Checked(command), PathForShell(folder_file_), jobs}) {}

FetchedArchive::~FetchedArchive() {
  const double expected = fetcher_.times().typical() ? fetcher_.times().late_seconds() : 0;
  const double deadline = MonotonicSeconds() + std::min(expected, kLongestFarewellSeconds);
  for (fetcher_.Collect(); !fetcher_.Settle() && MonotonicSeconds() < deadline;
       fetcher_.Collect()) {
    fetcher_.Wait(kCancelCheckSeconds);
  }
  fetcher_.Abandon();
}

FetchedArchive::Answer FetchedArchive::Segment(const std::string& before,
                                               std::span<const std::string> window, uint32_t size) {
  const std::string& name = window.front();
  // A record that crosses into the next segment takes its reader back by one.
  if (fetcher_[name].state != State::kFetched || name != kept_before_) {
    kept_before_ = before;
    fetcher_.ForgetIf([&](const std::string& other, const Fetcher::Entry&) {
      return IsSegment(other) && other != before &&
             std::ranges::find(window, other) == window.end();
    });
  }
  const Fetcher::Entry entry =
      Get(name, [&] { fetcher_.Pursue(window.first(exhausted_ ? 1 : window.size()), jobs_); });

  if (entry.state == State::kFetched) {
    trouble_.reset();
    if (name != kept_before_ && std::exchange(exhausted_, false)) {
      fetcher_.ForgetIf([](const std::string& other, const Fetcher::Entry& each) {
        return IsSegment(other) && each.state == State::kFailed;
      });
    }
    // A command in a pipeline may not notice that its output was cut off.
    if (File::Open(fetcher_.PathOf(name)).Size() < size) RequireRoom(name, kSpareBytes);
    return {fetcher_.PathOf(name)};
  }
  const std::string subject = "the restore command for " + name;
  if (entry.state != State::kFailed) return {"", subject + " is still running", !exhausted_};
  if (!exhausted_) RequireRoom(name, size);
  if (entry.result.kind != Kind::kAbsent) throw Failure(name, entry.result);
  exhausted_ = true;
  const std::string absence = subject + " " + entry.result.failure;
  if (fetcher_.fetched() == 0) trouble_ = absence;
  return {"", absence};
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

std::optional<std::string> FetchedArchive::History(const std::string& name) {
  const Fetcher::Entry entry = Get(name, [&] {
    if (fetcher_[name].state == State::kUnasked) fetcher_.Start(name);
  });
  if (entry.state == State::kFetched) return fetcher_.PathOf(name);
  // No history file is empty, and some commands leave an empty file for one that is absent.
  if (entry.state == State::kFailed && entry.result.kind == Kind::kBroken)
    throw Failure(name, entry.result);
  return std::nullopt;
}

// `pursue` starts what is needed. Without `tail`, only a history file that hangs is left
// unanswered.
Fetcher::Entry FetchedArchive::Get(const std::string& name, const std::function<void()>& pursue) {
  for (bool alone = false;; fetcher_.Wait(kCancelCheckSeconds)) {
    task_.ThrowIfCancelled();
    fetcher_.Collect();
    if (tail_) RetryIfDue(name);
    if (!alone) pursue();
    const Fetcher::Entry entry = fetcher_[name];
    if (fetcher_.Quiet(name, kWorryingSeconds)) {
      task_.Warn(
          Concat("the restore command has not answered for ", name, " in 10 s. ",
                 IsSegment(name) ? "Still waiting" : "Going on as if the archive had no such file",
                 "; try the command by hand, as this user."));
      if (!IsSegment(name)) return entry;
    }
    if (tail_ || entry.state == State::kFetched) return entry;
    if (entry.state != State::kFailed) continue;
    // A failure among others may be the crowd's doing, and would pass for the end of the WAL.
    if (entry.failed_alone || exhausted_) return entry;
    alone = true;
    if (fetcher_.Settle()) fetcher_.Start(name);
  }
}

void FetchedArchive::RetryIfDue(const std::string& name) {
  if (fetcher_[name].state != State::kFailed) return;
  std::erase_if(backoffs_, [&](const auto& other) {
    return other.first != name && IsSegment(other.first) == IsSegment(name);
  });
  Backoff& backoff = backoffs_[name];
  const double now = MonotonicSeconds();
  if (!backoff.until) {
    backoff.seconds = std::clamp(2 * backoff.seconds, kFirstRetrySeconds, kLongestRetrySeconds);
    backoff.until = now + backoff.seconds;
  } else if (now >= *backoff.until) {
    backoff.until.reset();
    fetcher_.Forget(name);
  }
}

}  // namespace walahead
