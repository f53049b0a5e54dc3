// native/addon/replay.cc and analyze.cc: recovery on scratch files, and on a modelled disk.

import type { DiskFigures, PlannerRequest } from "./planner.js";
import type { Handle, NativeJob } from "./runtime.js";
import type { ObstacleQuery } from "./server.js";
import type { SourceRequest, WalRange } from "./wal.js";

export const policyKinds = ["off", "window", "window-fpw", "hash", "merged"] as const;

type PolicyKind = (typeof policyKinds)[number];

/**
 * A capacity may follow a colon: entries, or for `merged` the blocks that may be warmed ahead. Any
 * other text is the name of an `OwnPolicy`.
 */
export type Policy = PolicyKind | `${Exclude<PolicyKind, "off">}:${number}` | (string & {});

/** As in `pg_stat_recovery_prefetch`. */
export interface Counters {
  prefetch: number;
  hit: number;
  skipInit: number;
  skipNew: number;
  skipFpw: number;
  skipRep: number;
}

export interface ReplayRequest extends SourceRequest, PlannerRequest {
  policy: Policy[];
  repeat: number;
  scratch: string;
  maxScratch?: number;
  engine?: "fadvise" | "pread";
  direct?: boolean;
  warmCache?: boolean;
  pipeline?: boolean;
  assumeSizes?: "start" | "grown";
  sharedBuffers?: number;
  ioConcurrency?: number;
  decodeBuffer?: number;
  fetchSeconds?: number;
}

export interface PolicyRun {
  policy: Policy;
  counters: Counters;
  /** Requests to the device, before the block layer merges them; null if there is no such device. */
  reads: number | null;
  /** Null if the kernel keeps no count. */
  readBytes: number | null;
  least: LeastReads;
  /** Requests as the device saw them, with the last checkpoint's; null if there is no such device. */
  writes: number | null;
  writeBytes: number | null;
  /** Without set-up, the last flush or the digest. */
  seconds: number;
  /** With the last checkpoint, and with `fetchTime` added for each call of the restore command. */
  secondsUntilOpen: number;
  /** The whole process's processor time over those seconds. */
  cpuSeconds: number;
  /** The `seconds` of every repeat, in order. */
  samples: number[];
  /** A hash of every page that was touched. It is the same for all policies and engines. */
  digest: string;
  /** The producer decodes. The consumer applies, and decodes whatever the producer has not. */
  threads: {
    producerBusySeconds: number;
    producerWaitSeconds: number;
    consumerBusySeconds: number;
    consumerWaitSeconds: number;
  };
}

export interface ReplayResult extends WalRange {
  records: number;
  /** Relation sizes were guessed from the WAL, as `assumeSizes` says. */
  sizesInferred: boolean;
  scratchBytes: number;
  pipeline: boolean;
  policies: PolicyRun[];
}

export type NativeRun = Omit<PolicyRun, "policy" | "samples" | "least">;

/** What is taken to be true of the server and its disk. Sizes are in bytes. */
export interface Conditions extends Required<DiskFigures> {
  /** Null if any number of reads may be queued. */
  queueDepth: number | null;
  firstTouchSeconds: number;
  /** The processor time of one read, where that was measured. */
  requestSeconds?: number;
  largeFolios: boolean;
  /** What one restore command takes; 0 where the WAL lies in pg_wal. */
  fetchSeconds: number;
  /** Fetched segments are written to the disk that holds the data. */
  walSharesDisk: boolean;
  /** Set where walahead-restore fetches ahead: how soon one segment follows another. */
  fetchIntervalSeconds?: number;
  pageCache: number;
  warmCache: boolean;
  maxCache: number;
  sharedBuffers: number;
  ioConcurrency: number;
  decodeBuffer: number;
  assumeSizes: "start" | "grown";
  cpuScale: number;
}

export interface Scenario extends Conditions {
  policy: Policy;
}

export interface Reads {
  /** Requests to the device, before the block layer merges them. */
  reads: number;
  readBytes: number;
}

/**
 * What no policy can beat. Each figure is a floor by itself, since the fewest requests usually take
 * more than the fewest bytes.
 */
export interface LeastReads extends Reads {
  /** Shared buffers and the page cache together. */
  memoryBytes: number;
  /** The largest read that counts as one. */
  requestBytes: number;
}

export interface LeastIo {
  least: LeastReads;
  /** What covers the pages whose first use is a read, if a request may span gaps of 0, 1, ... blocks. */
  readsByGap: Reads[];
  /** What covers the pages that are used, with no gaps. */
  writes: number;
  writeBytes: number;
}

