// Each cause in words, with the one thing to do about it.

import { addon } from "../core/addon.js";
import type { Cause, Estimate, ServerSnapshot, StreamFault } from "../core/bindings/monitor.js";
import { formatBytes, shellWord } from "../core/format.js";
import { spelled } from "../core/spelled.js";
import { releaseOf } from "../postgres/releases.js";
import { whyPrefetchOff } from "./prefetch.js";

export const CAUSE_NAMES: Record<Cause, string> = {
  reads: "reads of data pages",
  "other-reads": "reads of files that are no relation, such as pg_xact",
  "wal-reads": "reads of the WAL itself",
  writes: "writes",
  cpu: "CPU",
  "buffer-scans": "scans of shared buffers for dropped or truncated relations",
  "data-sync": "the sync of the data directory",
  checkpoint: "the end-of-recovery checkpoint",
  archive: "the archive",
  "not-streaming": "a lack of WAL: it is not streaming",
  stream: "the stream: the primary has WAL that has not arrived",
  "caught-up": "nothing: it has caught up",
  conflict: "a conflict",
  pause: "a pause",
  "apply-delay": "an apply delay",
  frozen: "a signal that has stopped the startup process",
  unknown: "something that cannot be told from here",
};

const STREAM_FAULTS: Record<StreamFault, string> = {
  "wal-removed":
    "The primary has removed the WAL that this standby needs. Make a new clone with pg_basebackup, or let restore_command fetch that WAL from an archive.",
  forked:
    "Its timeline and the primary's have forked. Stop it and run pg_rewind, or make a new clone.",
  "other-cluster":
    "The server that primary_conninfo reaches is another cluster. Correct that setting, or make a new clone.",
  "no-slot": "The primary lacks the slot that primary_slot_name names. Create it there.",
  "no-connection":
    "Check that the primary is up and that primary_conninfo reaches it; this server's log has the error.",
};

const UNKNOWN_STREAM_FAULT =
  "This server's log says why. If it cannot connect, check the primary and primary_conninfo. If the WAL has been removed, make a new clone. If the timeline has forked, run pg_rewind.";

const IF_A_RESTORE =
  "If it is meant to be a restore, standby.signal keeps it from opening: once it has replayed all its WAL, run pg_ctl promote.";

const recoverCommand = (pgdata: string): string => `walahead recover --pgdata ${shellWord(pgdata)}`;

function forReads({ pgdata, directIo, settings }: ServerSnapshot, { prefetch }: Estimate): string {
  if (directIo)
    return "Nothing can read ahead for direct I/O. Reset debug_io_direct before the next start.";
  const isReadAhead = addon().readerOf(pgdata) !== null;
  if (prefetch && whyPrefetchOff({ ...prefetch, isReadAhead })) {
    return (
      "Put recovery_prefetch = off in postgresql.auto.conf and run pg_ctl reload: many of these " +
      "reads are prefetches of pages that redo will not need."
    );
  }
  if (isReadAhead) return "Pages are being read ahead already, so only a faster disk would help.";
  return settings.isStandby
    ? "Run walahead follow beside the server, as its user."
    : `Run ${recoverCommand(pgdata)}, which joins this recovery. To read ahead and change nothing, run walahead follow.`;
}

function forArchive({ pgdata, settings, isAsleep, usesWalaheadRestore }: ServerSnapshot): string {
  if (settings.isStandby && !settings.hasPrimary && isAsleep)
    return `It waits for the archive's next segment. ${IF_A_RESTORE}`;
  const speeding = usesWalaheadRestore
    ? "walahead-restore is at work; the server's log says how its fetches go."
    : `Put walahead-restore around restore_command, so that WAL is fetched ahead. This prints the line: walahead-restore --print-line ${shellWord(pgdata)}`;
  if (settings.isStandby) return `${IF_A_RESTORE} ${speeding}`;
  return usesWalaheadRestore
    ? speeding
    : `Run ${recoverCommand(pgdata)}, which joins this restore. Or: ${speeding}`;
}

function forNotStreaming({ settings, streamFault }: ServerSnapshot): string {
  if (!settings.hasPrimary)
    return `It has no primary_conninfo: set that, if it is meant to be a standby. ${IF_A_RESTORE}`;
  const remedy = streamFault ? STREAM_FAULTS[streamFault] : UNKNOWN_STREAM_FAULT;
  return settings.hasRestoreCommand && (streamFault ?? "no-connection") === "no-connection"
    ? `${remedy} ${IF_A_RESTORE}`
    : remedy;
}

