// native/addon/read_ahead.cc: reading ahead for a server.
import type { ErrorCode } from "../errors.js";
import type { PlannerRequest } from "./planner.js";
import type { Handle } from "./runtime.js";
import type { SourceRequest } from "./wal.js";

/** What the user has chosen. `paths` are archives. The server's settings fill in the rest. */
export interface ReadAheadRequest extends SourceRequest, PlannerRequest {
  /** `warm` makes one pass from the redo point, and stops when it is idle or has failed. */
  reader: "warm" | "follow";
  clusterRestoreCommand?: boolean;
  /** How many bytes of WAL to look ahead at most, within `maxCache`. Default 1 GB. */
  reach?: number;
  /** No more WAL will arrive, so a gap or damage is an error rather than "not yet". */
  walIsFinal?: boolean;
}

/** Counts since it began. */
export interface FollowTotals {
  /** Blocks that redo will need, and that were read. */
  blocks: number;
  /** Blocks that redo will need, and that were cached already. */
  cachedBlocks: number;
  /** Blocks that left the cache before their use. */
  evictedBlocks: number;
  /** Blocks that were dropped from a small page cache, to make room for those needed sooner. */
  releasedBlocks: number;
  /** Blocks whose write-back was started early. */
  writtenBlocks: number;
  reads: number;
  /** Includes the gaps that were read to save requests. */
  readBytes: number;
  /** Runs of `restoreCommand` that gave a segment, and that did not. */
  fetches: number;
  failedFetches: number;
}

export interface PlannerStatus {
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
  /** Blocks that redo will need, and that have not been asked for yet. */
  pendingBlocks: number;
  /** Blocks on disk that redo needs, and that only the server's prefetcher asks for. */
  neededBlocks: number;
  wastedPrefetches: number;
  /** Why the restore command's latest run failed, while none has ever given a segment. */
  fetchTrouble: string | null;
  /** False where the kernel will not, or cannot, tell what is cached. */
  residencyKnown: boolean;
  /** The disk as told or learned; null until something is known. */
  iops: number | null;
  bytesPerSecond: number | null;
}

export interface ReadAheadStatus {
  totals: FollowTotals;
  /** Undefined while no planner is at work. */
  plan?: PlannerStatus;
  /** The server is one that reading ahead can help. */
  hasWork: boolean;
  /** Another program is reading ahead for it. */
  awaitsTurn: boolean;
  /** The latest, until a planner has got further than the one that failed. */
  failure?: { code: ErrorCode; message: string };
  failures: number;
  /** Since the last call. */
  warnings: string[];
  notes: string[];
}

export interface ReadAheadBindings {
  openReadAhead(request: ReadAheadRequest): Handle;
  /** Gives it the monitor's latest look. After one that failed, it rests. */
  updateReadAhead(readAhead: Handle, monitor: Handle): void;
  readAheadStatus(readAhead: Handle): ReadAheadStatus;
  /** Who is reading ahead for that cluster. */
  readerOf(pgdata: string): "warm" | "follow" | "walahead-restore" | null;
  defaultMaxCache(): number;
}
