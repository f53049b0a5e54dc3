// Index-only scans, visibility and joins, against the server's rows and EXPLAIN ANALYZE.

import { copyFileSync, rmSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { joinIndexes, scanIndex } from "../../lib/index.js";
import { evict } from "../harness/disks/device.js";
import type { Cluster } from "../harness/postgres/index.js";
import { relationFile } from "../harness/postgres/index-scans.js";
import { PAGE } from "../support/btree.js";
import { expectServersPlan, type PlanCase } from "../support/index-plans.js";
import { loadedBytes } from "../support/page-cache.js";
import { describeEachServer, describeNewestServer, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

const settings = { autovacuum: false };

/** `many` has posting lists that span leaves. Each table has nulls, and keys that the others lack. */
const TABLES = [
  "create table many (id int4, k int4, note int4, pad char(60)) with (fillfactor = 80)",
  `insert into many select n, case when n % 3 = 0 then 7 else nullif(n * 7919 % 400 - 50, 11) end,
     0, '' from generate_series(1, 6000) n`,
  "create table few (id int4, k int8, note int4, pad char(200)) with (fillfactor = 80)",
  "insert into few select n, nullif(n * 37 % 150 * 3 - 80, 1), 0, '' from generate_series(1, 450) n",
  "create table once (id int4, k int2, note int4, pad char(200)) with (fillfactor = 80)",
  "insert into once select n, nullif(n * 7 % 300 - 20, 5), 0, '' from generate_series(1, 300) n",
  "create index many_k on many (k)",
  "create index few_k on few (k)",
  "create unique index once_k on once (k)",
  "vacuum analyze",
];

/** Leaves every kind of row version, without hint bits, in a different fifth of each table. */
async function churn(cluster: Cluster, round: number): Promise<void> {
  // Whole posting lists, which a join's first visit marks dead for its later ones.
  await cluster.execute(
    "set enable_seqscan = on",
    `delete from many where k + 0 = ${round * 3 + 10} or k + 0 = 7 and id / 800 = ${round - 4}`,
  );
  for (const [table, count] of Object.entries({ many: 6000, few: 450, once: 300 })) {
    const some = (n: number) =>
      `id * 5 / ${count} = ${round % 5} and id % 41 = ${(round + n * 5) % 41}`;
    const change = (n: number) => `update ${table} set note = note + 1 where ${some(n)}`;
    const lock = (n: number) => `select from ${table} where ${some(n)} for key share; savepoint s`;
    await cluster.execute(
      `delete from ${table} where ${some(0)}`,
      change(1),
      change(1),
      `begin; delete from ${table} where ${some(2)}; ${change(3)}; rollback`,
      `begin; insert into ${table} values (0, ${-30 - round}), (0, null); rollback`,
      `update ${table} set k = k + 1000 where ${some(4)}`,
      // A lock and then a subtransaction's work make a multixact.
      `begin; ${lock(5)}; ${change(5)}; commit`,
      `begin; ${lock(6)}; ${change(6)}; rollback to s; commit`,
      `begin; ${lock(7)}; select from ${table} where ${some(7)} for update; commit`,
    );
  }
}

describeNewestServer("a join that ends before its inner table does", (installation) => {
  it("reads fewer pages with the yield than without, and can have its indexes warm", async () => {
    const cluster = await startCluster(installation, { settings });
    await cluster.execute(
      "create table wide as select n as k, repeat('x', 64) pad from generate_series(1, 30000) n",
      "create table part as select n * 5 as k from generate_series(1, 3600) n",
      ...["wide", "part"].map((table) => `create index ${table}_k on ${table} (k)`),
      "vacuum freeze",
      "checkpoint",
    );
    const [index, heap, innerIndex, innerHeap] = await Promise.all(
      ["part_k", "part", "wide_k", "wide"].map((name) => relationFile(cluster, name)),
    );
    await evict(innerIndex, innerHeap);
    const files = { index, heap, innerIndex, innerHeap, keyType: "int4", innerKeyType: "int4" };
    const inner = async (options) =>
      (await joinIndexes({ ...files, direct: true, warmIndex: true, ...options })).inner;
    const [needed, yielding, eager] = [
      await inner({ prefetch: false }),
      await inner({}),
      await inner({ yield: false }),
    ];
    expect(yielding.heapReads).toBeLessThan(needed.heapReads * 1.2);
    expect(eager.heapReads).toBeGreaterThan(needed.heapReads * 1.5);
    expect(yielding.indexReads).toBeLessThan(eager.indexReads);
    expect(yielding.prefetch.distance).toBeGreaterThan(4);
    expect([await loadedBytes(innerIndex), await loadedBytes(innerHeap)]).toEqual([
      statSync(innerIndex).size,
      0,
    ]);
  });
});

const SMALL_POOL = { direct: true, sharedBuffers: "128kB" };
const ANTI = "few x where not exists (select from many y where y.k = x.k) order by x.k";
const lateral = (limit: number) =>
  `few x, lateral (select ctid, k from many y where y.k = x.k limit ${limit}) y order by x.k`;

const CASES: PlanCase[] = [
  { from: "many x order by k", indexOnly: true },
  { from: "many x order by k desc", indexOnly: true, options: SMALL_POOL },
  { from: "many x order by k", options: { prefetch: false } },
  {
    from: "many x where k between 8 and 90 order by k limit 500",
    indexOnly: true,
    options: { min: 8, max: 90, limit: 500, direct: true },
  },
  { from: "few x join many y using (k)", indexOnly: true },
  { from: "few x join many y using (k) order by x.k desc", indexOnly: true, options: SMALL_POOL },
  { from: "few x join many y using (k)", options: SMALL_POOL },
  { from: "many x join once y using (k)", indexOnly: true },
  { from: "few x join many y using (k) limit 3000", indexOnly: true, options: { limit: 3000 } },
  { from: ANTI, indexOnly: true, nestedLoop: true },
  { from: lateral(1), indexOnly: true, nestedLoop: true, options: { innerLimit: 1 } },
  { from: lateral(4), nestedLoop: true, options: { innerLimit: 4, ...SMALL_POOL } },
];

describeEachServer("scans and joins", (installation) => {
  it("give the server's rows and heap fetches, among dead and updated rows", async () => {
    const checksums = installation.major % 2 === 1;
    const cluster = await startCluster(installation, { settings, checksums });
    await cluster.execute(...TABLES);
    const clean = await expectServersPlan(cluster, CASES[0] as PlanCase);
    expect(clean.scans).toMatchObject([{ rows: 6000, heapFetches: 0, heapReads: 0 }]);

    let restores = 0;
    for (const [round, planCase] of CASES.entries()) {
      if (round % 3 === 0) await cluster.sql("vacuum many, few, once");
      await churn(cluster, round);
      const { scans, join } = await expectServersPlan(cluster, planCase);
      for (const { heapFetches } of scans) expect(heapFetches).toBeGreaterThan(0);
      restores += join?.restores ?? 0;
    }
    expect(restores).toBeGreaterThan(300);
  });
});

async function filesOf(cluster: Cluster, table: string) {
  const index = await relationFile(cluster, `${table}_k`);
  return { index, heap: await relationFile(cluster, table), indexOnly: true };
}

describeNewestServer("scans and joins", (installation) => {
  it("follow any order of keys and nulls, and indexes of one key or none", async () => {
    const cluster = await startCluster(installation, { settings });
    await cluster.execute(...TABLES);
    const merge = { from: "few x join many y using (k)", indexOnly: true };
    const anti = { from: ANTI, indexOnly: true, nestedLoop: true };
    const orders = [
      ["desc", "desc"],
      ["desc", "asc"],
      ["nulls first", "desc nulls last"],
    ];
    for (const [round, [few, many]] of orders.entries()) {
      await cluster.execute(
        "drop index few_k, many_k",
        `create index few_k on few (k ${few})`,
        `create index many_k on many (k ${many}, id)`,
      );
      await churn(cluster, round);
      await expectServersPlan(cluster, { ...merge, from: `${merge.from} order by x.k ${few}` });
      await expectServersPlan(cluster, { ...anti, from: `${ANTI} ${few}` });
    }
    for (const rest of ["k not in (7, 4)", "k <> 7 or k is null", "true"]) {
      await cluster.execute(`delete from many where ${rest}`, "vacuum many");
      await expectServersPlan(cluster, {
        ...merge,
        from: `${merge.from} order by x.k nulls first`,
      });
      await expectServersPlan(cluster, { ...anti, from: `${ANTI} nulls first` });
    }
  });

  it("merge in ascending order where the outer index has one key", async () => {
    const cluster = await startCluster(installation, { settings });
    await cluster.execute(
      ...TABLES,
      "delete from few where k is distinct from (select min(k) from few join many using (k))",
      "drop index few_k, many_k",
      "vacuum few",
      "create index few_k on few (k)",
      "create index many_k on many (k desc)",
    );
    await expectServersPlan(cluster, {
      from: "few x join many y using (k) order by x.k",
      indexOnly: true,
    });
  });

  it("read only the pages that the map leaves, and say what the files cannot tell", async () => {
    const cluster = await startCluster(installation, { settings, checksums: true });
    await cluster.execute(...TABLES, "delete from many where id % 1000 = 1");
    const writer = await cluster.connect();
    await writer.query("begin; delete from many where id = 2");
    await cluster.sql("checkpoint");
    const files = await filesOf(cluster, "many");
    const warnings: string[] = [];
    const onWarning = (message: string) => warnings.push(message);
    const scan = await scanIndex({ ...files, direct: true, onWarning });
    expect(scan).toMatchObject({ rows: 5994, heapReads: 6, visibilityMapReads: 1 });
    expect(warnings.splice(0)).toEqual([expect.stringContaining("has no outcome in pg_xact")]);

    const heap = join(tempFolder(), "heap");
    copyFileSync(files.heap, heap);
    const copy = { ...files, heap };
    await expect(scanIndex(copy)).rejects.toThrow(/only pg_xact can tell.*`pgdata`/);
    await expect(scanIndex({ ...copy, pgdata: tempFolder() })).rejects.toThrow("pg_control");
    expect((await scanIndex({ ...copy, visibility: false })).rows).toBe(6000);
    const unmapped = { rows: 5994, heapFetches: 6000 };
    const options = { ...copy, pgdata: cluster.dataDir, onWarning };
    expect(await scanIndex(options)).toMatchObject(unmapped);
    expect(warnings).toContainEqual(expect.stringContaining("heap_vm does not exist"));
    copyFileSync(`${files.heap}_vm`, `${heap}_vm`);
    truncateSync(`${heap}_vm`, 30);
    expect(await scanIndex(options)).toMatchObject(unmapped);
    truncateSync(`${heap}_vm`, PAGE);
    expect(await scanIndex(options)).toMatchObject(unmapped);
    expect(warnings).toContainEqual(expect.stringContaining("heap_vm, block 0: the page is torn"));

    await expectServersPlan(cluster, CASES[0] as PlanCase);
    await writer.end();
    await churn(cluster, 0);
    await cluster.stop();
    const members = `pg_multixact/members/${"0".repeat(installation.major >= 19 ? 15 : 4)}`;
    rmSync(join(cluster.dataDir, members));
    await expect(scanIndex(files)).rejects.toThrow(`page 0 of ${members}`);
    rmSync(join(cluster.dataDir, "pg_xact/0000"));
    await expect(scanIndex(options)).rejects.toThrow("page 0 of pg_xact/0000");
  });
});
