// What a prediction rests on, in words.

import type { Conditions } from "../core/bindings/simulate.js";
import { formatCount } from "../core/format.js";
import { MB, sizeText } from "../core/units.js";
import { type Checked, presetOf } from "./analyze-options.js";

function describeDisk(conditions: Conditions, options: Checked): string {
  const { iops, bytesPerSecond, latencySeconds, readaheadBytes, requestBytes } = conditions;
  const figures =
    `${formatCount(iops)} IOPS, ${formatCount(bytesPerSecond / MB)} MiB/s, ` +
    `${Number((latencySeconds * 1000).toPrecision(3))} ms a read, ` +
    `${sizeText(readaheadBytes)} readahead, requests up to ${sizeText(requestBytes)}`;
  if (options.disk) return `Disk ${options.disk}: ${figures}.`;
  if (presetOf(options)) {
    return `No disk was described, so it is gp3: ${figures}. Give yours with --disk or --iops, --throughput and --latency.`;
  }
  const missing = (["iops", "throughput", "latency"] as const)
    .filter((name) => options[name] === undefined)
    .map((name) => `--${name}`);
  const rest = missing.length > 0 ? ` With no ${missing.join(" or ")}, NVMe's is taken.` : "";
  return `Disk: ${figures}.${rest}`;
}

export function listAssumptions(
  conditions: Conditions,
  options: Checked,
  sizesInferred: boolean,
): string[] {
  const { sharedBuffers, ioConcurrency, decodeBuffer, pageCache, cpuScale } = conditions;
  const when = conditions.assumeSizes === "grown" ? "after a crash" : "on a standby";
  return [
    describeDisk(conditions, options),
    `Server: shared_buffers ${sizeText(sharedBuffers)}, maintenance_io_concurrency ` +
      `${ioConcurrency}, wal_decode_buffer_size ${sizeText(decodeBuffer)}.`,
    conditions.warmCache
      ? "The data files are all in the page cache, and shared buffers start empty."
      : `Shared buffers and ${sizeText(pageCache)} of page cache start empty; a warm server reads less.`,
    sizesInferred
      ? `Relation sizes are inferred from the WAL, as ${when}.`
      : "Relation sizes are known, and taken to be those from before this WAL.",
    `Redo's processor time is a rough figure${cpuScale === 1 ? "" : `, scaled by ${cpuScale}`}. ` +
      "Writes, WAL reads and other users of the disk cost nothing.",
  ];
}
