// How the running kernel reads the volume under a folder, and how fast that volume is.

import { statfsSync } from "node:fs";
import { release } from "node:os";
import { addon } from "../core/addon.js";
import type { MeasuredDisk } from "../core/bindings/device.js";
import { type JobOptions, runJob } from "../core/job.js";
import { attempt } from "./proc.js";

const EXT4 = 0xef53;
const XFS = 0x58465342;
/** The first kernel in which each file system caches files in large folios. */
const LARGE_FOLIOS_SINCE = new Map<number, [major: number, minor: number]>([
  [EXT4, [6, 16]],
  [XFS, [5, 18]],
]);

/** With no folder, the file system is taken to be ext4. */
export function hasLargeFolios(folder?: string, kernel = release()): boolean {
  const type = folder === undefined ? undefined : attempt(() => statfsSync(folder).type);
  const since = LARGE_FOLIOS_SINCE.get(type ?? EXT4);
  const [major = 0, minor = 0] = kernel.split(".").map((part) => Number.parseInt(part, 10));
  return since !== undefined && (major - since[0] || minor - since[1]) >= 0;
}

/** Reads at full speed for that long, which slows the volume's other users meanwhile. */
export function measureDisk(
  folder: string,
  seconds: number,
  job: JobOptions,
): Promise<MeasuredDisk> {
  return runJob(() => addon().tryDisk(folder, seconds), job);
}
