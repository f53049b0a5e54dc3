// The least that any policy could read, as the terminal and the HTML report both show it.

import type { LeastReads } from "../../core/bindings/simulate.js";
import { formatBytes } from "../../core/format.js";

/** How many times the fewest bytes a policy has read. */
export function timesLeast(readBytes: number | null, least: LeastReads): string {
  if (readBytes === null || least.readBytes === 0) return "n/a";
  return `${(readBytes / least.readBytes).toFixed(2)}x`;
}

export function explainLeast({ memoryBytes, requestBytes }: LeastReads): string {
  return (
    `"least" is what no policy can beat with ${formatBytes(memoryBytes)} of buffers and cache, and ` +
    `reads of up to ${formatBytes(requestBytes)}. Each figure is a floor by itself: the fewest ` +
    "reads usually take more bytes."
  );
}
