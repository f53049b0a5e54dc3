import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { MB } from "../../lib/core/units.js";
import { preallocate } from "../../lib/index.js";
import type { ChildMessage } from "../../lib/prealloc/run-child.js";
import { type Cluster, serverAccount, waitFor } from "../harness/postgres/index.js";
import { statOf } from "../harness/proc.js";
import { startCli } from "../support/cli.js";
import { describeNewestServer } from "../support/servers.js";
import { smallDisk } from "../support/temp.js";
import { expectWhole, listing, segmentInodes, stoppedClusters } from "../support/wal-folder.js";

const CHILD = fileURLToPath(new URL("../../dist/prealloc/child.js", import.meta.url));
const FAULT = new URL("../support/fs-fault.mjs", import.meta.url).href;

/** Runs the working process with a fault at one step. Undefined once there is no such step. */
async function runWithFault(cluster: Cluster, action: string, kind: string, step: number) {
  const env = { ...process.env, FAULT_KIND: kind, FAULT_STEP: String(step) };
  const child = fork(CHILD, { env, execArgv: ["--import", FAULT], silent: true });
  let last: ChildMessage = {};
  let faulted = false;
  child.stderr?.on("data", (text) => {
    faulted ||= String(text).includes("fault in");
  });
  child.on("message", (message: ChildMessage) => {
    last = message;
    if (message.ready) child.send({ action, pgdata: cluster.dataDir, size: 2 * MB, dryRun: false });
  });
  await once(child, "close");
  return faulted ? last : undefined;
}

const strays = (cluster: Cluster) => listing(cluster).filter((name) => /walahead|pid$/.test(name));

function fillUp(disk: string): void {
  expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(64 * MB))).toThrow(/ENOSPC/);
}

/** Stops the working process as soon as it holds the lock, and returns its id. */
async function freezeHolder(cluster: Cluster): Promise<number> {
  const holder = () => addon().lockHolder(cluster.dataDir)?.pid;
  const pid = await waitFor("the lock", holder, { intervalMs: 1 });
  process.kill(pid, "SIGSTOP");
  return pid;
}

