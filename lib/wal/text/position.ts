// An LSN as its two halves. A bigint for each line would take as long as the rest of the parsing.

import { formatLsn } from "../../core/lsn.js";

export interface Position {
  readonly high: number;
  readonly low: number;
}

const HALF = 2 ** 32;

export const compare = (a: Position, b: Position): number => a.high - b.high || a.low - b.low;

export function advance({ high, low }: Position, bytes: number): Position {
  const sum = low + bytes;
  return sum < HALF ? { high, low: sum } : { high: high + 1, low: sum - HALF };
}

export const formatPosition = ({ high, low }: Position): string =>
  formatLsn((BigInt(high) << 32n) | BigInt(low));
