// A cgroup of our own that caps the I/O of its processes on one device.

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface IoCaps {
  iops: number;
  /** In MiB/s. */
  throughput: number;
  writeIops?: number;
  writeThroughput?: number;
}

export interface Cgroup {
  path: string;
  /** Lets through at once whatever is waiting. */
  liftCaps(): void;
  remove(): void;
}

const V1_ROOT = "/sys/fs/cgroup/blkio";
const V2_ROOT = "/sys/fs/cgroup";

function cgroupVersion(): 1 | 2 | undefined {
  if (existsSync(join(V1_ROOT, "blkio.throttle.read_iops_device"))) return 1;
  const delegated = join(V2_ROOT, "cgroup.subtree_control");
  return existsSync(delegated) && /\bio\b/.test(readFileSync(delegated, "utf8")) ? 2 : undefined;
}

export function canThrottle(): boolean {
  return cgroupVersion() !== undefined;
}

/** `device` is "major:minor". */
export function createThrottledCgroup(device: string, caps: IoCaps): Cgroup {
  const bytes = (mebibytes?: number) => mebibytes && Math.round(mebibytes * 2 ** 20);
  const limits = [
    { v1: "read_iops", v2: "riops", value: caps.iops },
    { v1: "read_bps", v2: "rbps", value: bytes(caps.throughput) },
    { v1: "write_iops", v2: "wiops", value: caps.writeIops },
    { v1: "write_bps", v2: "wbps", value: bytes(caps.writeThroughput) },
  ];
  const isV1 = cgroupVersion() === 1;
  const path = join(isV1 ? V1_ROOT : V2_ROOT, `walahead-${randomUUID()}`);
  const remove = () => rmdirSync(path);
  const setCaps = (enforced: boolean) => {
    for (const { v1, v2, value } of limits) {
      if (!value) continue;
      const cap = enforced ? value : 0;
      if (isV1) writeFileSync(join(path, `blkio.throttle.${v1}_device`), `${device} ${cap}`);
      else writeFileSync(join(path, "io.max"), `${device} ${v2}=${cap || "max"}`);
    }
  };
  mkdirSync(path);
  try {
    setCaps(true);
  } catch (error) {
    remove();
    throw error;
  }
  return { path, liftCaps: () => setCaps(false), remove };
}
