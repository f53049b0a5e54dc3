// `status` through the phases of real starts, during which no connection can be made.

import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { probe } from "../../lib/index.js";

import { signalRecovery, waitUntilOpen } from "../harness/postgres/archives.js";
import { type Cluster, type Installation, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { runCli, startCli } from "../support/cli.js";
import { commitSomething } from "../support/following.js";
import { describeEachServer, describeNewestServer, startCluster } from "../support/servers.js";
import { freeze, holdFile, processOf, statusOf } from "../support/status.js";

/** A crashed cluster, and the end of its WAL. */
async function crashed(installation: Installation) {
  const cluster = await startCluster(installation, { settings: { autovacuum: false } });
  await cluster.sql("create table t as select generate_series(1, 50000) n");
  await commitSomething(cluster);
  const end = parseLsn(await cluster.value("select pg_current_wal_flush_lsn()"));
  await cluster.kill();
  return { cluster, end, logOffset: cluster.log().length };
}

/** The sync of the data directory opens it for writing, and so does the last checkpoint. */
const commitLog = (cluster: Cluster) => join(cluster.dataDir, "pg_xact", "0000");

async function startHeld(cluster: Cluster) {
  const held = await holdFile(commitLog(cluster));
  await cluster.start({ wait: false });
  await held.wanted();
  return held;
}

describeEachServer("status", (installation) => {
  it("names each phase of a crash recovery", async () => {
    const { cluster, end, logOffset } = await crashed(installation);
    const pgdata = cluster.dataDir;
    expect(await probe({ pgdata })).toMatchObject({ phase: "stopped", healthy: false });

    cluster.configure({ fsync: true });
    await startHeld(cluster).then(async (held) => {
      const syncing = await statusOf(cluster);
      expect(syncing).toMatchObject({ phase: "syncing", cause: "data-sync", etaSeconds: null });
      expect(syncing.remedy).toContain("recovery_init_sync_method");
      await Promise.all([cluster.kill(), held.release()]);
    });

    cluster.configure({ fsync: false });
    const held = await startHeld(cluster);
    const last = await statusOf(cluster);
    expect(last).toMatchObject({
      ...{ phase: "checkpoint", cause: "checkpoint", acceptsConnections: false },
      ...{ endKind: "wal", replayLsn: last.endLsn },
    });
    expect(last.endLsn).toBeGreaterThanOrEqual(end);
    expect(last.endLsn - end).toBeLessThan(8192n);
    await held.release();
    await waitUntilOpen(cluster, { logOffset });
    expect(await probe({ pgdata })).toMatchObject({ phase: "open", percent: 100, healthy: true });
    expect(cluster.log().slice(logOffset)).not.toMatch(/FATAL: +the database system/);
  });
});

describeNewestServer("status", (installation) => {
  it("sees a restore that has not begun redo, and a server that is shutting down", async () => {
    const cluster = await startCluster(installation);
    const held = await holdFile(commitLog(cluster));
    await cluster.sql("create table t ()");
    const stopping = cluster.stop();
    await held.wanted();
    expect(await probe({ pgdata: cluster.dataDir })).toMatchObject({
      phase: "stopping",
      healthy: false,
    });
    await Promise.all([held.release(), stopping]);

    cluster.configure({ restore_command: "sleep 60; false" });
    signalRecovery(cluster, "recovery");
    await cluster.start({ wait: false });
    await processOf(cluster, "startup");
    expect(await statusOf(cluster)).toMatchObject({
      ...{ phase: "starting", cause: "archive" },
      ...{ etaSeconds: null, whyNoEta: "redo has not begun" },
    });
  });

  it("sees the recovery that follows a backend's crash", async () => {
    const cluster = await startCluster(installation);
    await cluster.execute("checkpoint", "create table t ()");
    const backend = await cluster.value<number>("select pg_backend_pid()");
    const held = await holdFile(commitLog(cluster));
    process.kill(backend, "SIGKILL");
    await held.wanted();
    expect(await statusOf(cluster)).toMatchObject({
      ...{ state: "recovering", phase: "checkpoint", acceptsConnections: false },
    });
  });

  describe("on the command line", () => {
    it("--watch goes on until the server opens, as text or as JSON", async () => {
      const { cluster } = await crashed(installation);
      const held = await startHeld(cluster);
      const args = ["status", "--pgdata", cluster.dataDir, "--watch"];
      const [text, json] = [startCli(args), startCli([...args, "--json"])];
      await waitFor("both to report", () => text.stdout.includes("[") && json.stdout);
      await held.release();

      const { status, stdout } = await text.outcome;
      expect(status).toBe(0);
      expect(stdout).toMatch(/^Phase: +the end-of-recovery checkpoint, refusing connections\n/);
      expect(stdout).toMatch(/\n\[[#.]{24}\] \d+%.*\nPhase: +open\n$/s);
      const lines = (await json.outcome).stdout.trim().split("\n");
      expect(JSON.parse(lines[0])).toMatchObject({
        phase: "checkpoint",
        endLsn: expect.stringMatching(/^0\/\w+$/),
      });
      expect(JSON.parse(lines.at(-1))).toMatchObject({ phase: "open", etaSeconds: 0 });
    });

    it("--watch fails if the server stops instead", async () => {
      const { cluster } = await crashed(installation);
      const held = await startHeld(cluster);
      const watch = startCli(["status", "--pgdata", cluster.dataDir, "--watch"]);
      await waitFor("a report", () => watch.stdout);
      await Promise.all([cluster.kill(), held.release()]);
      expect(await watch.outcome).toMatchObject({
        status: 1,
        stdout: expect.stringContaining("Start the server"),
      });
    });

    it("--probe fails for a stopped or frozen server, and says why", async () => {
      const { cluster, logOffset } = await crashed(installation);
      const ask = () => runCli(["status", "--pgdata", cluster.dataDir, "--probe"]);
      expect(await ask()).toMatchObject({ status: 1, stdout: "failing: the server is stopped\n" });

      const held = await startHeld(cluster);
      const startup = await processOf(cluster, "startup");
      const thaw = freeze(startup);
      const [verdict, frozen] = await Promise.all([ask(), statusOf(cluster)]);
      expect(verdict.status).toBe(1);
      expect(verdict.stdout).toContain("stopped the startup process");
      expect(frozen).toMatchObject({ cause: "frozen", culpritPid: startup, etaSeconds: null });
      expect(frozen.remedy).toContain(`kill -CONT ${startup}`);

      thaw();
      await held.release();
      await waitUntilOpen(cluster, { logOffset });
      expect(await ask()).toMatchObject({ status: 0, stdout: "ok: the server is open\n" });
    });
  });
});
