// The one rule for whether recovery_prefetch should be on. `analyze`, `status`, `follow` and
// `recover` each bring what they know of the two settings.

import type { PlannerStatus } from "../core/bindings/read-ahead.js";

/** Predicted times are good to about 30%; see docs/model.md. */
export const TIME_ERROR = 1.3;
/** Below this, a ratio rests on a handful of reads. */
const NEGLIGIBLE_SECONDS = 0.02;
/** Predicted reads are good to about 25%, or 500. */
const READS_ERROR = 1.25;
const FEW_READS = 500;

export interface PrefetchEvidence {
  /** Redo under each setting. */
  on: { reads: number; seconds?: number };
  off: { reads: number; seconds?: number };
  /** walahead reads ahead. Redo then waits for no read that it needs, so the times say nothing. */
  isReadAhead?: boolean;
  /** The pages that redo comes back to do not fit in the page cache. */
  isOutgrown?: boolean;
}

export const isClearlyFaster = (seconds = Number.NaN, other = Number.NaN): boolean =>
  other > Math.max(seconds * TIME_ERROR, seconds + NEGLIGIBLE_SECONDS);

/** Why it should be off. Undefined if the server's default should stand. */
export function whyPrefetchOff({ on, off, isReadAhead, isOutgrown }: PrefetchEvidence) {
  if (!isReadAhead && isClearlyFaster(on.seconds, off.seconds)) return undefined;
  if (on.reads > Math.max(off.reads * READS_ERROR, off.reads + FEW_READS)) return "wasted-reads";
  if (isReadAhead) return isOutgrown ? "small-cache" : undefined;
  return isClearlyFaster(off.seconds, on.seconds) ? "slower" : undefined;
}

/** The rule, on what a planner has seen of the WAL while it reads ahead. */
export const whyPrefetchOffBeside = ({ neededBlocks, wastedPrefetches, outgrown }: PlannerStatus) =>
  whyPrefetchOff({
    on: { reads: neededBlocks + wastedPrefetches },
    off: { reads: neededBlocks },
    isReadAhead: true,
    isOutgrown: outgrown,
  });

export const DEEP_IO_CONCURRENCY = 256;
