// Arithmetic on the stretches of a forecast.

import type { Stretch, Work } from "../core/bindings/forecast.js";
import { earlierOf, laterOf } from "../core/lsn.js";

const NO_WORK: Work = { cpuSeconds: 0, scanSeconds: 0, requests: 0, bytes: 0 };

/** The work between two positions, stretch by stretch. Each is taken to be even. */
export function piecesBetween(stretches: Stretch[], from: bigint, to: bigint): Work[] {
  return stretches.flatMap(({ startLsn, endLsn, ...work }) => {
    const overlap = earlierOf(endLsn, to) - laterOf(startLsn, from);
    return overlap > 0n ? plus(NO_WORK, work, Number(overlap) / Number(endLsn - startLsn)) : [];
  });
}

function plus(sum: Work, work: Work, times = 1): Work {
  return {
    cpuSeconds: sum.cpuSeconds + work.cpuSeconds * times,
    scanSeconds: sum.scanSeconds + work.scanSeconds * times,
    requests: sum.requests + work.requests * times,
    bytes: sum.bytes + work.bytes * times,
  };
}

export const workBetween = (stretches: Stretch[], from: bigint, to: bigint): Work =>
  piecesBetween(stretches, from, to).reduce((sum, work) => plus(sum, work), NO_WORK);

/** How much of that range the stretches cover, in bytes. */
export function coveredBetween(stretches: Stretch[], from: bigint, to: bigint): number {
  const lengths = stretches.map((each) => ({
    ...each,
    bytes: Number(each.endLsn - each.startLsn),
  }));
  return workBetween(lengths, from, to).bytes;
}

/**
 * Where a server that waits for reads has got to, within a segment: what it has read is cached, so
 * the reads that are left begin there.
 */
export function firstReads(stretches: Stretch[], from: bigint, to: bigint): bigint {
  const within = stretches.filter(({ startLsn, endLsn }) => endLsn > from && startLsn < to);
  const density = (each: Stretch): number => each.requests / Number(each.endLsn - each.startLsn);
  const densest = Math.max(0, ...within.map(density));
  const start = within.find((each) => density(each) > densest / 4)?.startLsn ?? from;
  return laterOf(start, from);
}
