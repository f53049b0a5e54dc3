// How much may be warmed when the user has not said. A page is charged to the cgroup that read
// it, so our own limits count, and the server's do not.
import { freemem } from "node:os";
import { dirname, join, relative } from "node:path";
import { KB, MB } from "../core/units.js";
import { numberIn, readText } from "./proc.js";

/** The rest is for the pages that redo writes, and for those that queries use. */
const CACHE_SHARE = 1 / 4;

interface Hierarchy {
  /** Captures our cgroup in /proc/self/cgroup. */
  membership: RegExp;
  /** Matches the part of a mountinfo line after " - ". */
  mount: RegExp;
  limits: string[];
  usage: string;
  /** Counted in the usage, but given up on demand. Shared memory is not among them. */
  reclaimable: string[];
}

const HIERARCHIES: Hierarchy[] = [
  {
    membership: /^\d+:(?:[^:]*,)?memory(?:,[^:]*)?:(.*)$/m,
    mount: /^cgroup \S+ \S*\bmemory\b/,
    limits: ["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
  },
  {
    membership: /^0::(.*)$/m,
    mount: /^cgroup2 /,
    limits: ["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
  },
];

/** The folders of our cgroup and of those above it, as far as they are mounted. */
function cgroupFolders(hierarchy: Hierarchy, root: string): string[] {
  const ours = hierarchy.membership.exec(readText(join(root, "proc/self/cgroup")) ?? "")?.[1];
  const mount = (readText(join(root, "proc/self/mountinfo")) ?? "")
    .split("\n")
    .find((line) => hierarchy.mount.test(line.split(" - ")[1] ?? ""));
  const [, , , mountedCgroup, mountPoint] = mount?.split(" ") ?? [];
  if (!ours || !mountedCgroup || !mountPoint) return [];

  const top = join(root, mountPoint);
  const folders = [top];
  const below = relative(mountedCgroup, ours);
  if (below.startsWith("..")) return folders;
  for (let path = below; path !== "" && path !== "."; path = dirname(path)) {
    folders.push(join(top, path));
  }
  return folders;
}

function roomIn(folder: string, { limits, usage, reclaimable }: Hierarchy): number {
  const read = (name: string): number => Number.parseInt(readText(join(folder, name)) ?? "", 10);
  // "max" is not a number, and no limit.
  const limit = Math.min(...limits.map(read).filter(Number.isFinite));
  const stat = readText(join(folder, "memory.stat"));
  const cached = reclaimable.reduce((sum, name) => sum + (numberIn(stat, name) ?? 0), 0);
  return limit - Math.max(0, (read(usage) || 0) - cached);
}

/** What the page cache could hold without pushing out anything but other cached pages. */
export function freeMemory(root = "/"): number {
  const available = numberIn(readText(join(root, "proc/meminfo")), "MemAvailable");
  const rooms = HIERARCHIES.flatMap((hierarchy) =>
    cgroupFolders(hierarchy, root).map((folder) => roomIn(folder, hierarchy)),
  );
  return Math.max(0, Math.min(available === undefined ? freemem() : available * KB, ...rooms));
}

export function defaultMaxCache(): number {
  return Math.max(1, Math.floor((freeMemory() * CACHE_SHARE) / MB)) * MB;
}
