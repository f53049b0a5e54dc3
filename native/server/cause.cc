#include "server/cause.h"

#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

using CallKind = SystemCall::Kind;

Cause LackOfWal(const Evidence& evidence) {
  const auto& standby = evidence.standby;
  if (!standby) return Cause::kArchive;
  if (standby->is_streaming == true) return standby->trails ? Cause::kStream : Cause::kCaughtUp;
  if (standby->has_archive && !standby->has_primary) return Cause::kArchive;
  return standby->is_streaming == false ? Cause::kNotStreaming : Cause::kUnknown;
}

std::optional<Cause> CauseOfWaitEvent(const Evidence& evidence) {
  using enum Cause;
  // The case of these names changed in version 17.
  const std::string event = LowerCase(evidence.sql ? evidence.sql->event.value_or("") : "");
  const auto has = [&event](auto... parts) { return ContainsAny(event, {parts...}); };
  const bool is_io = event.starts_with("io/");
  if (has("recoverypause")) return kPause;
  if (has("recoveryapplydelay")) return kApplyDelay;
  if (has("recoveryconflict", "bufferpin/", "buffercleanup") || event.starts_with("lock/"))
    return kConflict;
  if (has("restorecommand")) return kArchive;
  if (has("recoverywalstream", "recoveryretrieveretry")) return LackOfWal(evidence);
  if (event.ends_with("walread")) return kWalReads;
  if (has("datafileread", "datafileprefetch", "aioio", "bufferio")) return kReads;
  if (is_io && has("read")) return kOtherReads;
  if (is_io || has("controlfile", "checkpoint", "registersync")) return kWrites;
  return std::nullopt;
}

Cause CauseOfFileAccess(CallKind kind, FileKind file) {
  // The only WAL that a startup process writes is a segment that it has fetched, which it syncs.
  if (kind == CallKind::kWrite) return file == FileKind::kWal ? Cause::kArchive : Cause::kWrites;
  if (file == FileKind::kRelation) return Cause::kReads;
  return file == FileKind::kWal ? Cause::kWalReads : Cause::kOtherReads;
}

// It is asleep, and no wait event says why.
Cause WhyAsleep(const Evidence& evidence) {
  using enum Cause;
  const auto& [state, call, file, kernel_function, title, fetch_pid, phase, standby, is_behind,
               has_apply_delay, sql] = evidence;
  const bool may_be_at_end = is_behind != true;
  const CallKind kind = call ? call->kind : CallKind::kOther;
  // The locks that redo waits for are held across a write, such as that of pg_control.
  if (call ? kind == CallKind::kLock : ContainsAny(kernel_function, {"futex", "semtimedop"}))
    return kWrites;
  // A pause sleeps a second at a time.
  if (!sql && (kind == CallKind::kTimer || (kind == CallKind::kEvent && call->timeout_ms == 1000)))
    return kPause;
  if (is_behind == false || (title.awaits_segment && may_be_at_end)) return LackOfWal(evidence);
  if (state != 0 && !call && !sql) return kUnknown;
  // Without SQL, the last segment of a stream may or may not have been replayed.
  if (standby && standby->is_streaming == true && may_be_at_end)
    return has_apply_delay ? kUnknown : kCaughtUp;
  if (has_apply_delay) return kApplyDelay;
  if (state == 0) return kUnknown;
  if (!sql && (!may_be_at_end || !standby)) return kPause;
  const bool waits_for_wal = sql || kind == CallKind::kEvent;
  return may_be_at_end && waits_for_wal ? LackOfWal(evidence) : kUnknown;
}

}  // namespace

std::string_view PhaseName(Phase phase) {
  constexpr std::string_view kNames[] = {"stopped", "starting",   "syncing", "redo",
                                         "paused",  "checkpoint", "open",    "stopping"};
  return kNames[static_cast<int>(phase)];
}

std::string_view CauseName(Cause cause) {
  constexpr std::string_view kNames[] = {
      "reads",     "other-reads", "wal-reads",   "writes",        "cpu",    "buffer-scans",
      "data-sync", "checkpoint",  "archive",     "not-streaming", "stream", "caught-up",
      "conflict",  "pause",       "apply-delay", "frozen",        "unknown"};
  return kNames[static_cast<int>(cause)];
}

Evidence Evidence::Of(const StartupProcess& startup) {
  const pid_t pid = startup.pid();
  Evidence evidence{.state = StatOf(pid).value_or(ProcessStat{}).state};
  if (evidence.state == 'R') return evidence;
  const auto& call = evidence.call = SystemCall::Of(pid);
  evidence.title = startup.title().value_or(StartupTitle());
  if (call && (call->kind == CallKind::kRead || call->kind == CallKind::kWrite)) {
    evidence.file = startup.KindOfFile(call->fd).value_or(FileKind::kRelation);
    return evidence;
  }
  evidence.kernel_function = ReadKernelFile(ProcessPath(pid, "wchan"));
  if (const std::vector<pid_t> children = ChildrenOf(pid); !children.empty())
    evidence.fetch_pid = children.front();
  return evidence;
}

Cause CauseOf(const Evidence& evidence) {
  using enum Cause;
  if (evidence.state == 'T' || evidence.state == 't') return kFrozen;
  if (evidence.phase == Phase::kSyncing) return kDataSync;
  if (evidence.phase == Phase::kCheckpoint) return kCheckpoint;
  if (evidence.sql && evidence.sql->is_paused) return kPause;
  // Before the wait event, which also shows a read that the page cache serves at once.
  if (evidence.state == 'R') return kCpu;
  if (const auto named = CauseOfWaitEvent(evidence)) return *named;
  if (evidence.title.awaits_query) return kConflict;
  if (evidence.fetch_pid) return kArchive;
  if (evidence.file) return CauseOfFileAccess(evidence.call->kind, *evidence.file);
  if (evidence.state == 'D') {
    if (ContainsAny(evidence.kernel_function, {"dirty", "writeback", "sync", "jbd2", "xlog"}))
      return kWrites;
    return evidence.call ? kReads : kUnknown;
  }
  if (evidence.sql && evidence.sql->event == "" && !evidence.title.awaits_segment) return kCpu;
  return evidence.phase == Phase::kStarting ? kUnknown : WhyAsleep(evidence);
}

}  // namespace walahead
