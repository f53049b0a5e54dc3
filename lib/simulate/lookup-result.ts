import type { Conditions, Counters, Policy, Reads, Surveyed } from "../core/bindings/simulate.js";

/** One policy at one capacity. */
export interface LookupPoint extends Reads {
  policy: Policy;
  /** What it really holds: `hash` rounds up to a power of two, from 4. */
  capacity: number;
  counters: Counters;
  /** Prefetches that read a page from the device which redo then did not use. */
  wastedPrefetches: number;
  /** How often its memory is asked over the whole WAL. */
  lookups: number;
  /** Measured on this machine. Null for a policy of your own. */
  cost: {
    /** The median of the passes. */
    nsPerLookup: number;
    /** Their range over that median. */
    spread: number;
    /** Of the fastest pass, and of the slowest. */
    nsRange: [number, number];
    /** The look-ups in each pass. */
    timedLookups: number;
    /** For all of `lookups`. */
    seconds: number;
    memoryBytes: number;
  } | null;
  /** Redo as `analyze` predicts it, and the look-ups' `cost.seconds`. */
  seconds: number;
}

export interface LookupResult extends Surveyed {
  /** By policy, and then by capacity. */
  points: LookupPoint[];
  /** Redo with `recovery_prefetch` off, to compare with. */
  off: Reads & { seconds: number };
  /** What made this result: the version of walahead, the paths that it read, and the processor. */
  madeFrom: { walahead: string; wal: string[]; pgdata: string | null; cpu: string | null };
  conditions: Conditions;
  /** The conditions, and what the model leaves out, in words. */
  assumptions: string[];
}
