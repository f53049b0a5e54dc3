import type { Problem, Reach } from "../core/bindings/verify.js";
import type { DiskOptions } from "../core/disk.js";
import type { JobOptions } from "../core/job.js";
import type { Duration } from "../core/options.js";
import type { TargetOptions } from "../postgres/target.js";
import type { Wal, WalOptions } from "../wal/source.js";

/** The disk is the one that the backup would be restored to. Default `gp3`. */
export interface VerifyOptions
  extends JobOptions,
    TargetOptions,
    DiskOptions,
    Pick<WalOptions, "restoreCommand" | "clusterRestoreCommand" | "restoreJobs" | "assumeVersion"> {
  /** The archive's folders. Default: that of pgBackRest or Barman, or else only the backup's own WAL. */
  wal?: Wal;
  /** It is a problem if the last transaction ended longer ago than this. */
  maxAge?: Duration;
  /** What one run of the restore command takes, for the predicted time. Default 0. */
  fetchTime?: Duration;
  /** Also writes the result to this file, for Prometheus's node_exporter. */
  metricsFile?: string;
}

export interface VerifyResult extends Reach {
  /** Whether there is no problem. */
  ok: boolean;
  problems: Problem[];
  /** The folder of the backup that was checked. */
  backup: string;
  /** The recovery target that was checked, as its setting, if there is one. */
  target: string | null;
  /** What has not been checked, in sentences. */
  unchecked: string[];
}
