// The parts of `follow` that need no server.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { GB, MB } from "../../lib/core/units.js";
import { freeMemory } from "../../lib/linux/free-memory.js";
import { configuresDirectIo } from "../../lib/postgres/direct-io.js";
import { parseSegmentName, parseStartupTitle } from "../../lib/postgres/server-processes.js";
import { wastedReads } from "../../lib/recovery/advisor.js";
import { causeOf, type Evidence } from "../../lib/recovery/check.js";
import { runCli } from "../support/cli.js";
import { tempFolder } from "../support/temp.js";

function folderWith(files: Record<string, string | number>): string {
  const root = tempFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${text}\n`);
  }
  return root;
}

describe("the startup process's title", () => {
  const segment = "0000000200000001000000A7";

  it.each([
    [`postgres: startup recovering ${segment}`, { segment, awaitsSegment: false }],
    [`postgres: startup   recovering ${segment}`, { segment }],
    [`postgres: 13/main: startup waiting for ${segment}`, { segment, awaitsSegment: true }],
    [`postgres: a: b: startup recovering ${segment} waiting`, { segment, awaitsQuery: true }],
    ["postgres: startup", { segment: undefined, awaitsQuery: false }],
  ])("is understood: %s", (title, activity) => {
    expect(parseStartupTitle(title)).toMatchObject(activity);
  });

  it.each([
    `postgres: archiver last was ${segment}`,
    "postgres: startup postgres [local] idle",
    "postgres: startup: checkpointer",
  ])("is not this: %s", (title) => {
    expect(parseStartupTitle(title)).toBeUndefined();
  });

  it("gives a position for any segment size", () => {
    expect(parseSegmentName(segment, 16 * MB)).toEqual({ timeline: 2, lsn: 0x1_a700_0000n });
    expect(parseSegmentName(segment, MB).lsn).toBe(0x1_0a70_0000n);
  });
});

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
    expect(freeMemory(folderWith(host))).toBe(8 * GB);
    expect(freeMemory(folderWith(v2))).toBe(8 * GB);
  });

  it("is what the tightest cgroup v2 above us leaves, counting its cache as free", () => {
    const pod = {
      "cg/pod/memory.max": 2 * GB,
      "cg/pod/memory.high": GB,
      "cg/pod/memory.current": 900 * MB,
      "cg/pod/memory.stat": `file ${800 * MB}\ninactive_file ${200 * MB}\nactive_file ${100 * MB}`,
    };
    expect(freeMemory(folderWith({ ...v2, ...pod }))).toBe(424 * MB);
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
    expect(freeMemory(folderWith({ ...host, ...files }))).toBe(106 * MB);
  });
});

describe("what holds replay back", () => {
  const sql = { wait: null, paused: false, delayed: false, caughtUp: false };

  it.each<[Evidence, string]>([
    [{ processState: "D", sql: { ...sql, wait: "IO/DataFileRead" } }, "reads"],
    [{ processState: "R", sql: { ...sql, wait: "IO/DataFileRead" } }, "cpu"],
    [{ sql: { ...sql, wait: "IO/DataFileFlush" } }, "writes"],
    [{ sql: { ...sql, wait: "IO/WalRead" } }, "wal-supply"],
    [{ sql: { ...sql, wait: "IPC/RestoreCommand" } }, "wal-supply"],
    [{ sql: { ...sql, wait: "" } }, "cpu"],
    [{ processState: "D", systemCall: "writes" }, "writes"],
    [{ processState: "D", kernelFunction: "balance_dirty_pages" }, "writes"],
    [{ processState: "D", kernelFunction: "folio_wait_bit_common" }, "reads"],
    [{ processState: "S", awaitsSegment: true }, "wal-supply"],
    [{ processState: "S", checkpointing: true }, "writes"],
    [{ processState: "S" }, "unknown"],
    [{ sql }, "unknown"],
  ])("%j is %s", (evidence, cause) => {
    expect(causeOf(evidence)).toBe(cause);
  });
});

it("counts a prefetch as wasted only if it is unneeded, beside an image, and from disk", () => {
  const before = { prefetched: 100, supplied: 100, needed: 0, bytesRead: 0 };
  const wasteful = { prefetched: 5100, supplied: 5100, needed: 0, bytesRead: GB };
  expect(wastedReads(before, wasteful)).toBe(5000);
  expect(wastedReads(before, { ...wasteful, needed: 6000 })).toBe(0);
  expect(wastedReads(before, { ...wasteful, supplied: 100 })).toBe(0);
  expect(wastedReads(before, { ...wasteful, bytesRead: 0 })).toBe(0);
});

it("finds direct I/O in the settings files, where the last mention wins", () => {
  const on = { "postgresql.conf": "debug_io_direct = 'wal, data'" };
  const off = { "postgresql.auto.conf": "debug_io_direct = '' # not data" };
  expect(configuresDirectIo(folderWith(on))).toBe(true);
  expect(configuresDirectIo(folderWith({ ...on, ...off }))).toBe(false);
});

describe.each(["warm", "follow"])("%s with bad input", (command) => {
  it("names a folder that is no data directory, or no archive", async () => {
    const folder = tempFolder();
    const noCluster = await runCli([command, "--pgdata", folder]);
    expect(noCluster).toMatchObject({ status: 1, stdout: "" });
    expect(noCluster.stderr).toContain(`${folder} is not a data directory`);
    const noArchive = await runCli([command, "--pgdata", folder, "--wal", `${folder}/typo`]);
    expect(noArchive.status).toBe(1);
    expect(noArchive.stderr).toContain(`${folder}/typo`);
  });

  it("takes a bad flag as wrong usage", async () => {
    const { status, stderr } = await runCli([command, "--pgdata", ".", "--max-cache", "lots"]);
    expect(status).toBe(2);
    expect(stderr).toContain("--max-cache must be a size");
  });
});

it("refuses a --dsn that is no URI without repeating it", async () => {
  const { status, stderr } = await runCli(["follow", "--pgdata", ".", "--dsn", "password=hush"]);
  expect(status).toBe(2);
  expect(stderr).toContain("--dsn must be a URI");
  expect(stderr).not.toContain("hush");
});
