// What a prediction rests on, in words.

import { addon } from "../core/addon.js";
import type { Conditions } from "../core/bindings/simulate.js";
import { formatCount, formatSeconds } from "../core/format.js";
import { spelled } from "../core/spelled.js";
import { MB, sizeText } from "../core/units.js";
import { type Checked, presetOf } from "./analyze-options.js";
import type { Subject } from "./subject.js";

function describeDisk(conditions: Conditions, options: Checked): string {
  const { iops, bytesPerSecond, latencySeconds, readaheadBytes, requestBytes, firstTouchSeconds } =
    conditions;
  const figures =
    `${formatCount(iops)} IOPS, ${formatCount(bytesPerSecond / MB)} MiB/s, ` +
    `${Number((latencySeconds * 1000).toPrecision(3))} ms a read, ` +
    `${sizeText(readaheadBytes)} readahead, requests up to ${sizeText(requestBytes)}` +
    (firstTouchSeconds > 0
      ? `, ${formatCount(firstTouchSeconds * 1000)} ms more at each first touch`
      : "");
  if (options.disk === "measure") return `Disk, as measured by reading: ${figures}.`;
  if (options.disk) return `Disk ${options.disk}: ${figures}.`;
  if (presetOf(options)) {
    return spelled`No disk was described, so it is gp3: ${figures}. Give yours with --disk measure, a preset, or --iops, --throughput and --latency.`;
  }
  const missing = (["iops", "throughput", "latency"] as const)
    .filter((name) => options[name] === undefined)
    .map((name) => addon().spelled(`--${name}`));
  const rest = missing.length > 0 ? ` With no ${missing.join(" or ")}, NVMe's is taken.` : "";
  return `Disk: ${figures}.${rest}`;
}

/** For `replay` too. */
export function describeServer(
  {
    sharedBuffers,
    ioConcurrency,
    decodeBuffer,
  }: Pick<Conditions, "sharedBuffers" | "ioConcurrency" | "decodeBuffer">,
  source: string | undefined,
): string {
  return (
    `Server, from ${source ?? "PostgreSQL's defaults"} and the flags: shared_buffers ${sizeText(sharedBuffers)}, ` +
    `maintenance_io_concurrency ${ioConcurrency}, wal_decode_buffer_size ${sizeText(decodeBuffer)}.`
  );
}

function describeSupply({ fetchSeconds, fetchIntervalSeconds, walSharesDisk }: Conditions): string {
  if (fetchSeconds === 0) {
    return spelled`The server has the WAL in pg_wal. If it fetches it from an archive, give --fetch-time: what one restore_command takes.`;
  }
  const how =
    fetchIntervalSeconds === undefined
      ? "one after another"
      : "and walahead-restore runs them ahead";
  const where = walSharesDisk
    ? spelled`The segments are written to the same disk; if pg_wal has its own, add --separate-wal.`
    : "The segments are written to another disk.";
  return `Each restore_command takes ${formatSeconds(fetchSeconds)}, ${how}. ${where}`;
}

export function listAssumptions(
  { conditions, surveyed, cluster }: Subject,
  options: Checked,
): string[] {
  const { pageCache, cpuScale } = conditions;
  const when = conditions.assumeSizes === "grown" ? "after a crash" : "on a standby";
  return [
    describeDisk(conditions, options),
    describeServer(conditions, cluster.source),
    conditions.warmCache
      ? "The data files are all in the page cache, and shared buffers start empty."
      : `Shared buffers and ${sizeText(pageCache)} of page cache start empty; a warm server reads less.`,
    describeSupply(conditions),
    `The kernel reads ahead ${conditions.largeFolios ? "in" : "without"} large folios.`,
    surveyed.sizesInferred
      ? `Relation sizes are inferred from the WAL, as ${when}.`
      : "Relation sizes are known, and taken to be those from before this WAL.",
    `Redo's CPU time is a rough figure${cpuScale === 1 ? "" : `, scaled by ${cpuScale}`}. ` +
      "Writes share the disk's caps. Reading WAL and other users of the disk cost nothing.",
  ];
}
