// native/addon/device.cc: the host, and the block device under a path.
import type { NativeJob } from "./runtime.js";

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
  /** With no path, for ext4. `kernel` is a release to take in place of the running one. */
  hasLargeFolios(path?: string, kernel?: string): boolean;
  /** Both heed cgroups, and look for those and /proc under `root`. */
  freeMemory(root?: string): number;
  availableCores(root?: string): number;
  /** Reads the largest files under the folder, past the page cache. */
  tryDisk(folder: string, seconds: number): NativeJob<MeasuredDisk>;
}
