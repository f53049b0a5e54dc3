import type { JobOptions } from "../core/job.js";
import type { Duration, Size } from "../core/options.js";

export interface PreallocateOptions extends JobOptions {
  /** Required, except with `viaServer` and `dsn`. */
  pgdata?: string;
  /** The reserve to have, rounded up to whole segments. By default `min_wal_size`. */
  size?: Size;
  /** Where postgresql.conf is, if neither in `pgdata` nor named at the server's last start. */
  configFile?: string;
  /** Only reports the reserve. Works in every state of the cluster. */
  status?: boolean;
  /** Removes the reserve of a stopped primary. */
  reclaim?: boolean;
  /** Has a running primary make the segments, by WAL switches and a checkpoint. */
  viaServer?: boolean;
  /** How to reach that server. By default, as its postmaster.pid says. */
  dsn?: string;
  /** How long `viaServer` waits for the archiver and for standbys. By default a minute. */
  wait?: Duration;
  /** Checks everything and changes nothing. The result is what a real run would give. */
  dryRun?: boolean;
}

/** Counts are in segments. */
export interface PreallocateResult {
  action: "create" | "reclaim" | "status";
  dryRun: boolean;
  /** With `viaServer`, what the reserve really gained. */
  created: number;
  /** Those that were there already. */
  existing: number;
  removed: number;
  /** All unused segments after the current one, once the work is done. */
  reserve: number;
  segmentSize: number;
  /** The name of the segment that holds the end of the WAL. */
  currentSegment: string;
  /** Only with `viaServer`: what it cost. Each switch ends one segment. */
  server?: { switches: number; archivedBytes: number; standbys: number; bytesPerStandby: number };
  seconds: number;
}

/** @internal */
export type Outcome = Omit<PreallocateResult, "action" | "dryRun" | "seconds">;

/** @internal What is asked of the child process, which works on the files. */
export interface FileRequest {
  action: PreallocateResult["action"];
  pgdata: string;
  size?: number;
  configFile?: string;
  dryRun: boolean;
}

/** @internal */
export type Listener = Required<Pick<JobOptions, "onProgress" | "onWarning" | "onVerbose">>;
