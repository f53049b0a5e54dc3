// What pg_wal tells of a restore's past. The server renames each segment that it fetches into
// place, so the files' times show how fast the archive has been, however briefly we watch.

import { segmentName } from "../postgres/segment-names.js";
import type { Observation } from "../postgres/watch.js";
import type { Pace } from "./looks.js";
import { changedSince } from "./phase.js";

export interface Restored {
  /** The start of the latest segment that came from the archive, and when it came. */
  segment: bigint;
  at: number;
  /** Undefined until there have been two. */
  pace?: Pace;
}

const MOST_SEGMENTS = 48;

/** Undefined if the segment that is being replayed lay in pg_wal already. Not for a stream. */
export function readRestored(pgdata: string, seen: Observation): Restored | undefined {
  const { position, timeline, control, startup, source } = seen;
  const size = BigInt(control.segmentSize);
  const arrival = (segment: bigint): number | undefined =>
    segment < 0n
      ? undefined
      : changedSince(
          startup?.pid,
          pgdata,
          "pg_wal",
          segmentName(timeline, segment, control.segmentSize),
        );
  // A file of the name that it waits for is a recycled one. An exact position at a segment's start
  // is the end of the one before.
  const isBefore =
    startup?.activity()?.awaitsSegment && (source !== "sql" || position % size === 0n);
  const to = position - (position % size) - (isBefore ? size : 0n);
  const at = arrival(to);
  if (at === undefined) return undefined;

  let [from, fromAt] = [to, at];
  for (let count = 0; count < MOST_SEGMENTS; count++) {
    const earlier = arrival(from - size);
    if (earlier === undefined || earlier > fromAt) break;
    [from, fromAt] = [from - size, earlier];
  }
  return { segment: to, at, pace: from < to ? { from, to, seconds: at - fromAt } : undefined };
}
