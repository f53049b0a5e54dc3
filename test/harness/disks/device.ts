// What the kernel knows about reads: a block device's counters, and the page cache.

import { existsSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { pageCache } from "../../../lib/cache/page-cache.js";
import { run } from "../postgres/index.js";

export interface DeviceReads {
  /** Requests before the block layer merges them: reads completed plus reads merged. */
  reads: number;
  readBytes: number;
  /** Requests as the device saw them, after merging. */
  writes: number;
  writeBytes: number;
}

const SECTOR_BYTES = 512;
/** Longer than a throttle's time slice of 100 ms, in which a backlog may show no progress. */
const DRAINED_AFTER_MS = 250;
/** A device that others read too may never fall quiet. */
const SHARED_DRAIN_TIMEOUT_MS = 5000;

/** "major:minor" of the device that holds `path`. */
export function deviceNumber(path: string): string {
  const { dev } = statSync(path, { bigint: true });
  const major = (dev >> 8n) & 0xfffn;
  const minor = (dev & 0xffn) | ((dev >> 12n) & 0xfff00n);
  return `${major}:${minor}`;
}

/** The totals of the device that holds `path`, or null if it is on none, as on tmpfs or overlays. */
export function deviceReads(path: string): DeviceReads | null {
  const file = `/sys/dev/block/${deviceNumber(path)}/stat`;
  if (!existsSync(file)) return null;
  const fields = readFileSync(file, "utf8").trim().split(/\s+/).map(Number);
  const [completed = 0, merged = 0, sectors = 0, , writes = 0, , written = 0] = fields;
  const [readBytes, writeBytes] = [sectors * SECTOR_BYTES, written * SECTOR_BYTES];
  return { reads: completed + merged, readBytes, writes, writeBytes };
}

/** The reads since `before`, once those still queued have been served. Null if that is unknown. */
export async function readsSince(
  path: string,
  before: DeviceReads | null,
  { shared = true } = {},
): Promise<DeviceReads | null> {
  const deadline = Date.now() + SHARED_DRAIN_TIMEOUT_MS;
  let latest = deviceReads(path);
  while (before && latest) {
    await sleep(DRAINED_AFTER_MS);
    const now = deviceReads(path);
    if (now?.reads === latest.reads) {
      return {
        reads: now.reads - before.reads,
        readBytes: now.readBytes - before.readBytes,
        writes: now.writes - before.writes,
        writeBytes: now.writeBytes - before.writeBytes,
      };
    }
    if (shared && Date.now() > deadline) break;
    latest = now;
  }
  return null;
}

/** Writes out the files under `folders` and drops them, and nothing else, from the page cache. */
export async function evict(...folders: string[]): Promise<void> {
  await onFilesUnder(folders, "evict");
}

/** Reads the files under `folders` into the page cache. */
export async function preload(...folders: string[]): Promise<void> {
  await onFilesUnder(folders, "load");
}

/** Links are not followed: a pg_wal that lies elsewhere is left as it is. */
async function onFilesUnder(folders: string[], action: "evict" | "load"): Promise<void> {
  const files = (await run("find", [...folders, "-type", "f", "-print0"])).split("\0").slice(0, -1);
  if (files.length > 0) await pageCache(action, files);
}