function forDataSync({ settings, control }: ServerSnapshot): string {
  const wait = "Wait, since a restart begins it again.";
  if (settings.usesSyncfs) return wait;
  return releaseOf(control.version).hasSyncfs
    ? `${wait} For next time, set recovery_init_sync_method = syncfs.`
    : `${wait} From PostgreSQL 14, recovery_init_sync_method = syncfs shortens it.`;
}

function forPause(
  { source, settings: { target } }: ServerSnapshot,
  { isAtTarget }: Estimate,
): string {
  if (isAtTarget)
    return "It has reached its recovery target. To promote it: SELECT pg_wal_replay_resume();";
  const atTarget = target?.shutsDown
    ? " It is set to shut down at its recovery target."
    : " At its recovery target, that promotes it.";
  // Its files may have been repaired since it read them.
  const lead =
    source === "sql"
      ? "To go on:"
      : "If the server's log says that its settings are insufficient, restart it with higher ones. If not, go on with";
  return `${lead} SELECT pg_wal_replay_resume();${target ? atTarget : ""}`;
}

function forUnknown({ startupPid, waitsForHiddenFile }: ServerSnapshot): string {
  if (startupPid === null)
    return spelled`Run this as the server's user and in its container, or give a --dsn whose role has pg_read_all_stats.`;
  const disk = waitsForHiddenFile
    ? "It waits for the disk, but the kernel hides for which file. "
    : "";
  const root = process.geteuid?.() === 0 ? "" : "run this as root, or ";
  return `${disk}To see more, ${root}connect as a role that has pg_read_all_stats.`;
}

function forStopped({ pgdata, unseenPid, control, settings }: ServerSnapshot): string {
  const { target, restores } = settings;
  if (unseenPid !== null)
    return `postmaster.pid names process ${unseenPid}, which has died or is in another container. Start the server, or run this where it runs.`;
  if (target?.shutsDown)
    return "It is set to shut down at its recovery target. To open it there, set recovery_target_action = promote and start it.";
  if (control.state === "archive-recovery" || control.state === "crash-recovery")
    return `It stopped during recovery. Read the end of its log for the reason, and then run ${recoverCommand(pgdata)}`;
  return restores || control.state !== "shut-down"
    ? `Start the server. This gets it open soonest: ${recoverCommand(pgdata)}`
    : "Start the server.";
}

const REMEDIES: Record<Cause, string | ((server: ServerSnapshot, estimate: Estimate) => string)> = {
  reads: forReads,
  "other-reads": "follow reads ahead only for relations. A disk with less latency would help.",
  "wal-reads": "Load the segments ahead of it: walahead cache load, on pg_wal.",
  writes: "Give the disk more IOPS or bandwidth; reading ahead cannot help with writes.",
  cpu: "Wait: redo is one process, and it is not waiting for anything.",
  "buffer-scans": ({ settings }) =>
    `Wait. For next time, recover with shared_buffers well below ${formatBytes(settings.sharedBuffers)}.`,
  "data-sync": forDataSync,
  checkpoint: "Wait. Redo is over, and stopping the server now would have it done again.",
  archive: forArchive,
  "not-streaming": forNotStreaming,
  stream:
    "Replay keeps up with what arrives. Look at the network, and at how fast this disk writes WAL.",
  "caught-up": "Nothing: it has replayed all that it has received.",
  conflict: ({ culpritPid }) =>
    culpritPid === null
      ? "End the query that is in its way, or see max_standby_streaming_delay. With a connection, walahead names it."
      : `End the query of process ${culpritPid}: SELECT pg_terminate_backend(${culpritPid});`,
  pause: forPause,
  "apply-delay": "It waits on purpose. To catch up, set recovery_min_apply_delay = 0 and reload.",
  frozen: ({ culpritPid }) => `Let it go on: kill -CONT ${culpritPid}`,
  unknown: forUnknown,
};

/** Null if there is nothing to say, as of a server that is open. */
export function remedyFor(server: ServerSnapshot, estimate: Estimate): string | null {
  if (estimate.obstacle) return estimate.obstacle.message;
  if (server.state === "stopped") return forStopped(server);
  const remedy = estimate.figures.cause && REMEDIES[estimate.figures.cause];
  return typeof remedy === "function" ? remedy(server, estimate) : remedy;
}
