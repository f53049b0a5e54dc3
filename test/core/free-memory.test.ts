import { describe, expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { GB, MB } from "../../lib/core/units.js";
import { folderWith } from "../support/temp.js";

describe("free memory", () => {
  const host = { "proc/meminfo": "MemFree: 1024 kB\nMemAvailable:    8388608 kB" };
  const v2 = {
    ...host,
    "proc/self/cgroup": "0::/pod/box",
    "proc/self/mountinfo": "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw",
    "cg/pod/box/memory.max": "max",
    "cg/pod/box/memory.current": 50 * MB,
  };

  it("is the host's where no cgroup sets a limit", () => {
    expect(addon().freeMemory(folderWith(host))).toBe(8 * GB);
    expect(addon().freeMemory(folderWith(v2))).toBe(8 * GB);
  });

  it("is what the tightest cgroup v2 above us leaves, counting its cache as free", () => {
    const pod = {
      "cg/pod/memory.max": 2 * GB,
      "cg/pod/memory.high": GB,
      "cg/pod/memory.current": 900 * MB,
      "cg/pod/memory.stat": `file ${800 * MB}\ninactive_file ${200 * MB}\nactive_file ${100 * MB}`,
    };
    expect(addon().freeMemory(folderWith({ ...v2, ...pod }))).toBe(424 * MB);
  });

  it("is found in a container to which only its own cgroup v1 is mounted", () => {
    const files = {
      "proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/",
      "proc/self/mountinfo":
        "33 32 0:30 /docker/1 /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n" +
        "36 32 0:33 /docker/1 /cg/memory rw - cgroup cgroup rw,memory",
      "cg/memory/memory.limit_in_bytes": 256 * MB,
      "cg/memory/memory.usage_in_bytes": 250 * MB,
      "cg/memory/memory.stat": `inactive_file 1\ntotal_inactive_file ${100 * MB}`,
    };
    expect(addon().freeMemory(folderWith({ ...host, ...files }))).toBe(106 * MB);
  });
});
