// Describing a disk, for the read planner and the disk model.
import type { DiskFigures } from "./bindings/planner.js";
import {
  type Duration,
  duration,
  oneOf,
  type Parsed,
  positive,
  type Size,
  size,
} from "./options.js";
import { KB, MB } from "./units.js";

function preset(iops: number, mibPerSecond: number, latencyMs: number): Required<DiskFigures> {
  return {
    iops,
    bytesPerSecond: Math.round(mibPerSecond * MB),
    latencySeconds: latencyMs / 1000,
    readaheadBytes: 128 * KB,
    requestBytes: 256 * KB,
  };
}

/** Azure states its limits in decimal megabytes. */
const DECIMAL = 1e6 / MB;

/** The caps are the vendors' own. Latencies are typical, since no vendor promises one. */
export const diskPresets = {
  gp2: preset(3000, 250, 1),
  gp3: preset(3000, 125, 1),
  io2: preset(16_000, 1000, 0.5),
  "azure-p10": preset(500, 100 * DECIMAL, 2),
  "azure-p20": preset(2300, 150 * DECIMAL, 2),
  "azure-p30": preset(5000, 200 * DECIMAL, 2),
  "azure-v2": preset(3000, 125 * DECIMAL, 0.7),
  "pd-balanced": preset(3000, 140, 0.7),
  "pd-ssd": preset(6000, 240, 0.7),
  nvme: preset(400_000, 2000, 0.1),
};

export type DiskPreset = keyof typeof diskPresets;

export interface DiskOptions {
  /** A kind of disk. The other options override its figures. */
  disk?: DiskPreset;
  /** Requests a second, reads and writes together. */
  iops?: number;
  /** MiB a second. */
  throughput?: number;
  /** The time of one small read. */
  latency?: Duration;
  /** The largest read that counts as one request. */
  requestSize?: Size;
}

export const diskSchema = {
  disk: oneOf(...(Object.keys(diskPresets) as DiskPreset[])),
  iops: positive,
  throughput: positive,
  latency: duration,

  requestSize: size(8 * KB, 16 * MB),
};

/** The figures that are given, and for the rest those of `base`. */
export function overriding(
  base: DiskFigures,
  options: Omit<Parsed<typeof diskSchema>, "disk"> & { readahead?: number },
): DiskFigures {
  const { iops, throughput, latency, readahead, requestSize } = options;
  return {
    iops: iops ?? base.iops,
    bytesPerSecond: throughput === undefined ? base.bytesPerSecond : throughput * MB,
    latencySeconds: latency === undefined ? base.latencySeconds : latency / 1000,
    readaheadBytes: readahead ?? base.readaheadBytes,
    requestBytes: requestSize ?? base.requestBytes,
  };
}

export function diskFigures(options: Parsed<typeof diskSchema>): DiskFigures {
  return overriding(options.disk ? diskPresets[options.disk] : {}, options);
}
