// The settings that decide what redo asks of the kernel.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { BLOCK_BYTES, MB } from "../core/units.js";
import { attempt } from "../linux/proc.js";
import { readSettings } from "./cluster.js";
import { isOn, type Settings, sizeSetting } from "./config-file.js";

export interface RedoSettings {
  /** In bytes. */
  sharedBuffers: number;
  /** Whether `recovery_prefetch` is in effect. False if the settings cannot be read. */
  prefetches: boolean;
  /** How many block references the prefetcher looks ahead, if it is in effect. */
  lookahead: number;
  /** The server opens only after a checkpoint that waits for the disk. */
  syncsAtEnd: boolean;
}

const FIRST_VERSION_WITH_PREFETCH = 15;
/** The server looks this many references ahead for each read that it may have in flight. */
const REFERENCES_A_READ = 4;

/** From the files, since a server in recovery mostly cannot be asked. */
export function readRedoSettings(pgdata: string, version: number): RedoSettings {
  const found = attempt(() => readSettings(pgdata));
  const settings: Settings = found ?? new Map();
  const given = Number(settings.get("maintenance_io_concurrency")?.value);
  const concurrency =
    Number.isInteger(given) && given >= 0 ? Math.min(given, 1000) : version >= 18 ? 16 : 10;
  const hasPrefetcher = version >= FIRST_VERSION_WITH_PREFETCH && concurrency > 0;
  const usualBuffers = 128 * MB;
  return {
    sharedBuffers:
      attempt(() => sizeSetting(settings, "shared_buffers", usualBuffers, BLOCK_BYTES)) ??
      usualBuffers,
    prefetches: hasPrefetcher && found !== undefined && isOn(settings, "recovery_prefetch"),
    lookahead: hasPrefetcher ? concurrency * REFERENCES_A_READ : 0,
    syncsAtEnd: isOn(settings, "fsync") && !existsSync(join(pgdata, "standby.signal")),
  };
}
