// native/addon/device.cc: the block device under a path.
import type { NativeJob } from "./runtime.js";

export interface IoTotals {
  reads: number;
  readBytes: number;
  writes: number;
  writeBytes: number;
}

export interface MeasuredDisk {
  iops: number;
  bytesPerSecond: number;
  latencySeconds: number;
  /** How much longer the first read of a chunk takes; 0 unless the volume comes from a snapshot. */
  firstTouchSeconds: number;
  /** The processor time of one read. */
  requestSeconds: number;
}

export interface DeviceBindings {
  /** Linux's defaults where the file system has no one device. */
  deviceSizes(path: string): { readaheadBytes: number; requestBytes: number };
  /** Since boot. Null where the file system has no one device. */
  deviceTotals(path: string): IoTotals | null;
  /** What the process's cgroups allow it in a second. */
  ioCaps(path: string, pid: number): Record<keyof IoTotals, number | null>;
  /** Reads the largest files under the folder, past the page cache. */
  tryDisk(folder: string, seconds: number): NativeJob<MeasuredDisk>;
}
