import { addon } from "../core/addon.js";
import type { DiskFigures } from "../core/disk.js";
import { type Handle, NativeObject } from "../core/handle.js";
import { type JobOptions, type NativeJob, runJob } from "../core/job.js";

export interface ReadAheadRequest extends DiskFigures {
  pgdata: string;
  /** Where WAL is looked for, best first. End the list with the data directory. */
  paths: string[];
  restoreCommand?: string;
  restoreJobs?: number;
  assumeVersion?: number;
  timeline?: number;
  end?: bigint;
  maxIops?: number;
  /** How many bytes of WAL to look ahead at most, within `maxCache`. Default 1 GB. */
  reach?: number;
  /** Plans and counts, but reads no data file. */
  dryRun?: boolean;
  /** No more WAL will arrive, so a gap or damage is an error rather than "not yet". */
  walIsFinal?: boolean;
}

export interface Step {
  /** Replay has got this far. If that is past the WAL read so far, reading jumps there. */
  position: bigint;
  /** The most bytes that may be warmed and not yet replayed. */
  maxCache: number;
  /** Returns after about this long, or as soon as it is idle. */
  milliseconds: number;
}

/** Counts are totals since the object was made. */
export interface ReadAheadStatus {
  /** Nothing can be done until replay moves or more WAL arrives. No data file is open. */
  idle: boolean;
  /** WAL has been read up to here. */
  scannedLsn: bigint;
  /** Whatever redo needs before this has been asked for. */
  warmedLsn: bigint;
  /** Why there is no more WAL for now, in words; null if there may be more. */
  waitingFor: string | null;
  /** Reading ahead has stopped at the memory bound. */
  horizonFull: boolean;
  /** That bound: `maxCache`, less what evictions have taken off it. */
  horizonBytes: number;
  /** Blocks that redo will need, and that have not been asked for yet. */
  pendingBlocks: number;
  /** Needed blocks that were read. */
  blocks: number;
  /** Needed blocks that were cached already. */
  cachedBlocks: number;
  /** Blocks that left the cache before their use. */
  evictedBlocks: number;
  reads: number;
  /** Includes bridged gaps. */
  readBytes: number;
  /** False once the kernel has refused to tell what is cached. */
  residencyKnown: boolean;
  /** The disk as told or learned; null until something is known. */
  iops: number | null;
  bytesPerSecond: number | null;
}

interface Functions {
  openReadAhead(request: ReadAheadRequest): Handle;
  stepReadAhead(handle: Handle, step: Step): NativeJob<ReadAheadStatus>;
}

/**
 * The read planner over a real cluster's page cache; `warm` and `follow` drive it. WAL that is
 * missing or invalid is "not yet". When the position goes back, as after a restart, make a new one.
 */
export class ReadAhead extends NativeObject {
  constructor(request: ReadAheadRequest) {
    super(addon<Functions>().openReadAhead(request));
  }

  /** One at a time. After an abort, the object can only be closed. */
  step(step: Step, job: JobOptions): Promise<ReadAheadStatus> {
    return runJob(() => addon<Functions>().stepReadAhead(this.handle, step), job);
  }
}
