// readWal and dump beside a server that goes on writing.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { type ReadWalOptions, readWal, type WalRecord } from "../../lib/index.js";
import { waitFor } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { fixture } from "../support/fixtures.js";
import { describeNewestServer, disposeAfterTest, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { linesOf, readAll, segmentsIn } from "../support/wal.js";

function tail(wal: string, options: ReadWalOptions = {}) {
  const controller = new AbortController();
  const records: WalRecord[] = [];
  const ended = (async () => {
    for await (const record of readWal(wal, {
      ...options,
      follow: true,
      signal: controller.signal,
    }))
      records.push(record);
  })().catch((error) => error);
  onTestFinished(() => controller.abort());
  return { records, ended, stop: () => controller.abort() };
}

describeNewestServer("following", (installation) => {
  it("gives every record once, across segments and a promotion", async () => {
    const settings = { wal_keep_size: "64MB", autovacuum: false };
    const primary = await startCluster(installation, { settings });
    const standby = await disposeAfterTest(await primary.standby()).start();
    const start = await primary.currentLsn();
    await standby.waitForReplay(start);
    const { records, ended, stop } = tail(standby.dataDir, { start });
    const work = async (cluster, name: string) => {
      await cluster.sql(
        `create table ${name} as select repeat('x', 500) from generate_series(1, 5000)`,
      );
      await cluster.sql("select pg_switch_wal()");
      await cluster.sql("select pg_create_restore_point($1), pg_current_xact_id()", [name]);
      await waitFor(
        name,
        () => records.findLast(({ restorePoint }) => restorePoint)?.restorePoint.name === name,
      );
    };
    await work(primary, "before");
    await standby.promote();
    await work(standby, "after");
    stop();
    expect(await ended).toMatchObject({ code: "ABORTED" });
    const end = records.at(-1).endLsn;
    expect(linesOf(records)).toEqual(linesOf(await readAll(standby.dataDir, { start, end })));
  });

  it("waits for an idle server, and prints each record as it comes", async () => {
    const cluster = await startCluster(installation, { settings: { autovacuum: false } });
    const args = ["dump", cluster.dataDir, "--follow", "--since", "now", "--rmgr", "Transaction"];
    const child = spawn(process.execPath, [WALAHEAD_BIN, ...args, "--limit", "2", "--verbose"]);
    onTestFinished(() => void child.kill());
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (seen[name] += text));
    await waitFor("it to begin", () => seen.stderr.includes("verbose: reading WAL\n"));
    await cluster.sql("create table gone ()");
    await waitFor("the first commit", () => seen.stdout.includes("COMMIT"));
    await cluster.sql("drop table gone");
    expect(await once(child, "close")).toEqual([0, null]);
    expect(seen.stdout).toMatch(/COMMIT .*; dropped 1663\/\d+\/\d+ # public.gone\n$/);
  });
});

it("waits for a segment that is late, and reports one that never comes", async () => {
  const all = fixture(18).unpackWal();
  const [first, second, , fourth] = segmentsIn(all);
  const archive = tempFolder();
  const deliver = (path: string) => copyFileSync(path, join(archive, basename(path)));
  deliver(first);
  const { records, ended } = tail(archive);
  await waitFor("the first segment", () => records.length > 0);
  deliver(fourth);
  deliver(second);
  expect(await ended).toMatchObject({ code: "WAL_MISSING" });
  expect(linesOf(records)).toEqual(linesOf(await readAll([first, second])));
});
