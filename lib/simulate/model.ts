// The native model: WAL that has been read once, and can be recovered under any scenario.
import { addon } from "../core/addon.js";
import type { DiskFigures } from "../core/disk.js";
import { type Handle, NativeObject } from "../core/handle.js";
import { type JobOptions, type NativeJob, runJob } from "../core/job.js";
import type { WalRange } from "../wal/source.js";
import type { Counters, Policy } from "./server.js";

/** What is taken to be true of the server and its disk. Sizes are in bytes. */
export interface Conditions extends Required<DiskFigures> {
  /** Null if any number of reads may be queued. */
  queueDepth: number | null;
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
  /** Set only with `dsn`, for relations that the server knows. */
  name?: string;
}

export interface Prediction extends Reads {
  policy: Policy;
  counters: Counters;
  /** Until the last record is applied. */
  seconds: number;
  /** The part of `seconds` that redo spends waiting for the disk. */
  waitSeconds: number;
  /** How long after that the disk is still busy with prefetches. */
  backlogSeconds: number;
  /** `byRelation` has the 100 that waste the most, in that order. */
  wasted: Waste & { byRelation: (RelationId & Waste)[] };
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
  /** Relation sizes were guessed from the WAL, as `assumeSizes` says. */
  sizesInferred: boolean;
}

type Native<T> = NativeJob<Omit<T, "policy">[]>;

interface Functions {
  createModel(): Handle;
  loadModel(model: Handle, request: object): NativeJob<Surveyed & { systemId: string }>;
  predict(model: Handle, scenarios: Scenario[]): Native<Prediction>;
  nextDecisions(model: Handle, scenario?: Scenario): Native<Decision>;
}

/** @internal */
export class Model extends NativeObject {
  readonly #job: JobOptions;

  constructor(job: JobOptions) {
    super(addon<Functions>().createModel());
    this.#job = job;
  }

  /** Reads the WAL, in place of any that was read before. `systemId` is "0" if it has none. */
  load(request: object): Promise<Surveyed & { systemId: string }> {
    return runJob(() => addon<Functions>().loadModel(this.handle, request), this.#job);
  }

  /** Runs each distinct scenario once, and returns a function that finds its prediction. */
  async predict(scenarios: Scenario[]): Promise<(scenario: Scenario) => Prediction> {
    const keyOf = (scenario: Scenario) => JSON.stringify(Object.entries(scenario).sort());
    const distinct = new Map(scenarios.map((scenario) => [keyOf(scenario), scenario]));
    const start = () => addon<Functions>().predict(this.handle, [...distinct.values()]);
    const results = await runJob(start, this.#job);
    const byKey = new Map([...distinct.keys()].map((key, index) => [key, results[index]]));
    return (scenario) => ({ policy: scenario.policy, ...byKey.get(keyOf(scenario)) }) as Prediction;
  }

  async *decisions(scenario: Scenario): AsyncGenerator<Decision[]> {
    for (let first: Scenario | undefined = scenario; ; first = undefined) {
      const start = () => addon<Functions>().nextDecisions(this.handle, first);
      const batch = await runJob(start, this.#job);
      if (batch.length === 0) return;
      yield batch.map((decision) => ({ policy: scenario.policy, ...decision }));
    }
  }
}
