// Each cause in words, with the one thing to do about it.

import { formatBytes } from "../core/format.js";
import { releaseOf } from "../postgres/releases.js";
import type { Cause } from "./causes.js";

export interface Circumstances {
  version: number;
  isStandby: boolean;
  sharedBuffers: number;
  /** The query's process in a conflict; the startup process if it is frozen. */
  culpritPid: number | null;
  directIo: boolean;
  /** Most of the reads ahead are prefetches of pages that redo will not need. */
  wastesPrefetches: boolean;
  isFollowed: boolean;
  /** walahead-restore supplies the server. */
  hasSpool: boolean;
  isAtTarget: boolean;
}

export const CAUSE_NAMES: Record<Cause, string> = {
  reads: "reads of data pages",
  "other-reads": "reads of files that are no relation, such as pg_xact",
  "wal-reads": "reads of the WAL itself",
  writes: "writes",
  cpu: "CPU",
  "buffer-scans": "scans of shared buffers for dropped or truncated relations",
  "data-sync": "the sync of the data directory",
  checkpoint: "the last checkpoint",
  archive: "the archive",
  "not-streaming": "a lack of WAL: it is not streaming",
  "caught-up": "nothing: it has caught up",
  conflict: "a conflict",
  pause: "a pause",
  "apply-delay": "an apply delay",
  frozen: "a signal that has stopped the startup process",
  unknown: "something that cannot be told from here",
};

function forReads({ directIo, wastesPrefetches, isFollowed }: Circumstances): string {
  if (directIo) return "Reset debug_io_direct and restart: nothing can read ahead for direct I/O.";
  if (wastesPrefetches) {
    return (
      "Put recovery_prefetch = off in postgresql.auto.conf and run pg_ctl reload: most of these " +
      "reads are prefetches of pages that redo will not need."
    );
  }
  return isFollowed
    ? "Pages are being read ahead already, so only a faster disk would help."
    : "Run walahead follow beside the server, as its user.";
}

function forArchive({ hasSpool, isStandby }: Circumstances): string {
  const atEnd = isStandby
    ? " At the archive's end, there is only the next segment to wait for."
    : "";
  return hasSpool
    ? `walahead-restore is fetching ahead already; see the server's log for how its fetches go.${atEnd}`
    : `Put walahead-restore around restore_command, so that WAL is fetched ahead.${atEnd}`;
}

const REMEDIES: Record<Cause, string | ((circumstances: Circumstances) => string)> = {
  reads: forReads,
  "other-reads": "follow reads ahead only for relations. A disk with less latency would help.",
  "wal-reads": "Load the segments ahead of it: walahead cache load, on pg_wal.",
  writes: "Give the disk more IOPS or bandwidth; reading ahead cannot help with writes.",
  cpu: "Wait: redo is one process, and it is not waiting for anything.",
  "buffer-scans": ({ sharedBuffers }) =>
    `Recover with shared_buffers well below ${formatBytes(sharedBuffers)}, if the time left is worth a restart.`,
  "data-sync": ({ version }) =>
    releaseOf(version).hasSyncfs
      ? "Wait, since a restart begins it again. For next time, set recovery_init_sync_method = syncfs."
      : "Wait, since a restart begins it again. From PostgreSQL 14, recovery_init_sync_method = syncfs shortens it.",
  checkpoint: "Wait. Redo is over, and stopping the server now would have it done again.",
  archive: forArchive,
  "not-streaming":
    "Check that the primary is up and that primary_conninfo reaches it; this server's log has the WAL receiver's error.",
  "caught-up": "Nothing: it has replayed all that it has received.",
  conflict: ({ culpritPid }) =>
    culpritPid === null
      ? "End the query that is in its way, or see max_standby_streaming_delay. With a connection, walahead names it."
      : `End the query of process ${culpritPid}: SELECT pg_terminate_backend(${culpritPid});`,
  pause: ({ isAtTarget }) =>
    isAtTarget
      ? "It has reached its recovery target. To promote it: SELECT pg_wal_replay_resume();"
      : "To go on: SELECT pg_wal_replay_resume(); At a recovery target, that promotes it.",
  "apply-delay": "It waits on purpose. To catch up, set recovery_min_apply_delay = 0 and reload.",
  frozen: ({ culpritPid }) => `Let it go on: kill -CONT ${culpritPid}`,
  unknown:
    "Run this as the server's user and in its container, or give a --dsn whose role has pg_read_all_stats.",
};

export function remedyFor(cause: Cause, circumstances: Circumstances): string {
  const remedy = REMEDIES[cause];
  return typeof remedy === "string" ? remedy : remedy(circumstances);
}
