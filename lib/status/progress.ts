// How far a recovery is, as `status` and `follow` report it.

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
  /** For a standby: the WAL that it has and has not replayed, and whether that is getting less. */
  lagBytes: number | null;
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
  lagBytes: null,
  closing: null,
  cause: null,
  culpritPid: null,
  remedy: null,
};
