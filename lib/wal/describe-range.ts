import type { WalRange } from "../core/bindings/wal.js";
import { formatBytes, plural } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";

/** Where and why reading stopped, as a sentence. */
export function describeEnd({ endLsn, endReason, endDetail }: WalRange): string {
  const what = endReason === "range-end" ? "Stopped" : "End of WAL";
  return `${what} at ${formatLsn(endLsn)}: ${endDetail}.`;
}

export function describeRange(range: WalRange & { records: number }): string {
  const { version, records, startLsn, endLsn } = range;
  const span = `${formatLsn(startLsn)} to ${formatLsn(endLsn)} (${formatBytes(Number(endLsn - startLsn))})`;
  return `PostgreSQL ${version}: ${plural(records, "record")}, ${span}.\n${describeEnd(range)}`;
}

/** For results that have no other place for what was taken from a cluster. */
export const describeEndAndBasis = (range: WalRange): string =>
  [describeEnd(range), ...(range.assumptions ?? [])].join("\n");
