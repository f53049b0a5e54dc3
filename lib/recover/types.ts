import type { JobOptions } from "../core/job.js";
import type { TargetOptions } from "../postgres/target.js";
import type { RecoveryStatus } from "../status/status.js";
import type { Wal } from "../wal/source.js";

export interface RecoverOptions extends Omit<JobOptions, "onProgress">, TargetOptions {
  /** The data directory, or the folder of its postgresql.conf. */
  pgdata: string;
  /** The folder of `postgres`. Default: as at the last start, or on `PATH`, or where packages put it. */
  bindir?: string;
  /** The server's log, if `recover` starts the server. Default: `log/server.log` in `pgdata`. */
  log?: string;
  /** With this or a target, a base backup needs no recovery.signal. */
  restoreCommand?: string;
  /** Default: the cluster's `recovery_target_action`. If it has none, a target given here promotes. */
  targetAction?: "promote" | "pause" | "shutdown";
  /** After a crash: opens on a new timeline, and so without waiting for the last checkpoint. */
  newTimeline?: boolean;
  /** Changes nothing, and gives the steps and the predicted time. */
  dryRun?: boolean;
  /** The archive's folders. With them, the time left is known and a gap is found before the start. */
  wal?: Wal;
  /** For `dryRun`: reads the archive by running the cluster's `restore_command`. */
  clusterRestoreCommand?: boolean;
  /** Called for each step as it is decided. */
  onStep?: (step: RecoverStep) => void;
  /** Called a few times a second while the server recovers. */
  onStatus?: (status: RecoveryStatus) => void;
}

export interface RecoverStep {
  /** Later versions may add actions. */
  action: "start" | "join" | "target" | "fetch" | "read-ahead" | "prefetch" | "sync" | "checkpoint";
  /** One or two sentences. */
  title: string;
}

/** What is not known is null. In a dry run, these are what is expected. */
export interface RecoverResult {
  /** `paused`: it waits at its recovery target, or has shut down there. */
  outcome: "open" | "paused" | "caught-up";
  /** Until that outcome. In a dry run it is predicted, and null if the WAL cannot be seen. */
  seconds: number | null;
  /** The end of the last record that was replayed. */
  endLsn: bigint | null;
  /** When the last replayed transaction ended, in ISO 8601. */
  lastCommitTime: string | null;
  timeline: number | null;
  steps: RecoverStep[];
  /** False after a shutdown at the target. */
  isRunning: boolean;
  dryRun: boolean;
  /** What to do or to know now, if anything. */
  next: string | null;
}

/** @internal */
export type Listener = Pick<
  RecoverOptions,
  "signal" | "onStep" | "onStatus" | "onWarning" | "onVerbose"
>;

/**
 * Checked, and with absolute paths.
 * @internal
 */
export interface Request
  extends Omit<RecoverOptions, keyof Listener | "wal" | "targetXid" | "targetLsn"> {
  wal: string[];
  targetXid?: string;
  targetLsn?: string;
}

/**
 * Lines for postgresql.auto.conf, by name.
 * @internal
 */
export type Settings = Record<string, string>;
