// native/addon/index_scan.cc, batch_ring.cc and read_stream.cc.
import type { Handle, NativeJob } from "./runtime.js";

export interface StreamRequest {
  engine: "fadvise" | "pread";
  direct: boolean;
  poolPages: number;
  ioConcurrency?: number;
  checksums?: boolean;
}

export interface SideRequest extends StreamRequest {
  index: string;
  heap: string;
  backward: boolean;
  limitHint?: number;
  yield?: boolean;
  warmIndex?: boolean;
  keyType?: "int2" | "int4" | "int8";
  min?: bigint;
  max?: bigint;
  includeDead?: boolean;
  indexOnly?: boolean;
  visibility: boolean;
  pgdata?: string;
}

export type JoinMethod = "merge" | "nested-loop" | "anti";

/** With `join`, this is the outer side, and `limit` counts the join's rows. */
export interface ScanRequest extends SideRequest {
  join?: { method: JoinMethod; inner: SideRequest; innerUnique?: boolean; innerLimit?: number };
  limit?: number;
  /** Whether the rows, and their heap pages, are handed over. */
  rows: boolean;
  pages: boolean;
}

/** How far ahead a stream has been. A distance counts queued pages, with the one being taken. */
export interface PrefetchStats {
  /** The mean distance. */
  distance: number;
  /** Pages taken; each is one sample of the distance. */
  count: number;
  /** Pages taken with none queued behind them. */
  stalls: number;
  /** Blocks that repeated the one before. */
  skipped: number;
  /** Times that the queue was dropped, as for a restore. */
  resets: number;
  /** Times that the look-ahead had to wait for room in the batch ring. */
  pauses: number;
  /** Times that the look-ahead handed control back rather than fetch more block numbers. */
  yields: number;
  /** Blocks that were put back because no further read could be started. */
  ungets: number;
  /** Blocks that came up again while their read was under way. */
  forwarded: number;
  /** Reads started ahead of need, each of up to 16 adjacent blocks. */
  requests: number;
  /** Element i counts the distances from 2^i up to, but not including, 2^(i+1). */
  histogram: number[];
}

/** Consecutive rows of a scan. Element i of each array but `pages` belongs to row i. */
export interface IndexRows {
  /** The TID of row i is `(blocks[i], offsets[i])`. */
  blocks: Uint32Array;
  offsets: Uint16Array;
  /** With `keyType`: the first column, and 1 where it is null. */
  keys?: BigInt64Array;
  nulls?: Uint8Array;
  /** With `pages`: the heap page of row i is the 8,192 bytes of `pages` from `pageStarts[i]`. */
  pages?: Uint8Array;
  pageStarts?: Uint32Array;
}

/** Consecutive rows of a join: row i of `outer` goes with row i of `inner`. */
export interface JoinRows {
  outer: IndexRows;
  /** An anti-join has none. */
  inner?: IndexRows;
}

export interface ScanResult {
  rows: number;
  /** TIDs that were looked up in the heap. In an index-only scan, EXPLAIN's "Heap Fetches". */
  heapFetches: number;
  /** Heap pages that the buffer pool lacked, prefetched ones that were never used included. */
  heapReads: number;
  /** Heap pages that were found in the buffer pool. */
  heapHits: number;
  indexReads: number;
  indexHits: number;
  visibilityMapReads: number;
  /** From opening the files to the last row, with any time spent in `onRows`. */
  seconds: number;
  /** The part of `seconds` inside reads of those three kinds, copying included. */
  ioWaitSeconds: number;
  prefetch: PrefetchStats;
}

export interface JoinResult {
  rows: number;
  /** Times that a merge join went back to its mark. */
  restores: number;
  /** Times that a nested loop or an anti-join started its inner scan. */
  rescans: number;
  seconds: number;
  ioWaitSeconds: number;
  outer: ScanResult;
  inner: ScanResult;
}

export type SourceState = "open" | "paused" | "ended";

export type Load = (
  from: number | null,
  forward: boolean,
) => { id: number; length: number } | undefined;

export interface IndexScanBindings {
  openScan(request: ScanRequest): Handle;
  continueScan(scan: Handle): NativeJob<JoinRows & { result?: ScanResult | JoinResult }>;
  openStream(
    request: StreamRequest & { path: string; blockSize: number; skipRepeats: boolean },
  ): Handle;
  feedStream(stream: Handle, blocks: Uint32Array, state: SourceState): void;
  /** False if there is no block left to read. */
  readPages(stream: Handle, count: number): NativeJob<boolean>;
  /** `surplus` counts the blocks that the stream still holds, less those that its look-ahead needs. */
  takePages(
    stream: Handle,
    into: Uint8Array,
    blocks: Uint32Array,
  ): { count: number; bytes: number; surplus: number };
  resetStream(stream: Handle): void;
  streamStats(stream: Handle): PrefetchStats;
  openRing(capacity: number): Handle;
  runRing(ring: Handle, operation: number, load: Load, release: (id: number) => void): number;
}
