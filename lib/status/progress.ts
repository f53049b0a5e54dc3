// How far a recovery is, as `status` and `follow` report it.

import { remedyFor } from "../advice/causes.js";
import type { Estimate, Phase, ProgressFigures, ServerSnapshot } from "../core/bindings/monitor.js";
import type { Obstacle } from "../core/bindings/server.js";

/** What cannot be known is null. */
export interface RecoveryProgress extends ProgressFigures {
  phase: Phase;
  /** What keeps the server from starting, or from finishing its recovery. */
  obstacle: Pick<Obstacle, "code" | "message"> | null;
  /** For a standby: whether it is connected to its primary, and receives WAL. */
  streaming: boolean | null;
  /** The process to blame for the `cause`, and the one thing to do. */
  culpritPid: number | null;
  remedy: string | null;
}

/** @internal */
export const PHASE_NAMES: Record<Phase, string> = {
  stopped: "stopped",
  starting: "starting",
  syncing: "syncing the data directory",
  redo: "redo",
  paused: "paused",
  checkpoint: "the end-of-recovery checkpoint",
  open: "open",
  stopping: "shutting down",
};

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

/** @internal */
export function progressOf(server: ServerSnapshot, estimate: Estimate): RecoveryProgress {
  const { state, phase, streaming, culpritPid } = server;
  const { figures, obstacle } = estimate;
  const blocks = obstacle && (obstacle.isCertain || state === "recovering");
  return {
    phase,
    ...figures,
    obstacle: blocks ? { code: obstacle.code, message: obstacle.message } : null,
    streaming,
    culpritPid,
    remedy: remedyFor(server, estimate),
  };
}
