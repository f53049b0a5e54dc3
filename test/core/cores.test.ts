import { expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { folderWith } from "../support/temp.js";

const allowed = addon().availableCores("/nonexistent");

const v2 = (pod: string, box: string) => ({
  "proc/self/cgroup": "0::/pod/box",
  "proc/self/mountinfo": "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw",
  "cg/pod/cpu.max": pod,
  "cg/pod/box/cpu.max": box,
});

const v1 = (quota: number) => ({
  "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n3:cpuset:/\n0::/",
  "proc/self/mountinfo": "33 32 0:30 /docker/1 /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct",
  "cg/cpu/cpu.cfs_quota_us": quota,
  "cg/cpu/cpu.cfs_period_us": 50_000,
});

it.each([
  ["no quota in version 2", v2("max 100000", "max 100000"), allowed],
  ["no quota in version 1", v1(-1), allowed],
  ["a quota above the affinity", v1(500_000_000), allowed],
  ["a quota of one core", v1(50_000), 1],
  ["a tenth of a core", v2("max 100000", "10000 100000"), 1],
  ["a tighter quota above ours", v2("120000 100000", "800000 100000"), 1],
  ["most of a second core", v2("max 100000", "180000 100000"), Math.min(allowed, 2)],
])("counts the cores with %s", (_name, files, cores) => {
  expect(addon().availableCores(folderWith(files))).toBe(cores);
});
