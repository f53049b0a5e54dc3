// native/addon/prefetcher.cc: the read planner.
import type { Handle } from "./runtime.js";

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
  openPrefetcher(request: PlannerRequest & { blockSize: number }): Handle;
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
}
