// native/addon/forecast.cc: the work that is left in a recovery that is under way.
import type { NativeJob } from "./runtime.js";
import type { Scenario } from "./simulate.js";
import type { SourceRequest, WalTarget } from "./wal.js";

export interface ForecastRequest extends SourceRequest, Partial<Scenario> {
  pgdata: string;
  policy: "off" | "window";
  /** Replay has got at least this far. */
  position: bigint;
  /** Where recovery stops, if before the end of the WAL; or what to look for, and from where. */
  stop?: bigint;
  target?: WalTarget;
  searchFrom?: bigint;
  /** No more than this is dirty in the page cache. */
  dirtyBytes?: number;
  /** WAL that cannot be read in this time is sampled. */
  budgetSeconds: number;
}

export interface Work {
  cpuSeconds: number;
  /** The part of that spent on searching shared buffers for the pages of dropped relations. */
  scanSeconds: number;
  requests: number;
  bytes: number;
}

/** Its requests are reads. */
export interface Stretch extends Work {
  startLsn: bigint;
  endLsn: bigint;
}

export interface Forecast {
  /** The end of the WAL that follows the position without a gap. */
  walEndLsn: bigint;
  /** Null if the target was not found, and then it is not before `searchedLsn`. */
  targetLsn: bigint | null;
  searchedLsn: bigint;
  /** In order, and without gaps from the position on. Those before it have no reads. */
  stretches: Stretch[];
  /** Their requests are writes: the short ones, which cost IOPS, and the long ones, which cost bytes. */
  checkpoint: Work[];
  /** How much of the WAL that is left was read. */
  readShare: number;
  /** How many of the reads are prefetches of pages that redo then replaces without reading them. */
  luredShare: number;
}

export interface ForecastBindings {
  forecast(request: ForecastRequest): NativeJob<Forecast>;
}