export interface FioLog extends Reads {
  /** The size of the log. */
  bytes: number;
  /** The one file that the log names, relative to where fio runs, and the size that it must have. */
  dataFile: string;
  dataBytes: number;
}

/**
 * Why a page was read for nothing: redo replaced it with an `image` or would `init`ialise it; it was
 * `evicted` or `dropped` first; or redo never asked for it, and either the kernel's `readahead` or
 * the policy did (`unneeded`).
 */
export type WasteCause = "image" | "init" | "evicted" | "dropped" | "readahead" | "unneeded";

/** `reads` counts requests none of whose pages were used, and `readBytes` every unused page. */
export interface Waste extends Reads {
  byCause: Record<WasteCause, Reads>;
}

export interface RelationId {
  tablespace: number;
  database: number;
  /** The relfilenumber. */
  relation: number;
  /** Set where it is known: from the server of `dsn`, or from a data directory and its WAL. */
  name?: string;
}

export interface Prediction extends Reads {
  policy: Policy;
  counters: Counters;
  /** Requests as the device sees them, with the last checkpoint's. */
  writes: number;
  writeBytes: number;
  /** Until the last record is applied, without the waits for the archive. */
  seconds: number;
  /** Those waits, and the last checkpoint. */
  fetchSeconds: number;
  checkpointSeconds: number;
  /** The sum of those three. */
  secondsUntilOpen: number;
  /** The part of `seconds` spent searching shared buffers for the pages of dropped relations. */
  scanSeconds: number;
  /** The part of `seconds` that redo spends waiting for the disk. */
  waitSeconds: number;
  /** How long after that the disk is still busy with prefetches. */
  backlogSeconds: number;
  /** `byRelation` has the 100 that waste the most, in that order. */
  wasted: Waste & {
    byRelation: (RelationId & Waste)[];
    /** Those of its `reads` that the policy asked for, and not the kernel. */
    prefetches: number;
  };
  /** The reads started in each of 50 equal stretches of the WAL. */
  readsAlongWal: number[];
}

export interface Decision extends RelationId {
  policy: Policy;
  lsn: bigint;
  fork: "main" | "fsm" | "vm" | "init";
  block: number;
  /** A column of `pg_stat_recovery_prefetch`, or `other_fork`, which the server does not count. */
  outcome: "prefetch" | "hit" | "skip_init" | "skip_new" | "skip_fpw" | "skip_rep" | "other_fork";
}

export interface Surveyed extends WalRange {
  records: number;
  /** 16MB where the input does not say. */
  segmentSize: number;
  /** The pages that the WAL touches. */
  touchedBytes: number;
  /** Relation sizes were guessed from the WAL, as `assumeSizes` says. */
  sizesInferred: boolean;
}

export interface LookUpTiming {
  /** In each pass. */
  timedLookups: number;
  memoryBytes: number;
  /** Nanoseconds a look-up, in each pass. */
  samples: number[];
}

/** `bridge` has the policies that are not built in; see policy-bridge.ts. */
export interface SimulateBindings {
  /** `runs` is by policy, and then by repeat. */
  replay(
    request: ReplayRequest,
    bridge?: Handle,
  ): NativeJob<Omit<ReplayResult, "policies"> & { runs: NativeRun[][]; least: LeastReads }>;
  createModel(): Handle;
  /** With `mustOpen`, it fails with WILL_NOT_OPEN if that cluster's server would not. */
  loadModel(
    model: Handle,
    request: SourceRequest & { mustOpen?: ObstacleQuery },
  ): NativeJob<Surveyed & { systemId: string }>;
  /** Null unless the WAL was loaded with a cluster, and the name is certain. */
  relationName(model: Handle, relation: RelationId): string | null;
  predict(
    model: Handle,
    scenarios: (Scenario & PlannerRequest)[],
    bridge?: Handle,
  ): NativeJob<Omit<Prediction, "policy">[]>;
  leastIo(model: Handle, scenario: Scenario & PlannerRequest, maxGap: number): NativeJob<LeastIo>;
  writeFioLog(
    model: Handle,
    scenario: Scenario & PlannerRequest,
    output: string,
    bridge?: Handle,
  ): NativeJob<FioLog>;
  /** With a scenario it starts afresh; without one it goes on. */
  nextDecisions(
    model: Handle,
    scenario?: Scenario & PlannerRequest,
    bridge?: Handle,
  ): NativeJob<Omit<Decision, "policy">[]>;
  /** Each structure is "window:N" or "hash:N". */
  timeLookUps(model: Handle, structures: string[], repeat: number): NativeJob<LookUpTiming[]>;
}
