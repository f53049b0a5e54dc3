#include "fetch/fetch_process.h"

#include <pwd.h>
#include <spawn.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <sstream>
#include <thread>
#include <tuple>

#include "base/clock.h"
#include "cluster/segment_name.h"
#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// The dot keeps listings of WAL out of these folders.
constexpr std::string_view kFolderPrefix = ".fetch-";
constexpr double kSecondsToTidyUp = 1;
constexpr double kSecondsToDie = 0.5;

// Whom root becomes to run a cluster's command, which the cluster's owner can write.
struct Owner {
  static std::optional<Owner> Of(const RestoreCommand& command) {
    if (command.pgdata().empty() || geteuid() != 0) return std::nullopt;
    const struct stat folder = File::Open(command.pgdata(), O_PATH).Stat();
    if (folder.st_uid == 0) return std::nullopt;
    passwd entry{};
    passwd* found = nullptr;
    char strings[4096];
    getpwuid_r(folder.st_uid, &entry, strings, sizeof strings, &found);
    if (found == nullptr) return Owner{folder.st_uid, folder.st_gid, "", "/"};
    return Owner{folder.st_uid, entry.pw_gid, entry.pw_name, entry.pw_dir};
  }

  uid_t uid;
  gid_t gid;
  // Empty if the system has no account for it.
  std::string name;
  std::string home;
};

std::vector<std::string> Environment(const RestoreCommand& command,
                                     const std::optional<Owner>& owner, bool is_private) {
  std::map<std::string, std::string> variables;
  if (owner) {
    variables = {{"HOME", owner->home},
                 {"USER", owner->name},
                 {"LOGNAME", owner->name},
                 {"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}};
  }
  for (char** each = environ; !owner && *each != nullptr; ++each) {
    if (const char* equals = std::strchr(*each, '='))
      variables.emplace(std::string(*each, equals - *each), equals + 1);
  }
  if (!command.pgdata().empty()) variables["PGDATA"] = command.pgdata();
  // Some tools fetch ahead by themselves, which beside our fetches would only get the same files
  // many times over. These settings turn that off, unless the command itself says otherwise.
  if (is_private) {
    variables["WALG_DOWNLOAD_CONCURRENCY"] = "1";
    variables["PGBACKREST_ARCHIVE_ASYNC"] = "n";
  }
  std::vector<std::string> lines;
  for (const auto& [name, value] : variables) lines.push_back(Concat(name, "=", value));
  return lines;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The shell first waits for a line from `gate`, and ends if the pipe is closed without one.
pid_t Spawn(const RestoreCommand& command, const std::string& script,
            const std::optional<Owner>& owner, bool is_private, const Descriptor& gate,
            const File& log) {
  std::vector<std::string> arguments;
  if (owner) {
    arguments = {"setpriv", Concat("--reuid=", owner->uid), Concat("--regid=", owner->gid),
                 owner->name.empty() ? "--clear-groups" : "--init-groups"};
  }
  const char* enter = command.pgdata().empty() ? "" : "cd -P \"$PGDATA\" || exit 126; ";
  arguments.insert(
      arguments.end(),
      {"/bin/sh", "-c", Concat("read -r _ || exit; exec </dev/null; ", enter, script)});
  std::vector<std::string> environment = Environment(command, owner, is_private);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, gate.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.fd(), STDERR_FILENO);
  for (const int fd : owner ? OpenDescriptors() : std::vector<int>())
    posix_spawn_file_actions_addclose(&actions, fd);

  // None of the host's signals, and none of its settings for them.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // With a session of its own, another user's process cannot type into our terminal.
  posix_spawnattr_setflags(&attributes, (owner ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP) |
                                            POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes,
                                 Pointers(arguments).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("run", arguments[0], error);
  return pid;
}

// The owner may add files there, but may not replace ours.
void LetIn(const Owner& owner, const std::string& folder, mode_t mode) {
  if (chown(folder.c_str(), 0, owner.gid) != 0 || chmod(folder.c_str(), mode) != 0)
    throw SystemError("share", folder);
}

}  // namespace

FetchProcess FetchProcess::Start(const RestoreCommand& command, const std::string& name,
                                 const std::string& parent, const std::string& destination,
                                 const std::string& permit) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw SystemError("prepare to fetch", name);
  const Descriptor gate(ends[0]);
  const Descriptor opener(ends[1]);
  std::string folder = Concat(parent, "/", kFolderPrefix, "XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) throw SystemError("make a folder in", parent);
  FetchProcess process(folder, {});
  try {
    const File log = File::Open(process.log_path(), O_WRONLY | O_CREAT | O_APPEND);
    const std::optional<Owner> owner = Owner::Of(command);
    if (owner) {
      LetIn(*owner, parent, 0710);
      LetIn(*owner, folder, 01770);
    }
    fs::path path = destination.empty() ? folder + "/" + name : destination;
    if (!command.pgdata().empty()) path = path.lexically_relative(command.pgdata());
    process.id_ = ProcessId::Of(
        Spawn(command, command.Expand(name, path.string()), owner, destination.empty(), gate, log));
  } catch (const Error&) {
    RemoveTree(folder);
    throw;
  }
  // The text of a link appears whole, and needs no block of a disk that may be full.
  const std::string record = Concat(process.id_.pid, " ", process.id_.started);
  // Only a fetch that can be found again may begin. Any other ends as a failure.
  if (symlink(record.c_str(), (folder + "/process").c_str()) == 0 && Exists(permit))
    std::ignore = write(opener.fd(), "\n", 1);
  return process;
}

std::vector<FetchProcess> FetchProcess::FindAll(const std::string& parent) {
  std::vector<FetchProcess> all;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kFolderPrefix)) continue;
    ProcessId id;
    std::error_code ignored;
    std::istringstream(fs::read_symlink(entry->path() / "process", ignored)) >> id.pid >>
        id.started;
    all.push_back({entry->path(), id});
  }
  return all;
}

