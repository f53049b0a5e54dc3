// The disks that benchmarks run on: the machine's own, or the slow-disk rig. The rig is a loop
// device with ext4, and a cgroup that caps it. It touches no device or cgroup that it did not make.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { atExit, Child, run, temporaryFolder, waitFor } from "../postgres/index.js";
import { benchDir } from "./bench-dir.js";
import { canThrottle, createCgroup, type IoCaps } from "./cgroup.js";
import { deviceNumber } from "./device.js";

export interface RigSpec extends IoCaps {
  /** The time that one read takes. Without it, reads come at the speed of memory. */
  latencyMs?: number;
  /** The caps and the latency are for reads and writes together, by any process. Needs `latencyMs`. */
  shared?: boolean;
  /** What the first touch of each 512 KiB waits, as on a volume made from a snapshot. Needs `shared`. */
  firstTouchMs?: number;
}

export interface Disk {
  /** An empty folder on the disk. */
  path: string;
  /** Undefined for the plain disk. */
  spec?: RigSpec;
  /** Only processes started in this cgroup are limited, so setting up stays quick. */
  cgroup?: string[];
  /** A shared cap has no cgroup. This runs set-up work with it lifted, and leaves a snapshot untouched. */
  atFullSpeed<T>(work: () => Promise<T>): Promise<T>;
  /** For good, so that whatever is waiting gets through. */
  liftCaps(): void;
}

export const DISKS = {
  plain: undefined,
  "3000": { iops: 3000, throughput: 125 },
  "500": { iops: 500, throughput: 125 },
  latency: { iops: 16_000, throughput: 250, latencyMs: 1.1 },
  gp3: { iops: 3000, throughput: 125, latencyMs: 0.7, shared: true },
  fast: { iops: 16_000, throughput: 500, latencyMs: 0.9, shared: true },
  snapshot: { iops: 3000, throughput: 125, latencyMs: 0.7, shared: true, firstTouchMs: 60 },
} satisfies Record<string, RigSpec | undefined>;

export type DiskName = keyof typeof DISKS;
export const DISK_NAMES: readonly DiskName[] = [
  "plain",
  "3000",
  "500",
  "latency",
  "gp3",
  "fast",
  "snapshot",
];

/** The backing file is sparse, so only what is written takes space. */
const RIG_BYTES = 32 * 2 ** 30;
/** Cloud volumes count up to this much as one I/O. */
const REQUEST_KB = 256;
const READAHEAD_KB = 128;
/** What a read costs on its way through the loop device and FUSE, before any delay. */
const FUSE_ROUND_TRIP_MS = 0.1;

/** Registers a step of tearing down. */
type Defer = (...step: Parameters<typeof atExit>) => void;

const UNCAPPED: Pick<Disk, "atFullSpeed" | "liftCaps"> = {
  atFullSpeed: (work) => work(),
  liftCaps() {},
};

/** Why this process cannot make a rig, or undefined if it can. */
export function rigObstacle(): string | undefined {
  if (process.getuid?.() !== 0) return "it needs root";
  if (!existsSync("/dev/loop-control")) return "there are no loop devices here";
  if (!canThrottle()) return "there is no blkio or io cgroup controller here";
  return undefined;
}

/** The flags that describe a rig to walahead. */
export function diskArguments({ iops, throughput, latencyMs }: RigSpec): string[] {
  const latency = latencyMs === undefined ? [] : ["--latency", `${latencyMs}ms`];
  return ["--iops", String(iops), "--throughput", String(throughput), ...latency];
}

async function compileDelayedFile(folder: string): Promise<string> {
  const source = fileURLToPath(new URL("delayed-file.cc", import.meta.url));
  const program = join(folder, "delayed-file");
  const fuse = await run("pkg-config", ["--cflags", "--libs", "fuse3 >= 3.12"]).catch((cause) => {
    throw new Error("a disk with latency needs pkg-config and libfuse3-dev 3.12+", { cause });
  });
  const flags = ["-std=c++20", "-O2", "-o", program];
  await run(process.env.CXX ?? "c++", [...flags, source, ...fuse.trim().split(/\s+/)]);
  return program;
}

