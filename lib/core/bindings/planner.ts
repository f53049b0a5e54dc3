// native/addon/prefetcher.cc and read_ahead.cc: the read planner.
import type { Handle, NativeJob } from "./runtime.js";
import type { SourceRequest } from "./wal.js";

/** A disk in the addon's units. What is left out is learned, or taken from the device. */
export interface DiskFigures {
  iops?: number;
  bytesPerSecond?: number;
  latencySeconds?: number;
  readaheadBytes?: number;
  requestBytes?: number;
}

export interface PlannerRequest extends DiskFigures {
  maxCache?: number;
  maxIops?: number;
  /** In bytes. */
  sharedBuffers?: number;
  /** Plans and counts, but reads no data file. */
  dryRun?: boolean;
}

export interface ReadAheadRequest extends SourceRequest, PlannerRequest {
  pgdata: string;
  /** How many bytes of WAL to look ahead at most, within `maxCache`. Default 1 GB. */
  reach?: number;
  /** No more WAL will arrive, so a gap or damage is an error rather than "not yet". */
  walIsFinal?: boolean;
  /** The job ends as soon as it is idle. */
  onePass?: boolean;
}

/** What is known of the server at one moment. */
export interface Course {
  /** Replay has got this far. If that is past the WAL read so far, reading jumps there. */
  position: bigint;
  /** `position` may be a whole segment behind. */
  vaguePosition?: boolean;
  /** How many block references the server's own prefetcher looks ahead; 0 if that is off. */
  lookahead?: number;
  /** The server will open only once all that it has changed is on disk. */
  syncsAtEnd?: boolean;
  /** Replay is paused or delayed, so only memory that nobody uses may be taken. */
  standsStill?: boolean;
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
  /** That bound: `maxCache`, less what a shortage of memory has taken off it. */
  horizonBytes: number;
  /** As given, or as chosen from free memory. */
  maxCache: number;
  /** The pages that redo comes back to do not fit in the page cache. */
  outgrown: boolean;
  /** Blocks on disk that redo does not need, and that the server's prefetcher asks for. */
  luredBlocks: number;
  /** Blocks that were dropped from the page cache to make room. */
  releasedBlocks: number;
  /** Blocks whose write-back was started ahead of the last checkpoint. */
  writtenBlocks: number;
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
  /** Runs of the restore command that gave a segment, and that did not. */
  fetches: number;
  failedFetches: number;
  /** Why the latest run failed, while none has ever given a segment. */
  fetchTrouble: string | null;
  /** False where the kernel will not, or cannot, tell what is cached. */
  residencyKnown: boolean;
  /** The disk as told or learned; null until something is known. */
  iops: number | null;
  bytesPerSecond: number | null;
}

export interface PrefetcherStats {
  /** Needed blocks that were read. */
  blocks: number;
  /** Needed blocks that were cached already. */
  cachedBlocks: number;
  /** Blocks that left the cache before their use. */
  evictedBlocks: number;
  /** Needed blocks that could not be read: their file was not there, or ended before them. */
  missingBlocks: number;
  reads: number;
  /** Includes the gaps that were bridged. */
  readBytes: number;
  /** All that was pushed has been read, or waits for `advance` to make room. */
  idle: boolean;
}

export interface PlannerBindings {
  openPrefetcher(request: PlannerRequest): Handle;
  addPrefetcherFile(handle: Handle, path: string): number;
  pushUse(
    handle: Handle,
    position: number | bigint,
    file: number,
    block: number,
    overwrites: boolean,
  ): void;
  pushUses(
    handle: Handle,
    positions: BigUint64Array,
    files: Uint32Array,
    blocks: Uint32Array,
    overwrites?: Uint8Array,
  ): void;
  advancePrefetcher(handle: Handle, position: number | bigint): void;
  prefetcherStats(handle: Handle): PrefetcherStats;
  freeMemory(root: string, pid?: number): number;
  availableCores(root: string): number;
  defaultMaxCache(): number;
  openReadAhead(course: Course): Handle;
  runReadAhead(handle: Handle, request: ReadAheadRequest): NativeJob<void>;
  steerReadAhead(handle: Handle, course: Course): void;
  stopReadAhead(handle: Handle): void;
  readAheadStatus(handle: Handle): ReadAheadStatus | undefined;
}
