// What `analyze` takes, and the conditions that follow from it.

import { addon } from "../core/addon.js";
import type { MeasuredDisk } from "../core/bindings/device.js";
import type { DiskFigures } from "../core/bindings/planner.js";
import type { Conditions } from "../core/bindings/simulate.js";
import {
  type DiskOptions,
  type DiskPreset,
  diskPresets,
  diskSchema,
  overriding,
} from "../core/disk.js";
import {
  type Duration,
  duration,
  flag,
  integer,
  oneOf,
  type Parsed,
  positive,
  type Size,
  size,
  text,
} from "../core/options.js";
import { GB, KB, MB } from "../core/units.js";
import { dsn } from "../postgres/connection.js";
import { releaseOf } from "../postgres/releases.js";
import { type WalOptions, walSchema } from "../wal/source.js";
import { type ServerOptions, serverSchema } from "./server.js";
import { sweepRequests } from "./sweeps.js";

/** With no disk option, the disk is `gp3`. With figures and no preset, the rest are `nvme`'s. */
export interface AnalyzeOptions extends WalOptions, ServerOptions, Omit<DiskOptions, "disk"> {
  /** A kind of disk, or `"measure"` to read the cluster's own for a few seconds. */
  disk?: DiskPreset | "measure";
  /** The kernel's readahead. */
  readahead?: Size;
  /** On a volume made from a snapshot, what the first use of each 512kB waits. Default 0. */
  firstTouch?: Duration;
  /** Whether the file system caches in large folios. Default: as on this kernel. */
  largeFolios?: boolean;
  /** `pg_wal` lies on another disk than the data. Default: as in the cluster, or else false. */
  separateWal?: boolean;
  /**
   * A server that gives names and the defaults of the server's options. With an empty `wal`, its
   * own WAL is read. A standby's is sampled from its replay position.
   */
  dsn?: string;
  /** How much WAL is read where `dsn` chooses the range. Default 512MB. */
  sample?: Size;
  /** Reads that may be outstanding before a prefetch waits. Default: 256 for a preset, else any. */
  queueDepth?: number;
  /** The memory that the kernel can cache data files in. Default 4GB. */
  pageCache?: Size;
  /** The data files are all cached already. */
  warmCache?: boolean;
  /** How much `merged` may warm ahead of replay. Default: half the page cache, up to 1GB. */
  maxCache?: Size;
  /** Multiplies the processor time that redo is taken to need. Default 1. */
  cpuScale?: number;
  /**
   * Any of `window`, `io-concurrency`, `shared-buffers` and `iops`, each perhaps with its values:
   * `["window", "iops=500,3000"]`.
   */
  sweep?: string | readonly string[];
  /** Writes a self-contained report to this file. It adds the sweep `window`. */
  html?: string;
}

/** @internal */
export const analyzeSchema = {
  ...walSchema,
  ...serverSchema,
  ...diskSchema,
  disk: oneOf(...(Object.keys(diskPresets) as DiskPreset[]), "measure"),
  readahead: size(0, 64 * MB),
  firstTouch: duration,
  largeFolios: flag,
  separateWal: flag,
  dsn,
  sample: size(64 * KB),
  queueDepth: integer(1, 65_536),
  pageCache: size(MB),
  warmCache: flag,
  maxCache: size(MB),
  cpuScale: positive,
  sweep: sweepRequests,
  html: text,
};

/** @internal */
export type Checked = Parsed<typeof analyzeSchema>;

/** Linux's default `nr_requests` for a device with an I/O scheduler. */
const DEVICE_QUEUE_DEPTH = 256;

/**
 * The preset that the disk starts from, if it is not described by figures alone.
 * @internal
 */
export function presetOf({ disk, iops, throughput, latency }: Checked): DiskPreset | undefined {
  if (disk === "measure") return undefined;
  return disk ?? ((iops ?? throughput ?? latency) === undefined ? "gp3" : undefined);
}

/** @internal */
export interface Surroundings {
  /** For `disk: "measure"`. */
  measured?: MeasuredDisk & DiskFigures;
  /** The cluster, if one is known, and where its pg_wal lies. */
  pgdata?: string;
  separateWal: boolean;
}

/** @internal */
export function conditionsOf(
  options: Checked,
  version: number,
  { measured, pgdata, separateWal }: Surroundings,
): Conditions {
  const preset = presetOf(options);
  const pageCache = options.pageCache ?? 4 * GB;
  const { firstTouch, fetchTime = 0 } = options;
  return {
    ...(overriding(measured ?? diskPresets[preset ?? "nvme"], options) as Conditions),
    queueDepth: options.queueDepth ?? (preset || measured ? DEVICE_QUEUE_DEPTH : null),
    firstTouchSeconds:
      firstTouch === undefined ? (measured?.firstTouchSeconds ?? 0) : firstTouch / 1000,
    ...(measured && { requestSeconds: measured.requestSeconds }),
    largeFolios: options.largeFolios ?? addon().hasLargeFolios(pgdata),
    fetchSeconds: fetchTime / 1000,
    walSharesDisk: !(options.separateWal ?? separateWal),
    pageCache,
    warmCache: options.warmCache ?? false,
    maxCache: options.maxCache ?? Math.min(Math.floor(pageCache / 2), GB),
    sharedBuffers: options.sharedBuffers ?? 128 * MB,
    ioConcurrency: options.ioConcurrency ?? releaseOf(version).defaultIoConcurrency,
    decodeBuffer: options.decodeBuffer ?? 512 * KB,
    assumeSizes: options.assumeSizes ?? "start",
    cpuScale: options.cpuScale ?? 1,
  };
}
