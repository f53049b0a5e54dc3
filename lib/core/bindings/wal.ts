// native/addon/inspect.cc and record_stream.cc: reading WAL.

import type { Fork } from "../forks.js";
import type { Handle, NativeJob } from "./runtime.js";
import type { ParsedText } from "./text.js";

/** A recovery target. With none of the first four, it is the end of the base backup. */
export interface WalTarget {
  /** Microseconds since 1970. */
  time?: bigint;
  xid?: number;
  name?: string;
  lsn?: bigint;
  inclusive?: boolean;
}

/** Which WAL to read; see SourceOptions in include/walahead/wal/source.h. */
export interface SourceRequest {
  paths: string[];
  start?: bigint;
  end?: bigint;
  isSample?: boolean;
  recoveryTarget?: WalTarget;
  timeline?: number;
  timelineIsClusters?: boolean;
  pgdata?: string;
  assumeVersion?: number;
  restoreCommand?: string;
  restorePgdata?: string;
  restoreJobs?: number;
  segmentSize?: number;
  text?: ParsedText;
}

export interface RecordsRequest extends SourceRequest {
  tablespace?: number;
  database?: number;
  relation?: number;
  /** A place in `FORKS`. */
  fork?: number;
  block?: number;
  rmgr?: number[];
  xid?: number;
  limit?: number;
  format?: "text" | "jsonl" | "csv" | "json";
}

/** Why reading stopped. None of these is damage, which is an error instead. */
export type EndReason =
  "range-end" | "end-of-input" | "no-segment" | "short-file" | "zeros" | "recycled" | "torn";

/** The WAL that was read. */
export interface WalRange {
  /** PostgreSQL's major version. */
  version: number;
  /** The start of the first record. */
  startLsn: bigint;
  /** The end of the last record. */
  endLsn: bigint;
  endReason: EndReason;
  /** Where and why it ended, in words. */
  endDetail: string;
  /** Given a cluster: what was taken from it, and what was assumed, in sentences. */
  assumptions?: string[];
}

/** A page that a record names. */
export interface BlockReference {
  tablespace: number;
  database: number;
  /** The relfilenumber, which need not be the table's OID. */
  relation: number;
  fork: Fork;
  block: number;
  /** The record holds a full-page image. */
  image: boolean;
  /** Redo initialises the page instead of reading it. */
  willInit: boolean;
}

/** Consecutive records, with an array for each field. The arrays are yours to keep. */
export interface WalBatch {
  lsn: BigUint64Array;
  /** Ids; see `rmgrName`. */
  rmgr: Uint8Array;
  info: Uint8Array;
  length: Uint32Array;
  xid: Uint32Array;
  /** Record `i` has the blocks from `firstBlock[i]` up to `firstBlock[i + 1]`. */
  firstBlock: Uint32Array;
  blocks: {
    tablespace: Uint32Array;
    database: Uint32Array;
    relation: Uint32Array;
    /** 0 main, 1 fsm, 2 vm, 3 init. */
    fork: Uint8Array;
    block: Uint32Array;
    /** 0 or 1. */
    image: Uint8Array;
    /** 0 or 1. */
    willInit: Uint8Array;
  };
}

interface ReferenceTotals {
  blockRefs: number;
  fullPageImages: number;
  /** What those images take in the WAL: less their holes, and compressed. */
  imageBytes: number;
}

interface RecordTotals extends ReferenceTotals {
  records: number;
  /** The records' lengths, images included. */
  bytes: number;
}

type RelationId = Pick<BlockReference, "tablespace" | "database" | "relation">;

export interface WalStats extends WalRange, RecordTotals {
  /** Null for text, which does not say. */
  segmentSize: number | null;
  /** In order of id. */
  byRmgr: ({ rmgr: string } & RecordTotals)[];
  /** Every relation, the most referenced first. */
  byRelation: (RelationId & ReferenceTotals)[];
  hotBlocks: (RelationId & Pick<BlockReference, "fork" | "block"> & { blockRefs: number })[];
  /** By how much a count in `hotBlocks` may be too low. 0 below 131,072 distinct blocks. */
  hotBlocksUndercount: number;
  seconds: number;
}

export interface CaptureResult extends WalRange {
  records: number;
  /** The size of the trace. */
  bytes: number;
  /** Whether the trace holds relation sizes. */
  hasSizes: boolean;
}

export type DumpFormat = "text" | "jsonl" | "csv" | "json";

export interface CacheTrace extends WalRange {
  records: number;
  /** The size of the trace. */
  bytes: number;
  /** Block references, and the distinct blocks among them. */
  requests: number;
  objects: number;
  /** An object's id is its block, plus 2^32 times its fork's number in this list, counted from 1. */
  forks: Pick<BlockReference, "tablespace" | "database" | "relation" | "fork">[];
}

export interface WalBindings {
  stats(request: SourceRequest & { top: number }): NativeJob<WalStats>;
  capture(request: SourceRequest & { output: string }): NativeJob<CaptureResult>;
  writeCacheTrace(request: SourceRequest & { output: string }): NativeJob<CacheTrace>;
  makeSpoolFolder(parent: string): { path: string; handle: Handle };
  openRecords(request: RecordsRequest): Handle;
  nextBatch(handle: Handle): NativeJob<IteratorResult<WalBatch, WalRange>>;
  /** Null if whoever reads `fd` left before the end. */
  dump(request: RecordsRequest & { format?: DumpFormat; fd: number }): NativeJob<WalRange | null>;
  /** By id, with null for one that is not in use. */
  rmgrNames(): (string | null)[];
}
