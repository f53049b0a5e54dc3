// Remakes demo/, the WAL that `npm start` replays: `npm run fixtures:demo`.
//
// Its first part has page images, which the server's prefetcher reads from disk for nothing. Its
// second has none, so that those pages must be read, and merging the reads pays.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Cluster, requireInstallation } from "../test/harness/postgres/index.js";
import { beginWal, RECORDING_SETTINGS, takeWal } from "../test/harness/postgres/recording.js";
import { packWal } from "./fixtures/pack.js";
import { setFullPageWrites, updateScattered } from "./fixtures/varied-load.js";

const DEMO = fileURLToPath(new URL("../demo", import.meta.url));
// Twenty blank-padded rows a page: 3,300 and 1,800 pages, which compress very well.
const ACCOUNTS = 66_000;
const LEDGER_ROWS = 32_000;

const cluster = await Cluster.create(requireInstallation(18), { settings: RECORDING_SETTINGS });
await cluster.start();
await cluster.execute(
  "create table accounts (id int primary key, branch int, balance int, kind text, filler char(355))",
  `insert into accounts select n, n / 10000, 0, 'plain', '' from generate_series(1, ${ACCOUNTS}) n`,
  ...["branch", "balance", "kind"].map((column) => `create index on accounts (${column})`),
  "create table ledger (id int primary key, balance int, filler char(360)) with (fillfactor = 90)",
  `insert into ledger select n, 0, '' from generate_series(1, ${LEDGER_ROWS}) n`,
  "vacuum (freeze, analyze)",
);

const startLsn = await beginWal(cluster);
await cluster.sql("update accounts set balance = balance + 1 where id % 20 = 0");
await setFullPageWrites(cluster, false);
await updateScattered(cluster, "ledger", { rows: LEDGER_ROWS, count: 2500 });
const walDir = join(cluster.folder, "recorded");
const { endLsn } = await takeWal(cluster, startLsn, walDir);

rmSync(DEMO, { recursive: true, force: true });
packWal(walDir, DEMO);
await cluster.dispose();
console.log(`made demo/, from ${startLsn} to ${endLsn}`);
