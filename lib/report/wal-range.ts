import { formatLsn } from "../lsn.js";
import type { WalRange } from "../source.js";

/** Where and why reading stopped, as a sentence. */
export function describeEnd({ endLsn, endReason, endDetail }: WalRange): string {
  const what = endReason === "range-end" ? "Stopped" : "End of WAL";
  return `${what} at ${formatLsn(endLsn)}: ${endDetail}.`;
}
