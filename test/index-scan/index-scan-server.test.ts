import { expect, it } from "vitest";
import { type ScanOptions, scanIndex } from "../../lib/index.js";
import type { Cluster } from "../harness/postgres/index.js";
import { relationFile, serverTids } from "../harness/postgres/index-scans.js";
import { scanTids } from "../support/btree.js";
import { describeEachServer, describeNewestServer, startCluster } from "../support/servers.js";

const settings = { autovacuum: false };

async function filesOf(cluster: Cluster, index: string, heap = "t") {
  return { index: await relationFile(cluster, index), heap: await relationFile(cluster, heap) };
}

/** Compares as text, which is much quicker than comparing long arrays. */
async function expectSameTids(cluster: Cluster, query: string, options: ScanOptions) {
  const ours = await scanTids(options);
  expect(ours.join(), query).toBe((await serverTids(cluster, query)).join());
}

describeEachServer("an index scan", (installation) => {
  it("gives the server's TIDs, after deletes and vacuum", async () => {
    const checksums = installation.major % 2 === 0;
    const cluster = await startCluster(installation, { settings, checksums });
    await cluster.execute(
      "create table t (id int4, dup int2, label text)",
      "create unique index id on t (id)",
      "create index dup on t (dup)",
      "create index label on t (label)",
      // Long labels make a tree of three levels or more.
      `insert into t select n * 7919 % 12000, nullif(n * 7919 % 12000 / 400, 3),
         repeat(md5((n % 4000)::text), 6) from generate_series(0, 11999) n`,
      "delete from t where id between 4000 and 7999 or id % 7 = 0 or label < '4'",
      "vacuum t",
      "checkpoint",
    );
    for (const column of ["id", "dup", "label"]) {
      const files = await filesOf(cluster, column);
      await expectSameTids(cluster, `t order by ${column}`, files);
      await expectSameTids(cluster, `t order by ${column} desc`, { ...files, backward: true });
    }
  });
});

describeNewestServer("an index scan", (installation) => {
  it("finds ranges whatever the index's order, and wherever its nulls are", async () => {
    const cluster = await startCluster(installation, { settings });
    await cluster.sql(
      `create table t as select case when n % 3 > 0 then n * 7919 % 6000 / 4 - 700 end::int8 as k,
         repeat(md5(n::text), 4) as wide from generate_series(0, 5999) n`,
    );
    const orders = [
      ["asc nulls last", "desc nulls first"],
      ["asc nulls first", "desc nulls last"],
    ].flatMap((pair) => [pair, pair.toReversed()]);
    const ranges = [
      [-9999, 9999],
      [-3, 3],
      [500, 500],
      [790, 9999],
      [-9999, -699],
      [900, 999],
      [5, 4],
    ];
    for (const [order, reverse] of orders) {
      await cluster.execute(`create index k on t (k ${order}, wide)`, "checkpoint");
      const files = { ...(await filesOf(cluster, "k")), keyType: "int8" } as const;
      for (const [min, max] of ranges) {
        const query = `t where k between ${min} and ${max} order by k`;
        await expectSameTids(cluster, `${query} ${order}`, { ...files, min, max });
        await expectSameTids(cluster, `${query} ${reverse}`, {
          ...files,
          min,
          max,
          backward: true,
        });
      }
      expect((await scanIndex({ ...files, min: 500, max: 500 })).indexReads).toBeLessThan(12);
      await cluster.sql("drop index k");
    }
  });

  it("handles an empty index, dead items, and a look-ahead that fills the ring", async () => {
    const cluster = await startCluster(installation, { settings });
    await cluster.execute("create table t (k int4)", "create index k on t (k)", "checkpoint");
    const files = await filesOf(cluster, "k");
    expect(await scanTids(files)).toEqual([]);

    await cluster.execute("insert into t select generate_series(1, 80000)", "checkpoint");
    const early = { ...files, direct: true, limit: 3000, limitHint: false };
    const [yielding, eager] = [await scanIndex(early), await scanIndex({ ...early, yield: false })];
    expect(yielding.prefetch.yields).toBeGreaterThan(0);
    expect(yielding.indexReads).toBeLessThanOrEqual(eager.indexReads);
    expect(
      (await scanIndex({ ...files, direct: true, yield: false })).prefetch.pauses,
    ).toBeGreaterThan(0);

    // The server's own scan marks the deleted rows' items dead.
    await cluster.sql("delete from t where k % 10 = 0");
    const live = await serverTids(cluster, "t order by k");
    await cluster.sql("checkpoint");
    expect((await scanTids(files)).join()).toBe(live.join());
    expect((await scanIndex({ ...files, includeDead: true })).rows).toBe(80000);
  });
});