describeNewestServer("prealloc when things go wrong", (installation) => {
  const stopped = stoppedClusters(installation);

  it.for(["create", "reclaim"])("survives kill -9 at every step of %s", async (action) => {
    const cluster = await stopped();
    const pgdata = cluster.dataDir;
    let step = 0;
    for (let killed = true; killed; ) {
      await preallocate(action === "create" ? { pgdata, reclaim: true } : { pgdata, size: "2MB" });
      expect(strays(cluster)).toEqual([]);
      killed = (await runWithFault(cluster, action, "kill", ++step)) !== undefined;
      for (const name of Object.keys(segmentInodes(cluster))) {
        expect(statSync(join(cluster.walDir, name)).size).toBe(MB);
      }
      await expectWhole(cluster);
      await cluster.stop();
    }
    expect(step).toBeGreaterThan(8);
  });

  it.for(["create", "reclaim"])("survives a full disk at every step of %s", async (action) => {
    const cluster = await stopped();
    let step = 0;
    for (let failed = true; failed; ) {
      if (action === "reclaim") await preallocate({ pgdata: cluster.dataDir, size: "2MB" });
      const before = segmentInodes(cluster);
      const ending = await runWithFault(cluster, action, "full", ++step);
      failed = ending !== undefined;
      expect(strays(cluster)).toEqual([]);
      if (failed && action === "create") {
        expect(ending?.failure?.code).toBe("NO_SPACE");
        expect(segmentInodes(cluster)).toEqual(before);
      }
      await expectWhole(cluster);
      await cluster.stop();
    }
    expect(step).toBeGreaterThan(4);
  });

  it("refuses too little space, backs out of a full disk, and reclaims on one", async (context) => {
    const disk = smallDisk(context);
    const cluster = await stopped({}, disk);
    const pgdata = cluster.dataDir;
    const before = listing(cluster);
    await expect(preallocate({ pgdata, size: "50MB" })).rejects.toMatchObject({
      code: "NO_SPACE",
      message: expect.stringContaining("too little free space"),
    });
    expect(listing(cluster)).toEqual(before);

    const filled = preallocate({
      pgdata,
      size: "20MB",
      onProgress: ({ done }) => {
        if (done > 0) return;
        const pid = addon().lockHolder(pgdata)?.pid as number;
        process.kill(pid, "SIGSTOP");
        fillUp(disk);
        process.kill(pid, "SIGCONT");
      },
    });
    await expect(filled).rejects.toMatchObject({ code: "NO_SPACE" });
    expect(listing(cluster)).toEqual(before);

    rmSync(join(disk, "filler"));
    await preallocate({ pgdata, size: "8MB" });
    fillUp(disk);
    expect(await preallocate({ pgdata, reclaim: true })).toMatchObject({ removed: 8 });
    expect(listing(cluster)).toEqual(before);
    await expectWhole(cluster);
  });

  it.runIf(serverAccount)("refuses a user who is neither the owner nor root", async () => {
    const cluster = await stopped();
    // Only once it has loaded, since that user may be unable to read this checkout.
    const stranger = 'data:text/javascript,process.once("message", () => process.setuid(54321))';
    const child = fork(CHILD, { execArgv: ["--import", stranger] });
    await once(child, "message");
    child.send({ action: "create", pgdata: cluster.dataDir, dryRun: false });
    const [{ failure }] = await once(child, "message");
    expect(failure).toMatchObject({
      code: "REFUSED",
      message: expect.stringMatching(/belongs to/),
    });
  });

  it("keeps the server and a second run out, and its lock does not outlive it", async () => {
    const cluster = await stopped({ max_wal_size: "1GB" });
    const pgdata = cluster.dataDir;
    const first = preallocate({ pgdata, size: "1GB" });
    const pid = await freezeHolder(cluster);
    try {
      await expect(cluster.start()).rejects.toThrow(/lock file "postmaster.pid" already exists/);
      await expect(preallocate({ pgdata })).rejects.toThrow(/another prealloc/);
    } finally {
      process.kill(pid, "SIGKILL");
    }
    await expect(first).rejects.toThrow(/ended early \(SIGKILL\)/);
    expect(await preallocate({ pgdata, size: "2MB" })).toMatchObject({ action: "create" });
    expect(strays(cluster)).toEqual([]);
  });

  it("lets the server start while the killed holder is still a zombie", async () => {
    const cluster = await stopped({ max_wal_size: "1GB" });
    const command = startCli(["prealloc", "--pgdata", cluster.dataDir, "--size", "1GB"]);
    const pid = await freezeHolder(cluster);
    // A parent that is stopped reaps nothing.
    process.kill(command.pid, "SIGSTOP");
    try {
      process.kill(pid, "SIGKILL");
      await waitFor("the holder to be gone", () => !statOf(pid), { timeoutMs: 10_000 });
      await expectWhole(cluster);
    } finally {
      process.kill(command.pid, "SIGCONT");
    }
  });

  it("stops, and leaves the lock alone, if a server breaks it", async () => {
    const cluster = await stopped({ max_wal_size: "1GB" });
    const running = preallocate({ pgdata: cluster.dataDir, size: "1GB" });
    const pid = await freezeHolder(cluster);
    const lock = join(cluster.dataDir, "postmaster.pid");
    try {
      rmSync(lock);
      await expectWhole(cluster);
    } finally {
      process.kill(pid, "SIGCONT");
    }
    await expect(running).rejects.toMatchObject({ code: "REFUSED" });
    expect(Number.parseInt(readFileSync(lock, "utf8"), 10)).toBe(cluster.pid);
  });

  it("cleans up when it is cancelled, and when the command is killed", async () => {
    const cluster = await stopped({ max_wal_size: "1GB" });
    const controller = new AbortController();
    const job = { signal: controller.signal, onProgress: () => controller.abort() };
    const cancelled = preallocate({ pgdata: cluster.dataDir, size: "1GB", ...job });
    await expect(cancelled).rejects.toMatchObject({ code: "ABORTED" });
    expect(strays(cluster)).toEqual([]);

    const command = startCli(["prealloc", "--pgdata", cluster.dataDir, "--size", "1GB"]);
    const isLocked = () => existsSync(join(cluster.dataDir, "postmaster.pid"));
    await waitFor("the lock", isLocked, { intervalMs: 1 });
    await command.stop("SIGKILL");
    await waitFor("the lock to go", () => !isLocked());
    expect(strays(cluster)).toEqual([]);
    expect(Object.keys(segmentInodes(cluster)).length).toBeLessThan(1024);
    await expectWhole(cluster);
  });
});
