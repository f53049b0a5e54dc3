// What a startup process is waiting for, from one look at it.

import type { Phase } from "./phase.js";

/** Later versions may add causes. */
export const CAUSES = [
  "reads",
  "other-reads",
  "wal-reads",
  "writes",
  "cpu",
  "buffer-scans",
  "data-sync",
  "checkpoint",
  "archive",
  "not-streaming",
  "stream",
  "caught-up",
  "conflict",
  "pause",
  "apply-delay",
  "frozen",
  "unknown",
] as const;

export type Cause = (typeof CAUSES)[number];

/** Replay has WAL, and stands still until something else lets it go on. */
export const HELD_UP: Cause[] = ["pause", "frozen", "conflict", "apply-delay"];

/** What one look found. Each part is missing where we have no right to it. */
export interface Evidence {
  phase?: Phase;
  processState?: string;
  /** Whether the system call that it is in reads or writes files, and which kind. */
  systemCall?: "reads" | "writes";
  file?: "relation" | "wal" | "other";
  /** The kernel does not show its system call. */
  callIsHidden?: boolean;
  /** Where in the kernel it sleeps. */
  kernelFunction?: string;
  awaitsSegment?: boolean;
  awaitsQuery?: boolean;
  /** What it sleeps on: a lock, the second that a pause sleeps at a time, or any other event. */
  sleep?: "lock" | "second" | "event";
  /** The restore command that it is running. */
  fetchPid?: number;
  /** Set for a standby. `trails` is whether the primary has much WAL that has not come. */
  standby?: { streams?: boolean; trails?: boolean; hasPrimary: boolean; hasArchive: boolean };
  /** It has received WAL that it has not replayed. */
  isBehind?: boolean;
  isDelayed?: boolean;
  sql?: SqlEvidence;
}

export interface SqlEvidence {
  /** "type/event", or "" if it is not waiting. Null for a role without pg_read_all_stats. */
  wait: string | null;
  paused: boolean;
}

/** The first match wins. The case of these names changed in version 17. */
const WAIT_EVENTS: [RegExp, Cause | "no WAL"][] = [
  [/RecoveryPause/i, "pause"],
  [/RecoveryApplyDelay/i, "apply-delay"],
  [/RecoveryConflict|^Lock\/|^BufferPin\//i, "conflict"],
  [/RestoreCommand/i, "archive"],
  [/RecoveryWalStream|RecoveryRetrieveRetry/i, "no WAL"],
  [/WalRead$/i, "wal-reads"],
  [/DataFile(Read|Prefetch)|AioIo|BufferIo/i, "reads"],
  [/^IO\/.*Read/i, "other-reads"],
  [/^IO\/|ControlFile|Checkpoint|RegisterSync/i, "writes"],
];

const READS_OF = { relation: "reads", wal: "wal-reads", other: "other-reads" } as const;

/** The only WAL that a startup process writes is a segment that it has fetched, which it syncs. */
const WRITES_OF = { relation: "writes", wal: "archive", other: "writes" } as const;

function lackOfWal({ standby }: Evidence): Cause {
  if (!standby) return "archive";
  if (standby.streams) return standby.trails ? "stream" : "caught-up";
  if (standby.hasArchive && !standby.hasPrimary) return "archive";
  return standby.streams === false ? "not-streaming" : "unknown";
}

/** It is asleep, and no wait event says why. */
function whyAsleep(evidence: Evidence): Cause {
  const { awaitsSegment, sleep, standby, isBehind, isDelayed, sql } = evidence;
  // The locks that redo waits for are held across a write, such as that of pg_control.
  if (sleep === "lock") return "writes";
  if (sleep === "second" && !sql) return "pause";
  if (isBehind === false || (awaitsSegment && !isBehind)) return lackOfWal(evidence);
  // Only the call's time limit tells a pause from any other sleep.
  if (evidence.callIsHidden && !sql) return "unknown";
  // Without SQL, the last segment of a stream may or may not have been replayed.
  if (standby?.streams && isBehind === undefined) return isDelayed ? "unknown" : "caught-up";
  if (isDelayed) return "apply-delay";
  if (evidence.processState === undefined) return "unknown";
  if (!sql && (isBehind || !standby)) return "pause";
  return !isBehind && (sql || sleep) ? lackOfWal(evidence) : "unknown";
}

export function causeOf(evidence: Evidence): Cause {
  const { phase, processState, systemCall, file = "relation", kernelFunction = "", sql } = evidence;
  if (processState?.toUpperCase() === "T") return "frozen";
  if (phase === "syncing") return "data-sync";
  if (phase === "checkpoint") return "checkpoint";
  if (sql?.paused) return "pause";
  // Before the wait event, which also shows a read that the page cache serves at once.
  if (processState === "R") return "cpu";
  const named = WAIT_EVENTS.find(([pattern]) => pattern.test(sql?.wait ?? ""))?.[1];
  if (named) return named === "no WAL" ? lackOfWal(evidence) : named;
  if (evidence.awaitsQuery) return "conflict";
  if (evidence.fetchPid !== undefined) return "archive";
  if (systemCall) return systemCall === "reads" ? READS_OF[file] : WRITES_OF[file];
  if (processState === "D") {
    if (/dirty|writeback|sync|jbd2|xlog/.test(kernelFunction)) return "writes";
    return evidence.callIsHidden ? "unknown" : "reads";
  }
  if (sql?.wait === "" && !evidence.awaitsSegment) return "cpu";
  return phase === "starting" ? "unknown" : whyAsleep(evidence);
}
