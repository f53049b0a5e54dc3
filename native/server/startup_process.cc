#include "server/startup_process.h"

#include <unistd.h>

#include <filesystem>

#include "base/clock.h"
#include "server/postmaster.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// Redo also sleeps on its latch when a queue is full, but for 10 ms at a time.
constexpr double kLatchSleepSeconds = 0.015;
// Where the kernel does not say what it sleeps in, that may be a file on a network.
constexpr double kUnknownSleepSeconds = 0.25;

// A process's start is known only to a few ticks of the clock.
constexpr double kClockSlackSeconds = 0.03;

std::filesystem::path OpenFileOf(pid_t pid, int fd) {
  return Replaced(LinkOf(pid, Concat("fd/", fd)), " (deleted)", "");
}

bool IsRelationFile(const std::filesystem::path& path) {
  const std::string folder = path.parent_path().filename();
  const std::string name = path.filename();
  return (folder == "global" || ParseInteger<Oid>(folder)) &&
         ParseInteger<Oid>(name.substr(0, name.find_first_of("_.")));
}

}  // namespace

std::optional<StartupProcess> StartupProcess::Find(pid_t postmaster) {
  for (const pid_t child : ChildrenOf(postmaster)) {
    if (StartupTitle::Parse(TitleOf(child)))
      return StartupProcess(ProcessId::Of(child), postmaster);
  }
  return std::nullopt;
}

std::optional<StartupProcess> StartupProcess::OfCaller(const std::string& pgdata) {
  const std::optional<PidFile> file = PidFile::Read(pgdata);
  pid_t ancestor = getppid();
  for (auto stat = StatOf(ancestor); file && file->pid != 0 && stat; stat = StatOf(ancestor)) {
    if (stat->parent == file->pid) return StartupProcess({ancestor, stat->started}, file->pid);
    ancestor = stat->parent;
  }
  return std::nullopt;
}

std::optional<FileKind> StartupProcess::KindOfFile(int fd) const {
  const std::filesystem::path path = OpenFileOf(pid(), fd);
  if (path.empty()) return std::nullopt;
  if (IsRelationFile(path)) return FileKind::kRelation;
  const std::string name = path.filename();
  return SegmentId::Parse(name) || name == "RECOVERYXLOG" ? FileKind::kWal : FileKind::kOther;
}

std::optional<SegmentId> StartupProcess::OpenSegment() {
  const auto segment_at = [this](int fd) {
    return SegmentId::Parse(OpenFileOf(pid(), fd).filename().string());
  };
  // There can be a thousand descriptors, and the next segment mostly takes the last one's.
  if (const auto segment = segment_at(wal_fd_)) return segment;
  for (const int fd : DescriptorsOf(pid())) {
    if (const auto segment = segment_at(wal_fd_ = fd)) return segment;
  }
  return std::nullopt;
}

std::optional<bool> StartupProcess::UsesDirectIo() const {
  for (const int fd : DescriptorsOf(pid())) {
    if (KindOfFile(fd) != FileKind::kRelation) continue;
    const auto octal = NumberIn(ProcessPath(pid(), Concat("fdinfo/", fd)), "flags:");
    if (octal) return (ParseInteger<int>(Concat(*octal), 8).value_or(0) & O_DIRECT) != 0;
  }
  return std::nullopt;
}

std::optional<double> StartupProcess::ChangedSinceStart(const std::string& path) const {
  const auto status = StatIfPossible(path);
  const double changed = status ? SecondsOf(status->st_ctim) : 0;
  return changed >= id_.started_at() - kClockSlackSeconds ? std::optional(changed) : std::nullopt;
}

bool StartupProcess::running() const {
  const auto stat = StatOf(id_.pid);
  return stat && stat->started == id_.started && stat->parent == postmaster_;
}

bool StartupProcess::StandsStill(double now) {
  const auto read = [this](const char* name) { return ReadKernelFile(ProcessPath(pid(), name)); };
  const char state = StatOf(id_.pid).value_or(ProcessStat{}).state;
  if (state == 'T') return true;
  const std::string function = state == 'S' ? read("wchan") : "";
  const bool is_hidden = function.size() <= 1;
  const bool on_latch = function.find("poll") != function.npos;
  if (state != 'S' || !(on_latch || (is_hidden && ChildrenOf(id_.pid).empty()))) {
    asleep_since_.reset();
    return false;
  }
  if (const std::string cpu = read("schedstat");
      std::exchange(cpu_at_sleep_, cpu) != cpu || !asleep_since_)
    asleep_since_ = now;
  return now - *asleep_since_ >= (on_latch ? kLatchSleepSeconds : kUnknownSleepSeconds);
}

bool PromotionIsRequested(const std::string& pgdata) { return Exists(pgdata + "/promote"); }

}  // namespace walahead
