// What `analyze` takes, and the conditions that follow from it.

import type { Conditions } from "../core/bindings/simulate.js";
import { type DiskOptions, type DiskPreset, diskFigures, diskSchema } from "../core/disk.js";
import { flag, integer, type Parsed, positive, type Size, size, text } from "../core/options.js";
import { GB, KB, MB } from "../core/units.js";
import { type WalOptions, walSchema } from "../wal/source.js";
import { type ServerOptions, serverSchema } from "./server.js";
import { sweepRequests } from "./sweeps.js";

/** With no disk option, the disk is `gp3`. With figures and no preset, the rest are `nvme`'s. */
export interface AnalyzeOptions extends WalOptions, ServerOptions, DiskOptions {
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
  dsn: text,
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
  return disk ?? ((iops ?? throughput ?? latency) === undefined ? "gp3" : undefined);
}

/** @internal */
export function conditionsOf(options: Checked, version: number): Conditions {
  const preset = presetOf(options);
  const pageCache = options.pageCache ?? 4 * GB;
  return {
    ...(diskFigures({ ...options, disk: preset ?? "nvme" }) as Conditions),
    queueDepth: options.queueDepth ?? (preset ? DEVICE_QUEUE_DEPTH : null),
    pageCache,
    warmCache: options.warmCache ?? false,
    maxCache: options.maxCache ?? Math.min(Math.floor(pageCache / 2), GB),
    sharedBuffers: options.sharedBuffers ?? 128 * MB,
    ioConcurrency: options.ioConcurrency ?? (version >= 18 ? 16 : 10),
    decodeBuffer: options.decodeBuffer ?? 512 * KB,
    assumeSizes: options.assumeSizes ?? "start",
    cpuScale: options.cpuScale ?? 1,
  };
}
