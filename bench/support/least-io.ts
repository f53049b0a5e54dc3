// The least time in which a volume can do a recovery's I/O, worked out from the WAL alone.

import { checkOptions } from "../../lib/core/options.js";
import { MB } from "../../lib/core/units.js";
import { analyzeSchema } from "../../lib/simulate/analyze-options.js";
import { openSubject } from "../../lib/simulate/subject.js";
import type { RigSpec } from "../../test/harness/disks/disks.js";
import type { Workload } from "./workloads.js";

/** Between two blocks of one 256 kB request. */
const MAX_GAP = 30;

/**
 * Each page whose first use is a read is read once, and each page that is used is written once,
 * with unlimited memory and foresight. Reads may bridge gaps; writes cannot.
 */
export async function leastIoSeconds(
  workload: Workload,
  spec: RigSpec,
  { withWrites = true } = {},
): Promise<number> {
  const { walDir, baseDir: pgdata, startLsn: start, warmCache } = workload;
  const options = checkOptions({ pgdata, start, warmCache, requestSize: "256kB" }, analyzeSchema);
  const { model, conditions, close } = await openSubject(walDir, options);
  const least = await model.leastIo(conditions, MAX_GAP).finally(close);
  const { writes, writeBytes } = spec.shared && withWrites ? least : { writes: 0, writeBytes: 0 };
  const times = least.readsByGap.map(({ reads, readBytes }) =>
    Math.max((reads + writes) / spec.iops, (readBytes + writeBytes) / (spec.throughput * MB)),
  );
  return Math.min(...times);
}
