// What `follow` reports.

import type { WarningKind } from "../advice/warnings.js";
import type {
  PositionSource,
  RestoreStatus,
  ServerSnapshot,
  ServerState,
} from "../core/bindings/monitor.js";
import type { FollowTotals } from "../core/bindings/read-ahead.js";
import { formatLsn } from "../core/lsn.js";
import type { RecoveryProgress } from "../status/progress.js";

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

/** @internal */
export function changesBetween(
  before: ServerSnapshot | undefined,
  now: ServerSnapshot,
): FollowEvent[] {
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
