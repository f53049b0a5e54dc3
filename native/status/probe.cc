#include "status/probe.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <set>

#include "walahead/base/text.h"

namespace walahead {
namespace {

// A fetch is given this many times as long as those before it took.
constexpr double kFetchAllowance = 3;

// Only then does an idle device show that nothing is completed.
bool LiesOnOneDevice(const std::string& pgdata) {
  std::vector<std::string> folders{"base", "pg_wal"};
  for (const std::string& name : NamesIn(pgdata + "/pg_tblspc"))
    folders.push_back("pg_tblspc/" + name);
  std::set<dev_t> devices;
  for (const std::string& folder : folders) {
    const auto status = StatIfPossible(Concat(pgdata, "/", folder));
    if (!status) return false;
    devices.insert(status->st_dev);
  }
  return devices.size() == 1 && BlockDevice(pgdata).totals();
}

bool WaitsForDeadDisk(const ServerSnapshot& server) {
  const SampleWindow& samples = server.activity.samples;
  return server.activity.evidence.state == 'D' && samples.Growth(&Sample::cpu_seconds) == 0 &&
         samples.Growth(&BlockDevice::Totals::read_bytes) == 0 &&
         samples.Growth(&BlockDevice::Totals::write_bytes) == 0 && LiesOnOneDevice(server.pgdata);
}

// It talks to another process of this host, which may be doing the fetch for it.
bool HasUnixSocket(pid_t pid) {
  return std::ranges::any_of(DescriptorsOf(pid), [pid](int fd) {
    char protocol[32] = {};
    getxattr(ProcessPath(pid, Concat("fd/", fd)).c_str(), "system.sockprotoname", protocol,
             sizeof protocol - 1);
    // The standard three descriptors are the server's.
    return fd > STDERR_FILENO && std::string_view(protocol).starts_with("UNIX");
  });
}

// Changes while it moves data. What comes through a socket is in no count of bytes, but it wakes
// its reader. Nothing if that is hidden.
std::optional<uint64_t> WorkDoneBy(pid_t pid) {
  std::optional<uint64_t> work = NumberIn(ProcessPath(pid, "io"), "rchar:");
  if (!work) return std::nullopt;
  *work += NumberIn(ProcessPath(pid, "io"), "wchar:").value_or(0);
  for (const pid_t thread : ThreadsOf(pid)) {
    const std::string status = ProcessPath(pid, Concat("task/", thread, "/status"));
    *work += NumberIn(status, "voluntary_ctxt_switches:").value_or(0);
  }
  return work;
}

}  // namespace

Health Probe::Judge(const ServerSnapshot& server, double stuck_after_seconds) {
  using enum Cause;
  const ReplayActivity& activity = server.activity;
  if (server.phase == Phase::kOpen) return {true, "open"};
  if (server.unseen_pid && !IsStopped(server.pgdata)) return {true, "hidden"};
  if (!server.is_recovering()) return {false, "stopped"};
  if (activity.samples.moved_at()) return {true, "moving"};
  const Cause cause = activity.samples.all().back().cause;
  if (cause == kArchive && activity.evidence.fetch_pid)
    return JudgeFetch(server, *activity.evidence.fetch_pid, stuck_after_seconds);

  const bool lacks_wal = IsAnyOf(cause, {kArchive, kNotStreaming});
  const bool is_consistent =
      server.postmaster_status == "ready" || server.postmaster_status == "standby";
  if (IsAnyOf(cause, {kPause, kApplyDelay, kConflict, kCaughtUp, kStream}) ||
      (lacks_wal && is_consistent)) {
    return {true, "waiting"};
  }
  if (cause == kFrozen || (lacks_wal && activity.evidence.state == 'S')) return {false, "stuck"};
  return WaitsForDeadDisk(server) ? Health{false, "dead-disk"} : Health{true, "no-fault"};
}

Health Probe::JudgeFetch(const ServerSnapshot& server, pid_t pid, double stuck_after_seconds) {
  std::vector<pid_t> family = DescendantsOf(pid);
  family.push_back(pid);
  // walahead-restore runs the command itself too, and counts that run among its fetches.
  const bool spool_has_one_fetch = server.spool && FigureOf(*server.spool, "running") == 1;
  uint64_t work = 0;
  double youngest = 0;
  for (const pid_t each : family) {
    if (HasUnixSocket(each) && (!spool_has_one_fetch || ChildrenOf(each).empty()))
      return {true, "delegated-fetch"};
    const ProcessId process = ProcessId::Of(each);
    const std::optional<uint64_t> done = WorkDoneBy(each);
    if (!done || !process.alive()) return {true, "fetching"};
    work += *done;
    youngest = std::max(youngest, process.started_at());
  }

  // A standby asks an archive that has no more again and again, and each call is young.
  const auto& restored = server.activity.restored;
  double allowance = stuck_after_seconds;
  if (restored && restored->pace && !server.settings->is_standby) {
    const double usual =
        restored->pace->seconds * server.control.segment_size / restored->pace->bytes();
    allowance = std::max(allowance, usual * kFetchAllowance);
  }
  if (first_work_.first != pid) first_work_ = {pid, work};
  const double age = server.at - youngest;
  if (age <= allowance || work != first_work_.second) return {true, "fetching"};
  return {false, "stuck-fetch", pid, age};
}

}  // namespace walahead
