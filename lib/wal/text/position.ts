// An LSN as its two halves. Parsing a bigint for each line would be slow.

import { formatLsn } from "../../core/lsn.js";

export interface Position {
  high: number;
  low: number;
}

const HALF = 2 ** 32;

export const compare = (a: Position, b: Position): number => a.high - b.high || a.low - b.low;

/** Sets `target` to `bytes` after a position. */
export function place(target: Position, { high, low }: Position, bytes = 0): void {
  const sum = low + bytes;
  target.high = sum < HALF ? high : high + 1;
  target.low = sum < HALF ? sum : sum - HALF;
}

export const formatPosition = ({ high, low }: Position): string =>
  formatLsn((BigInt(high) << 32n) | BigInt(low));
