// How far a recovery is, as `status` and `follow` report it.

import type { Obstacle } from "../core/bindings/server.js";
import type { Cause } from "./causes.js";
import type { EndKind } from "./end.js";
import type { Phase } from "./phase.js";

/** What cannot be known is null. */
export interface RecoveryProgress {
  phase: Phase;
  /** Where recovery ends, and what that is. */
  endLsn: bigint | null;
  endKind: EndKind | null;
  /** Of the time, so WAL counts by its work. By bytes while replay stands still. */
  percent: number | null;
  replayBytesPerSecond: number | null;
  /** Until the server opens, reaches its target, or has caught up. */
  etaSeconds: number | null;
  /** Why `etaSeconds` is null during a recovery. */
  whyNoEta: string | null;
  /** What keeps the server from starting, or from finishing its recovery. */
  obstacle: Pick<Obstacle, "code" | "message"> | null;
  /** For a standby: whether it is connected to its primary, and receives WAL. */
  streaming: boolean | null;
  /** While it streams: how far replay is behind `primaryLsn` or, without that, behind what it has received. */
  lagBytes: number | null;
  /** The end of the primary's WAL, and how long ago the primary said so. They need pg_read_all_stats. */
  primaryLsn: bigint | null;
  lagAgeSeconds: number | null;
  /** Whether the lag is getting less. */
  closing: boolean | null;
  /** What holds it back most, the process to blame, and the one thing to do. */
  cause: Cause | null;
  culpritPid: number | null;
  remedy: string | null;
}

/** @internal */
export const UNKNOWN_PROGRESS: Omit<RecoveryProgress, "phase"> = {
  endLsn: null,
  endKind: null,
  percent: null,
  replayBytesPerSecond: null,
  etaSeconds: null,
  whyNoEta: null,
  obstacle: null,
  streaming: null,
  lagBytes: null,
  primaryLsn: null,
  lagAgeSeconds: null,
  closing: null,
  cause: null,
  culpritPid: null,
  remedy: null,
};
