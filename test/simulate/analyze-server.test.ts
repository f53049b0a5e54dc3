import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { analyze, prefetchDecisions } from "../../lib/index.js";
import { Cluster } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { describeNewestServer } from "../support/servers.js";

const TABLE = '"<b>odd\u001b[2J name"';

describeNewestServer("analyze with a server", (installation) => {
  let primary: Cluster;
  let standby: Cluster;
  let pausedAt: bigint;

  beforeAll(async () => {
    const settings = { autovacuum: false, wal_keep_size: "1GB" };
    primary = await Cluster.create(installation, { segmentMb: 1, settings });
    await primary.start();
    await primary.execute(
      `create table ${TABLE} with (fillfactor = 50) as select generate_series(1, 30000) n`,
      "create table loaded (n int, filler text)",
      "create role reader login",
    );
    standby = await primary.standby();
    standby.configure({ shared_buffers: "24MB", maintenance_io_concurrency: 7 });
    await standby.start();
    await primary.execute("checkpoint");
    await standby.waitForReplay(await primary.currentLsn());
    await standby.execute("select pg_wal_replay_pause()");
    await primary.execute(`update ${TABLE} set n = n + 1 where n % 10 = 0`);
    await standby.waitForReceipt(await primary.currentLsn());
    pausedAt = parseLsn(await standby.value("select pg_last_wal_replay_lsn()"));
  });

  afterAll(async () => {
    await standby?.dispose();
    await primary?.dispose();
  });

  it("samples a standby's backlog, with its settings and names", async () => {
    const result = await analyze([], { dsn: standby.dsn, decodeBuffer: "1MB", sample: "512kB" });
    expect(result.endDetail).toBe("the sample is as large as `sample` allows");
    expect(result.startLsn - pausedAt).toBeOneOf([0n, 24n, 40n]);
    expect(result).toMatchObject({ endReason: "range-end", sizesInferred: false });
    expect(result.endLsn - pausedAt).toBeLessThanOrEqual(512n * 1024n);
    expect(result.conditions).toMatchObject({
      sharedBuffers: 24 << 20,
      ioConcurrency: 7,
      decodeBuffer: 1 << 20,
    });
    expect(result.policies[1]?.wasted.byRelation[0]?.name).toBe(`public.${TABLE}`);
  });

  it("names relations in decisions", async () => {
    const names = new Set<string | undefined>();
    for await (const { name } of prefetchDecisions([], { dsn: standby.dsn })) names.add(name);
    expect(names).toContain(`public.${TABLE}`);
  });

  it("warns that the WAL ends early only if an end was asked for", async () => {
    const warningsOf = async (end?: string) => {
      const warnings: string[] = [];
      const onWarning = (warning: string) => warnings.push(warning);
      await analyze([], { dsn: primary.dsn, policy: "off", end, onWarning });
      return warnings;
    };
    expect(await warningsOf()).toEqual([]);
    expect(await warningsOf("FF/0")).toEqual([expect.stringContaining("before the requested end")]);
  });

  it("samples a primary from its last checkpoint, and prints no control character", async () => {
    const { stdout, stderr } = await runCli(["analyze", "--dsn", primary.dsn]);
    expect(stdout, stderr).toContain("from its last checkpoint");
    expect(stdout).toContain('public."<b>odd\ufffd[2J name"');
  });

  it("needs no privilege once it is told where the WAL is", async () => {
    const dsn = standby.dsn.replace(/\w+@/, "reader@").replace(/\w+$/, "template1");
    await expect(analyze([], { dsn })).rejects.toThrow("may not see the setting data_directory");
    const { policies } = await analyze(standby.dataDir, { dsn, policy: "window" });
    expect(policies[0]?.wasted.byRelation[0]?.name).toMatch(/^\d+ in database postgres$/);
  });

  it("refuses another cluster's WAL", async () => {
    const work = analyze(fixture(18).compressedWalDir, { dsn: primary.dsn });
    await expect(work).rejects.toMatchObject({ code: "MIXED_CLUSTERS" });
  });

  it("gives both verdicts where relation sizes decide", async () => {
    const start = await primary.currentLsn();
    await primary.execute("insert into loaded select generate_series(1, 40000), repeat('x', 100)");
    const wal = join(primary.dataDir, "pg_wal");
    const options = { start, disk: "azure-p10" } as const;

    const { advice } = await analyze(wal, options);
    expect(advice.matters).toBe(false);
    expect(advice.afterCrash).toMatchObject({ recoveryPrefetch: "off", matters: true });
    const known = await analyze(wal, { ...options, pgdata: primary.dataDir });
    expect(known.advice).toMatchObject({ recoveryPrefetch: "off", matters: true });
    expect(known.advice.afterCrash).toBeUndefined();
    expect(known.policies[1]?.wasted.byCause.init.reads).toBeGreaterThan(500);
  });
});
