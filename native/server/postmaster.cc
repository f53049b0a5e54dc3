#include "server/postmaster.h"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/clock.h"
#include "base/process.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// Linux gives the host's PID namespace, in which every process can be seen, this number.
constexpr std::string_view kHostNamespace = "pid:[4026531836]";

// By inode, since a process in a container knows the folder by another name.
std::optional<bool> WorksIn(pid_t pid, const std::string& folder) {
  const auto theirs = StatIfPossible(ProcessPath(pid, "cwd"));
  const auto ours = StatIfPossible(folder);
  if (!theirs || !ours) return std::nullopt;
  return theirs->st_dev == ours->st_dev && theirs->st_ino == ours->st_ino;
}

std::string HostOf(const std::string& pgdata, const std::string& socket_folder,
                   const std::string& address) {
  if (socket_folder.starts_with('@')) return socket_folder;
  // The server works in its data directory, so a relative folder starts there.
  if (!socket_folder.empty()) return std::filesystem::absolute(pgdata) / socket_folder;
  return address == "*" || address == "0.0.0.0" || address == "::" ? "localhost" : address;
}

}  // namespace

std::optional<PidFile> PidFile::Read(const std::string& pgdata) {
  const std::string path = pgdata + "/postmaster.pid";
  const std::optional<std::string> text = ReadSmallFile(path);
  const auto file_status = StatIfPossible(path);
  if (!text || !file_status) return std::nullopt;
  std::istringstream stream(*text);
  std::array<std::string, 8> lines;
  for (std::string& line : lines) std::getline(stream, line);
  const auto& [pid, folder, started_at, port, socket_folder, address, memory, status] = lines;

  // A single-user backend writes its process id negated.
  PidFile file{.pid = ParseInteger<pid_t>(pid.substr(pid.starts_with('-') ? 1 : 0)).value_or(0),
               .started_at = ParseInteger<int64_t>(started_at).value_or(0),
               .written_at = SecondsOf(file_status->st_mtim),
               .port = ParseInteger<int>(port).value_or(0),
               .host = HostOf(pgdata, socket_folder, address),
               .status = status.substr(0, status.find_last_not_of(' ') + 1)};
  std::istringstream(memory) >> file.memory_key >> file.memory_id;
  return file;
}

std::optional<pid_t> PidFile::FindProcess(const std::string& pgdata) const {
  if (IsPostmasterOf(pid, pgdata)) return pid;
  for (const pid_t each : AllProcesses()) {
    if (IsPostmasterOf(each, pgdata) && WorksIn(each, pgdata) == true &&
        !TitleOf(each).starts_with("postgres:")) {
      return each;
    }
  }
  return std::nullopt;
}

bool PidFile::HasDied() const {
  std::istringstream rows(ReadKernelFile("/proc/sysvipc/shm"));
  for (std::string row; std::getline(rows, row);) {
    std::istringstream words(row);
    std::array<int64_t, 7> columns{};
    for (int64_t& column : columns) words >> column;
    const auto [key, id, mode, size, creator, last_user, attached] = columns;
    if (words && key == static_cast<key_t>(memory_key) && id == memory_id) return attached == 0;
  }
  const bool sees_all = LinkOf(getpid(), "ns/pid") == kHostNamespace && StatOf(1);
  return sees_all || written_at < WallSeconds() - SecondsOn(CLOCK_BOOTTIME);
}

bool IsPostmasterOf(pid_t pid, const std::string& pgdata) {
  const auto stat = StatOf(pid);
  return stat && ContainsAny(stat->name, {"postgres", "postmaster"}) &&
         WorksIn(pid, pgdata) != false;
}

bool IsStopped(const std::string& pgdata) {
  const std::optional<PidFile> file = PidFile::Read(pgdata);
  return !file || (!file->FindProcess(pgdata) && file->HasDied());
}

std::vector<std::string> RunningClusters() {
  std::set<std::string> folders;
  for (const pid_t pid : AllProcesses()) {
    const std::string folder = LinkOf(pid, "cwd");
    if (!folder.empty() && StatIfPossible(folder + "/postmaster.pid") &&
        IsPostmasterOf(pid, folder))
      folders.insert(folder);
  }
  return {folders.begin(), folders.end()};
}

}  // namespace walahead
