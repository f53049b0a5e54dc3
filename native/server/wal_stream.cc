#include "server/wal_stream.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/process.h"
#include "base/system_call.h"
#include "server/process_title.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// A standby tries again every few seconds, and logs each failure.
constexpr off_t kLogTailBytes = 32768;

std::optional<WalStream> StreamOf(pid_t receiver) {
  const auto title = ReceiverTitle::Parse(TitleOf(receiver));
  if (!title) return std::nullopt;
  const bool is_stopped = StatOf(receiver).value_or(ProcessStat{}).state == 'T';
  if (is_stopped || title->is_idle) return WalStream{false, title->received};
  if (title->received) return WalStream{true, title->received};
  // Its title says nothing until WAL has come. While it connects, it waits with no time limit.
  const auto call = SystemCall::Of(receiver);
  if (!call || call->kind != SystemCall::Kind::kEvent) return WalStream{};
  return WalStream{call->timeout_ms >= 0};
}

std::optional<std::string_view> FaultIn(std::string_view line) {
  const auto says = [line](auto... phrases) { return ContainsAny(line, {phrases...}); };
  if (says("has already been removed", "can no longer access replication slot"))
    return "wal-removed";
  if (says("forked off current database system", "not in this server's history",
           "is behind recovery timeline")) {
    return "forked";
  }
  if (says("database system identifier differs")) return "other-cluster";
  if (says("could not start WAL streaming") && says("does not exist")) return "no-slot";
  if (says("could not connect to the primary")) return "no-connection";
  return std::nullopt;
}

}  // namespace

WalStream WalReceiver::Look() {
  if (const auto stream = StreamOf(pid_)) return *stream;
  if (!search_.is_over()) return {false};
  search_.Fail();
  for (const pid_t child : ChildrenOf(postmaster_)) {
    if (const auto stream = StreamOf(pid_ = child)) return *stream;
  }
  return {false};
}

std::optional<std::string_view> StreamFaultOf(const std::string& pgdata, pid_t startup) {
  std::istringstream collected(ReadKernelFile(pgdata + "/current_logfiles"));
  std::string format;
  std::string path = ProcessPath(startup, "fd/2");
  if (collected >> format >> std::ws && std::getline(collected, path))
    path = std::filesystem::path(pgdata) / path;
  // Reading a pipe or a terminal would take what is meant for another.
  const auto status = StatIfPossible(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;

  std::ifstream log(path);
  log.seekg(std::max(status->st_size - kLogTailBytes, off_t{0}));
  std::optional<std::string_view> latest;
  for (std::string line; std::getline(log, line);) {
    if (const auto fault = FaultIn(line)) latest = fault;
  }
  return latest;
}

}  // namespace walahead
