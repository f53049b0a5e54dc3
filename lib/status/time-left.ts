// The work that is left, at the prices that have been learned.

import type { Forecast } from "../core/bindings/forecast.js";
import { earlierOf } from "../core/lsn.js";
import { checkpointSeconds, type Prices, redoSeconds } from "./prices.js";
import { coveredBetween, piecesBetween } from "./work.js";

export interface Remainder {
  forecast: Forecast;
  /** Replay was at `position` this long ago, and has not been seen beyond `bound`. */
  position: bigint;
  secondsSince: number;
  bound: bigint;
  end: bigint;
  segmentSize: number;
  /** For a restore: the calls of the command after the last segment, and their time if it is known. */
  lastCalls?: { count: number; seconds?: number };
  /** The last checkpoint waits for the disk. */
  syncs: boolean;
}

/** What the forecast does not reach, such as WAL that has arrived since, is taken to be like the rest. */
export function replaySeconds(
  { stretches }: Forecast,
  from: bigint,
  to: bigint,
  prices: Prices,
): number {
  if (to <= from) return 0;
  const priced = (start: bigint, end: bigint): number =>
    piecesBetween(stretches, start, end).reduce((sum, work) => sum + redoSeconds(work, prices), 0);
  const known = coveredBetween(stretches, from, to);
  const first = known > 0 ? from : 0n;
  const perByte = priced(first, to) / (coveredBetween(stretches, first, to) || 1);
  return priced(from, to) + (Number(to - from) - known) * perByte;
}

/** Until the last record that replay can have reached without being seen to move. */
export function secondsToBound(remainder: Remainder, prices: Prices): number {
  const { forecast, position, bound, end } = remainder;
  return replaySeconds(forecast, position, earlierOf(bound, end), prices) + prices.segmentSeconds;
}

export function secondsLeft(remainder: Remainder, prices: Prices): number {
  const { forecast, position, secondsSince, bound, end, segmentSize, lastCalls, syncs } = remainder;
  const size = BigInt(segmentSize);
  const fetches = end > position ? Number((end - 1n) / size - position / size) : 0;
  const tail = lastCalls ? lastCalls.count * (lastCalls.seconds ?? prices.segmentSeconds) : 0;
  const whole =
    replaySeconds(forecast, position, end, prices) + fetches * prices.segmentSeconds + tail;
  const done = Math.min(secondsSince, bound >= end ? whole : secondsToBound(remainder, prices));
  return whole - done + (syncs ? checkpointSeconds(forecast.checkpoint, prices) : 0);
}
