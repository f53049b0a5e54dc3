// What `follow` reports.
import { formatLsn } from "../core/lsn.js";
import type { Observation, PositionSource, ServerState } from "../postgres/watch.js";
import type { RecoveryProgress } from "../status/progress.js";
import type { RestoreStatus } from "../supply/spool-status.js";

/** Counts since `follow` began. */
export interface FollowTotals {
  /** Blocks that redo will need, and that were read. */
  blocks: number;
  /** Blocks that redo will need, and that were cached already. */
  cachedBlocks: number;
  /** Blocks that left the cache before their use. */
  evictedBlocks: number;
  /** Blocks that were dropped from a small page cache, to make room for those needed sooner. */
  releasedBlocks: number;
  /** Blocks whose write-back was started early. */
  writtenBlocks: number;
  reads: number;
  /** Includes the gaps that were read to save requests. */
  readBytes: number;
  /** Runs of `restoreCommand` that gave a segment, and that did not. */
  fetches: number;
  failedFetches: number;
}

export interface FollowStatus extends FollowTotals, RecoveryProgress {
  state: ServerState;
  /** For a stopped server or a primary, the redo point. With no data directory, this and `timeline` are 0. */
  replayLsn: bigint;
  /** Where `replayLsn` comes from. */
  source: PositionSource;
  timeline: number;

  /** How much WAL beyond `replayLsn` has had its blocks asked for. */
  aheadBytes: number;
  /** Blocks that redo will need, and that have not been asked for yet. */
  pendingBlocks: number;
  /** `maxCache`, less what a shortage of memory has taken off it. */
  horizonBytes: number;
  /** Nothing is to be done until replay moves or more WAL arrives. */
  idle: boolean;
  /** Times that reading ahead failed and was begun again. */
  failures: number;
  /** Null unless the server restores through walahead-restore. */
  restore: RestoreStatus | null;
  /** The conditions that hold now. Later versions may add kinds. */
  warnings: WarningKind[];
}

export interface FollowEvent {
  /** Later versions may add kinds. */
  kind: "directory" | "state" | "source" | "timeline" | "settings" | "metrics" | "reminder";
  /** In words for a person. */
  message: string;
}

export const NO_TOTALS: FollowTotals = {
  blocks: 0,
  cachedBlocks: 0,
  evictedBlocks: 0,
  releasedBlocks: 0,
  writtenBlocks: 0,
  reads: 0,
  readBytes: 0,
  fetches: 0,
  failedFetches: 0,
};

export function addTotals(a: FollowTotals, b: FollowTotals = NO_TOTALS): FollowTotals {
  return {
    blocks: a.blocks + b.blocks,
    cachedBlocks: a.cachedBlocks + b.cachedBlocks,
    evictedBlocks: a.evictedBlocks + b.evictedBlocks,
    releasedBlocks: a.releasedBlocks + b.releasedBlocks,
    writtenBlocks: a.writtenBlocks + b.writtenBlocks,
    reads: a.reads + b.reads,
    readBytes: a.readBytes + b.readBytes,
    fetches: a.fetches + b.fetches,
    failedFetches: a.failedFetches + b.failedFetches,
  };
}

export const WARNING_KINDS = [
  "direct-io",
  "evictions",
  "failure",
  "no-connection",
  "no-wal-ahead",
  "prefetch-waste",
  "restore-failing",
  "small-horizon",
  "unknown-position",
  "unknown-residency",
] as const;

export type WarningKind = (typeof WARNING_KINDS)[number];

/** @internal */
export function changesBetween(before: Observation | undefined, now: Observation): FollowEvent[] {
  const at = formatLsn(now.position);
  const events: FollowEvent[] = [];
  if (now.state !== before?.state) {
    const messages = {
      stopped: before ? "the server has stopped" : `no server is seen yet; warming from ${at}`,
      recovering: `following PostgreSQL ${now.control.version} from ${at}`,
      primary: "the server is not in recovery; idle until it is",
    };
    events.push({ kind: "state", message: messages[now.state] });
  }
  if (now.state !== "recovering") return events;
  if (now.source !== before?.source) {
    const names = { sql: "SQL", process: "the startup process", control: "pg_control" };
    events.push({ kind: "source", message: `the replay position comes from ${names[now.source]}` });
  }
  if (before && now.timeline > before.timeline) {
    events.push({ kind: "timeline", message: `replay is on timeline ${now.timeline}` });
  }
  return events;
}