// Whatever the name, since a tool may write to a temporary file beside its destination.
uint64_t FetchProcess::ReceivedBytes() const {
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    struct stat status{};
    if (entry->path() != log_path() && stat(entry->path().c_str(), &status) == 0)
      bytes += status.st_size;
  }
  return bytes;
}

uint64_t FetchProcess::ResidentBytes() const {
  uint64_t bytes = StatOf(id_.pid).value_or(ProcessStat{}).resident_bytes;
  for (const pid_t pid : DescendantsOf(id_.pid))
    bytes += StatOf(pid).value_or(ProcessStat{}).resident_bytes;
  return bytes;
}

bool FetchProcess::HasOtherSegments(const std::string& name) const {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder_, error), end; entry != end;
       entry.increment(error)) {
    const std::string start = entry->path().filename().string().substr(0, SegmentId::kNameLength);
    if (start != name && SegmentId::Parse(start)) return true;
  }
  return false;
}

void EndProcesses(std::vector<ProcessId> processes, double grace_seconds) {
  for (const auto& [seconds, signal] :
       {std::pair(grace_seconds, SIGTERM), {kSecondsToTidyUp, SIGKILL}, {kSecondsToDie, 0}}) {
    const double deadline = MonotonicSeconds() + seconds;
    while (std::erase_if(processes, std::not_fn(&ProcessId::alive)),
           !processes.empty() && MonotonicSeconds() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    for (const ProcessId& process : std::vector(processes)) {
      for (const pid_t below : DescendantsOf(process.pid))
        processes.push_back(ProcessId::Of(below));
    }
    for (const ProcessId& process : processes) kill(process.pid, signal);
  }
}

void EndStrays(const std::string& parent, double grace_seconds) {
  const std::vector<FetchProcess> strays = FetchProcess::FindAll(parent);
  std::vector<ProcessId> processes;
  for (const FetchProcess& stray : strays) processes.push_back(stray.id());
  EndProcesses(std::move(processes), grace_seconds);
  for (const FetchProcess& stray : strays) RemoveTree(stray.folder());
}

}  // namespace walahead
