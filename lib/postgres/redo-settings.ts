// The settings that decide where redo gets its WAL, and what it asks of the kernel.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf, WalaheadError } from "../core/errors.js";
import { BLOCK_BYTES, KB, MB } from "../core/units.js";
import { attempt } from "../linux/proc.js";
import { automaticSettings, readSettings } from "./cluster.js";
import { isOn, type Settings, sizeSetting } from "./config-file.js";
import { releaseOf } from "./releases.js";

export interface RedoSettings {
  /** Undefined if they cannot be read. The fields below then have the server's defaults. */
  all?: Settings;
  /** Set if some or all could not be read: what is assumed, and why. */
  gap?: string;
  /** In bytes. */
  sharedBuffers: number;
  decodeBuffer: number;
  ioConcurrency: number;
  /** Whether `recovery_prefetch` is in effect. False if the settings cannot be read. */
  prefetches: boolean;
  /** How many block references the prefetcher looks ahead, if it is in effect. */
  lookahead: number;
  /** A signal file asks for archive recovery, and perhaps for a standby. */
  restores: boolean;
  isStandby: boolean;
  /** It has a backup_label, and so has not been started since it was restored. */
  isBackup: boolean;
  /** A checkpoint waits for the disk. */
  syncs: boolean;
  /** Undefined unless it is set, and a signal file has the server use it. */
  restoreCommand?: string;
}

/** The server looks this many references ahead for each read that it may have in flight. */
const REFERENCES_A_READ = 4;

function readWhatCanBeRead(pgdata: string): Pick<RedoSettings, "all" | "gap"> {
  try {
    return { all: readSettings(pgdata) };
  } catch (error) {
    if (!(error instanceof WalaheadError && error.code === "NOT_FOUND")) {
      return {
        gap: `The server's defaults are assumed, since its settings cannot be read: ${messageOf(error)}`,
      };
    }
    const all = attempt(() => automaticSettings(pgdata));
    const gap =
      "No postgresql.conf was found, so the server's defaults are assumed for all that postgresql.auto.conf leaves open. If it lies elsewhere, give its folder as the cluster.";
    return { all: all?.size ? all : undefined, gap };
  }
}

/** From the files, since a server in recovery mostly cannot be asked. */
export function readRedoSettings(pgdata: string, version: number): RedoSettings {
  const { all, gap } = readWhatCanBeRead(pgdata);
  const release = releaseOf(version);
  const settings: Settings = all ?? new Map();
  const bytes = (name: string, usual: number, unit: number): number =>
    attempt(() => sizeSetting(settings, name, usual, unit)) ?? usual;
  const given = Number(settings.get("maintenance_io_concurrency")?.value);
  const ioConcurrency =
    Number.isInteger(given) && given >= 0 ? Math.min(given, 1000) : release.defaultIoConcurrency;
  const hasPrefetcher = release.hasPrefetcher && ioConcurrency > 0;
  const isStandby = existsSync(join(pgdata, "standby.signal"));
  const restores = isStandby || existsSync(join(pgdata, "recovery.signal"));
  return {
    all,
    gap,
    sharedBuffers: bytes("shared_buffers", 128 * MB, BLOCK_BYTES),
    decodeBuffer: bytes("wal_decode_buffer_size", 512 * KB, 1),
    ioConcurrency,
    prefetches: hasPrefetcher && all !== undefined && isOn(settings, "recovery_prefetch"),
    lookahead: hasPrefetcher ? ioConcurrency * REFERENCES_A_READ : 0,
    isStandby,
    isBackup: existsSync(join(pgdata, "backup_label")),
    restores,
    syncs: isOn(settings, "fsync"),
    restoreCommand: (restores && settings.get("restore_command")?.value) || undefined,
  };
}
