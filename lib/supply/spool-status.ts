// What walahead-restore says of itself. It is a native program; native/restore/report.cc writes this.

import { statSync } from "node:fs";
import { join } from "node:path";
import { attempt, readText } from "../linux/proc.js";

/** Counts are since its background process began. */
export interface RestoreStatus {
  /** Segments that it aims to hold ahead of the server. 0 at the end of the archive. */
  window: number;
  /** Those that are in the spool, checked and synced. */
  ready: number;
  /** Fetches under way, and how many it aims for. */
  running: number;
  jobs: number;
  spoolBytes: number;
  /** Fetches ahead that gave a segment, and that did not. */
  fetches: number;
  failedFetches: number;
  /** The median of the latest fetches. Null before the first. */
  fetchSeconds: number | null;
  /** Segments that the server got from the spool. */
  served: number;
  /** Calls for which the command was run as the server would have run it. */
  ownRuns: number;
  /** How many of the served segments the server had to wait for, and for how long in all. */
  waits: number;
  waitSeconds: number;
  /** Data pages that it has read ahead. */
  warmedBlocks: number;
}

/** A living process writes the file every 5 s. */
const STALE_MS = 15_000;

/** Null unless walahead-restore is at work. The file is written in place, so `latest` stands in for a torn read. */
export function readRestoreStatus(
  pgdata: string,
  latest: RestoreStatus | null,
): RestoreStatus | null {
  const path = join(pgdata, "pg_wal", "walahead-spool", "status.json");
  const writtenAt = attempt(() => statSync(path, { throwIfNoEntry: false }))?.mtimeMs;
  if (writtenAt === undefined || Date.now() - writtenAt > STALE_MS) return null;
  return attempt<RestoreStatus>(() => JSON.parse(readText(path) ?? "")) ?? latest;
}
