// A cgroup of our own that limits its processes: their I/O on one device, their memory, or both.

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface IoCaps {
  iops: number;
  /** In MiB/s. */
  throughput: number;
}

export interface Limits {
  /** `device` is "major:minor". Only reads are capped. */
  io?: IoCaps & { device: string };
  memoryBytes?: number;
}

export interface Cgroup {
  /** The folders that a process must join. Version 1 has one for each controller. */
  folders: string[];
  /** Lets through at once whatever is waiting. */
  liftCaps(): void;
  remove(): void;
}

const ROOT = "/sys/fs/cgroup";

function cgroupVersion(): 1 | 2 | undefined {
  if (existsSync(join(ROOT, "blkio", "blkio.throttle.read_iops_device"))) return 1;
  const delegated = join(ROOT, "cgroup.subtree_control");
  return existsSync(delegated) && /\bio\b/.test(readFileSync(delegated, "utf8")) ? 2 : undefined;
}

export function canThrottle(): boolean {
  return cgroupVersion() !== undefined;
}

/** In version 1 ours goes under this process's, whose limits then hold too. */
function parentFolder(controller: string): string {
  if (cgroupVersion() === 2) return ROOT;
  const line = new RegExp(`^\\d+:${controller}:(.*)$`, "m");
  const own = join(
    ROOT,
    controller,
    line.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1] ?? "",
  );
  return existsSync(own) ? own : join(ROOT, controller);
}

export function createCgroup({ io, memoryBytes }: Limits): Cgroup {
  const isV1 = cgroupVersion() === 1;
  const name = `walahead-${randomUUID()}`;
  const folders: string[] = [];
  const set = (controller: string, file: string, value: string | number) => {
    const folder = join(parentFolder(controller), name);
    if (!folders.includes(folder)) {
      mkdirSync(folder);
      folders.push(folder);
    }
    writeFileSync(join(folder, file), String(value));
  };
  const capReads = (iops: number, bytes: number) => {
    if (!io) return;
    if (!isV1)
      return set("io", "io.max", `${io.device} riops=${iops || "max"} rbps=${bytes || "max"}`);
    set("blkio", "blkio.throttle.read_iops_device", `${io.device} ${iops}`);
    set("blkio", "blkio.throttle.read_bps_device", `${io.device} ${bytes}`);
  };
  const remove = () => folders.forEach((folder) => void rmdirSync(folder));
  try {
    if (io) capReads(io.iops, Math.round(io.throughput * 2 ** 20));
    if (memoryBytes) set("memory", isV1 ? "memory.limit_in_bytes" : "memory.max", memoryBytes);
  } catch (error) {
    remove();
    throw error;
  }
  return { folders, liftCaps: () => capReads(0, 0), remove };
}
