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
  /** Microseconds since 1970. */
  since?: bigint;
  until?: bigint;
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
  follow?: boolean;
  names?: boolean;
  mainData?: boolean;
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

export interface RelationFile {
  tablespace: number;
  database: number;
  /** The relfilenumber, which need not be the table's OID. */
  relation: number;
  /** With the option `names`: `schema.table`, or null if that is not certain. */
  name?: string | null;
}

/** A page that a record names. */
export interface BlockReference extends RelationFile {
  fork: Fork;
  block: number;
  /** The record holds a full-page image. */
  image: boolean;
  /** Redo initialises the page instead of reading it. */
  willInit: boolean;
}

interface FileWithPath extends RelationFile {
  /** Within the data directory, such as `base/5/16384`. */
  path: string;
}

/** What a record means besides its pages. Times are in ISO 8601. What a trace or text lacks is null. */
export interface RecordDetails {
  /** Of a commit or an abort. A prepared transaction's `xid` is not the record's. */
  transaction?: {
    xid: number | null;
    time: string | null;
    subxids: number[] | null;
    dropped: FileWithPath[];
  };
  created?: FileWithPath & { fork: Fork };
  /** `blocks` are left of it. */
  truncated?: FileWithPath & { blocks: number };
  restorePoint?: { name: string; time: string | null };
}

/** Consecutive records, with an array for each field. The arrays are yours to keep. */
export interface WalBatch {
  /** PostgreSQL's major version. */
  version: number;
  lsn: BigUint64Array;
  endLsn: BigUint64Array;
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

/** What `readWal` adds to a batch. The last four are empty unless they were asked for. */
export interface Meanings {
  /** JSON: an array of pairs, each a record's index and its `RecordDetails`. */
  details: string;
  names: (string | null)[];
  /** A place in `names`. */
  nameOfBlock: Uint32Array;
  mainData: Uint8Array;
  /** Where each record's ends. */
  mainDataEnd: Uint32Array;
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

export interface WalStats extends WalRange, RecordTotals {
  /** Null for text, which does not say. */
  segmentSize: number | null;
  /** In ISO 8601. Null if there is no commit, or the input does not say. */
  firstCommitTime: string | null;
  lastCommitTime: string | null;
  /** In order of id. */
  byRmgr: ({ rmgr: string } & RecordTotals)[];
  /** Every relation, the most referenced first. */
  byRelation: (Required<RelationFile> & ReferenceTotals)[];
  hotBlocks: (Required<RelationFile> &
    Pick<BlockReference, "fork" | "block"> & { blockRefs: number })[];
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

export interface TargetRelation {
  /** Its file just before, such as `base/5/16384`. Null for a partitioned table, which has none. */
  path: string | null;
  /** `schema.table` just before, or null if that is not certain. */
  name: string | null;
  /** The table's own name, which may be known where its schema's is not. */
  table: string | null;
  /** For a delete or an update. */
  rows: number | null;
  /** No restore has its rows. */
  unlogged: boolean;
}

export interface FoundTarget {
  /** "unknown" removed files, and the WAL does not show why. Later versions may add kinds. */
  kind:
    | "drop"
    | "truncate"
    | "drop-database"
    | "delete"
    | "update"
    | "rewrite"
    | "restore-point"
    | "unknown";
  xid: number | null;
  /** It was committed by `COMMIT PREPARED`. */
  prepared: boolean;
  /** It came before the end of the backup that was given, so only an earlier one can stop there. */
  withinBackup: boolean;
  /** Of the commit or the restore point, in ISO 8601. */
  time: string;
  lsn: bigint;
  /** Null if its name is not known. */
  database: string | null;
  /** Of a restore point. */
  name: string | null;
  /** For a delete or an update: in all of its relations. */
  rows: number | null;
  relations: TargetRelation[];
}

export interface FoundTargets extends WalRange {
  /** Set if a server would by default follow a later timeline than the one that was read. */
  timeline: number | null;
  /** `stopBefore` is set where stopping by the xid or the name would be wrong. */
  targets: (FoundTarget & { stopBefore: bigint | null })[];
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
  stats(request: SourceRequest & { top: number; names: boolean }): NativeJob<WalStats>;
  findTargets(request: SourceRequest & { minRows: number }): NativeJob<FoundTargets>;
  capture(request: SourceRequest & { output: string }): NativeJob<CaptureResult>;
  writeCacheTrace(request: SourceRequest & { output: string }): NativeJob<CacheTrace>;
  makeSpoolFolder(parent: string): { path: string; handle: Handle };
  openRecords(request: RecordsRequest, withMeanings: boolean): Handle;
  nextBatch(
    handle: Handle,
  ): NativeJob<IteratorResult<WalBatch & { meanings?: Meanings }, WalRange>>;
  /** Null if whoever reads `fd` left before the end. */
  dump(request: RecordsRequest & { format?: DumpFormat; fd: number }): NativeJob<WalRange | null>;
  /** Empty if it has none. */
  operationName(version: number, rmgr: number, info: number): string;
  /** By id, with null for one that is not in use. */
  rmgrNames(): (string | null)[];
}
