// What the tests of prealloc look at.
import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { Cluster, type Installation, type Settings } from "../harness/postgres/index.js";
import { segmentNames } from "../harness/postgres/recording.js";
import { disposeAfterTest } from "./servers.js";

/** Each segment's inode, by name. */
export function segmentInodes(cluster: Cluster): Record<string, number> {
  const names = segmentNames(cluster.walDir);
  return Object.fromEntries(names.map((name) => [name, statSync(join(cluster.walDir, name)).ino]));
}

/** The names in the two folders that prealloc writes to. */
export function listing(cluster: Cluster): string[] {
  return [...readdirSync(cluster.dataDir), ...readdirSync(cluster.walDir)].sort();
}

/** Starts the server, which must have every row of the template. */
export async function expectWhole(cluster: Cluster): Promise<void> {
  await cluster.start();
  expect(await cluster.value("select count(*) from kept")).toBe("1000");
}

/** Runs initdb once for a suite. The result makes a stopped copy for one test. */
export function stoppedClusters(
  installation: Installation,
): (settings?: Settings, parent?: string) => Promise<Cluster> {
  let template: Cluster;
  beforeAll(async () => {
    const settings = { shared_buffers: "4MB" };
    template = await (await Cluster.create(installation, { segmentMb: 1, settings })).start();
    await template.sql("create table kept as select generate_series(1, 1000) n");
    await template.execute("select pg_switch_wal()", "checkpoint");
    const current = await template.value("select pg_walfile_name(pg_current_wal_lsn())");
    await template.stop();
    // Each test starts with no reserve, so the segments that the server has recycled go.
    for (const name of segmentNames(template.walDir))
      if (name !== current) rmSync(join(template.walDir, name));
  });
  afterAll(() => template.dispose());
  return async (settings, parent) => disposeAfterTest(await template.copy({ settings, parent }));
}
