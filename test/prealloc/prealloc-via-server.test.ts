import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MB } from "../../lib/core/units.js";
import { type PreallocateOptions, preallocate } from "../../lib/index.js";
import { type Cluster, giveToServer, waitFor } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import {
  describeNewestServer,
  describeServer,
  disposeAfterTest,
  startCluster,
} from "../support/servers.js";
import { segmentInodes, stoppedClusters } from "../support/wal-folder.js";

const ROOMY = { min_wal_size: "16MB", max_wal_size: "64MB" };

async function viaServer(cluster: Cluster, options: PreallocateOptions = {}) {
  const warnings: string[] = [];
  const result = await preallocate({
    pgdata: cluster.dataDir,
    dsn: cluster.dsn,
    viaServer: true,
    onWarning: (warning) => warnings.push(warning),
    ...options,
  });
  return { ...result, warnings: warnings.join("\n") };
}

describeServer(13, "prealloc --via-server on the oldest version", (installation) => {
  it("finds the server by its postmaster.pid", async () => {
    const cluster = await startCluster(installation, { settings: ROOMY });
    const args = ["prealloc", "--pgdata", cluster.dataDir, "--via-server"];
    const { stdout } = await runCli(args, { env: { PGUSER: "postgres" } });
    expect(stdout).toMatch(/^Gained \d+ segments.*The reserve is 16 segments/s);
  });
});

describeNewestServer("prealloc --via-server", (installation) => {
  const stopped = stoppedClusters(installation);

  it("says what the archive and a standby get, and gains what it reports", async () => {
    const cluster = await stopped({ ...ROOMY, archive_mode: true });
    const archive = join(cluster.folder, "archive");
    mkdirSync(archive);
    giveToServer(archive);
    cluster.configure({ archive_command: `cp %p ${archive}/%f` });
    await cluster.start();
    const standby = await disposeAfterTest(await cluster.standby()).start();
    await waitFor("streaming", () => cluster.value("select count(*) > 0 from pg_stat_replication"));
    await expect(viaServer(standby)).rejects.toThrow(/is a standby/);

    const before = segmentInodes(cluster);
    const plan = await viaServer(cluster, { size: "12MB", dryRun: true });
    expect(plan.warnings).toMatch(/will be sent to the archive and to 1 standby/);
    expect(segmentInodes(cluster)).toEqual(before);

    const result = await viaServer(cluster, { size: "12MB" });
    const later = Object.keys(segmentInodes(cluster)).filter((n) => n > result.currentSegment);
    expect(later).toHaveLength(12);
    expect(result).toMatchObject({ reserve: 12, created: 12 - result.existing });
    expect(result.server).toEqual(plan.server);
    expect(readdirSync(archive).length * MB).toBeGreaterThanOrEqual(
      plan.server?.archivedBytes ?? NaN,
    );
    const again = await viaServer(cluster, { size: "12MB" });
    expect(again).toMatchObject({ created: 0, existing: 12, server: { switches: 0 } });

    await cluster.sql("insert into kept select generate_series(1, 50000)");
    await standby.waitForReplay(await cluster.currentLsn());
    await cluster.kill();
    await cluster.start();
    expect(await cluster.value("select count(*) from kept")).toBe("51000");
  });

  it("reaches max_wal_size, though the switches set off checkpoints on the way", async () => {
    const cluster = await (await stopped({ ...ROOMY, min_wal_size: "64MB" })).start();
    expect(await viaServer(cluster)).toMatchObject({ created: 63, reserve: 63 });
    expect(await cluster.sql("select from pg_replication_slots")).toEqual([]);
  });

  it("refuses whatever would keep the segments from being recycled or kept", async () => {
    const cluster = await (await stopped(ROOMY)).start();
    const refuses = async (reason: RegExp, options?: PreallocateOptions) => {
      const before = segmentInodes(cluster);
      const message = expect.stringMatching(reason);
      await expect(viaServer(cluster, options)).rejects.toMatchObject({ code: "REFUSED", message });
      expect(segmentInodes(cluster)).toEqual(before);
    };
    await refuses(/more than max_wal_size/, { size: "65MB" });
    await refuses(/SET min_wal_size = '17MB'/, { size: "17MB" });
    await cluster.sql("create role clerk login");
    await refuses(/may not switch WAL/, { dsn: cluster.dsn.replace("postgres@", "clerk@") });
    await cluster.sql("select pg_create_physical_replication_slot('idle', true)");
    await refuses(/slot "idle" is inactive/);
    await cluster.sql("select pg_drop_replication_slot('idle')");
    await cluster.sql("select pg_create_physical_replication_slot('busy', true, true)");
    await cluster.reload({ max_slot_wal_keep_size: "4MB" });
    await refuses(/could invalidate the slot "busy"/);
    await cluster.reload({ wal_keep_size: "1GB" });
    await refuses(/wal_keep_size/);
    await cluster.reload({ wal_keep_size: 0, wal_recycle: false });
    await refuses(/wal_recycle is off/);
    cluster.configure({ wal_recycle: true, archive_mode: true });
    await cluster.restart();
    await refuses(/has no archive_command/);
    await cluster.reload({ archive_command: "false" });
    await cluster.execute("insert into kept values (0)", "select pg_switch_wal()");
    await waitFor("a failure", () =>
      cluster.value("select failed_count > 0 from pg_stat_archiver"),
    );
    await refuses(/archiving is failing/);
  });

  it("reports no gain while a slot lags, can be cancelled, and allows for wal_keep_size", async () => {
    const cluster = await (await stopped({ ...ROOMY, wal_keep_size: "3MB" })).start();
    await cluster.sql("select pg_create_physical_replication_slot('slow', true, true)");
    const held = await viaServer(cluster, { size: "4MB", wait: 0 });
    expect(held).toMatchObject({ created: 0, reserve: 0 });
    expect(held.warnings).toMatch(/No checkpoint was run, because slot "slow"/);

    const controller = new AbortController();
    const job = { signal: controller.signal, onProgress: () => controller.abort() };
    await expect(viaServer(cluster, job)).rejects.toMatchObject({ code: "ABORTED" });

    await cluster.sql("select pg_drop_replication_slot('slow')");
    expect(await viaServer(cluster, { size: "8MB" })).toMatchObject({ created: 8, reserve: 8 });
  });
});