/** Gives a file with the contents of `image` that is as slow as `spec` says, and its server. */
async function addLatency(
  image: string,
  { latencyMs = 0, shared, iops, throughput, firstTouchMs = 0 }: RigSpec,
  folder: string,
  defer: Defer,
) {
  const mountPoint = join(folder, "delayed");
  const file = join(mountPoint, "disk");
  const microseconds = Math.round(Math.max(0, latencyMs - FUSE_ROUND_TRIP_MS) * 1000);
  mkdirSync(mountPoint);
  const server = new Child(await compileDelayedFile(folder), [
    image,
    mountPoint,
    ...[microseconds, ...(shared ? [iops, throughput, firstTouchMs * 1000] : [])].map(String),
  ]);
  defer(server.stopSync);
  await waitFor("the FUSE file system", () => {
    if (!server.running) throw new Error(`FUSE could not be mounted: ${server.stderr}`);
    return existsSync(file);
  });
  return { file, server };
}

async function buildRig(spec: RigSpec, folder: string, defer: Defer): Promise<Disk> {
  // Synchronous, so that no signal is handled between making a thing and noting how to remove it.
  const system = (command: string, ...args: string[]) =>
    execFileSync(command, args, { encoding: "utf8" }).trim();

  const image = join(folder, "image");
  writeFileSync(image, "");
  truncateSync(image, RIG_BYTES);
  // No journal and no lazy initialisation: either would do I/O of its own in mid-measurement.
  const features = ["-O", "^has_journal", "-E", "lazy_itable_init=0", "-N", "200000"];
  await run("mkfs.ext4", ["-q", "-b", "4096", ...features, image]);

  const delayed =
    spec.latencyMs === undefined ? undefined : await addLatency(image, spec, folder, defer);
  const backing = delayed ? ["--direct-io=on", delayed.file] : [image];
  const device = system("losetup", "--find", "--show", ...backing);
  defer(() => system("losetup", "--detach", device));
  const queue = `/sys/block/${basename(device)}/queue`;
  writeFileSync(join(queue, "max_sectors_kb"), String(REQUEST_KB));
  writeFileSync(join(queue, "read_ahead_kb"), String(READAHEAD_KB));

  const mountPoint = join(folder, "mount");
  mkdirSync(mountPoint);
  system("mount", "-o", "noatime,nobarrier", device, mountPoint);
  defer(() => system("umount", mountPoint));
  const path = join(mountPoint, "work");
  mkdirSync(path);

  if (delayed && spec.shared) {
    const setSlow = (slow: boolean) =>
      void process.kill(delayed.server.pid, slow ? "SIGUSR1" : "SIGUSR2");
    defer(() => setSlow(false), { first: true });
    const atFullSpeed = <T>(work: () => Promise<T>) => {
      setSlow(false);
      return work().finally(() => setSlow(true));
    };
    return { path, spec, atFullSpeed, liftCaps: () => setSlow(false) };
  }
  return { path, spec, ...UNCAPPED };
}

function limit(disk: Disk, memoryBytes: number | undefined, defer: Defer): Disk {
  const io =
    disk.spec && !disk.spec.shared ? { ...disk.spec, device: deviceNumber(disk.path) } : undefined;
  if (!io && !memoryBytes) return disk;
  const cgroup = createCgroup({ io, memoryBytes });
  defer(cgroup.remove);
  // Otherwise Ctrl-C would wait for minutes while queued prefetches trickle through.
  defer(cgroup.liftCaps, { first: true });
  return { ...disk, cgroup: cgroup.folders, liftCaps: io ? cgroup.liftCaps : disk.liftCaps };
}

/**
 * Lends a disk to `use`: a new rig, or with no `spec` a folder on the plain disk. It is torn down
 * afterwards, on an error and on Ctrl-C. `use` must end the processes that it starts there.
 * `memoryBytes` limits those that it starts in the disk's cgroup.
 */
export async function withDisk<T>(
  spec: RigSpec | undefined,
  use: (disk: Disk) => Promise<T>,
  memoryBytes?: number,
): Promise<T> {
  const obstacle = (spec || memoryBytes) && rigObstacle();
  if (obstacle) throw new Error(`the slow-disk rig cannot be made: ${obstacle}`);
  const folder = temporaryFolder("disk", benchDir());
  const teardown = [folder.remove];
  const defer: Defer = (...step) => teardown.unshift(atExit(...step));
  try {
    const plain = { path: folder.path, ...UNCAPPED };
    const disk = spec ? await buildRig(spec, folder.path, defer) : plain;
    return await use(limit(disk, memoryBytes, defer));
  } finally {
    for (const undo of teardown) undo();
  }
}
