// Makes test/fixtures/btree: a real table and three of its indexes, with the server's own scans.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { Cluster, requireInstallation } from "../test/harness/postgres/index.js";
import { relationFile, serverTids } from "../test/harness/postgres/index-scans.js";

const folder = fileURLToPath(new URL("../test/fixtures/btree", import.meta.url));
const COLUMNS = ["id", "dup", "label"];

function save(name: string, content: Buffer | string): void {
  writeFileSync(`${folder}/${name}.gz`, gzipSync(content, { level: 9 }));
}

const cluster = await Cluster.create(requireInstallation(18), {
  checksums: true,
  settings: { autovacuum: false },
});
try {
  await cluster.start();
  await cluster.execute(
    "create table heap (id int4, dup int8, label text) with (fillfactor = 50)",
    ...COLUMNS.map((column) => `create index ${column} on heap (${column})`),
    // The ids are 0 to 4999, in an order that has nothing to do with the heap's.
    `insert into heap
       select n * 1237 % 5000, nullif(n * 1237 % 5000 / 250, 19), 'row ' || n * 7 % 1000
       from generate_series(0, 4999) n`,
    // Enough to empty whole leaves, which vacuum then deletes.
    "delete from heap where id between 1500 and 2499",
    "vacuum heap",
    "checkpoint",
  );
  mkdirSync(folder, { recursive: true });
  save("heap", readFileSync(await relationFile(cluster, "heap")));
  const scans: Record<string, { forward: string[]; backward: string[] }> = {};
  for (const column of COLUMNS) {
    save(column, readFileSync(await relationFile(cluster, column)));
    scans[column] = {
      forward: await serverTids(cluster, `heap order by ${column}`),
      backward: await serverTids(cluster, `heap order by ${column} desc`),
    };
  }
  save("scans.json", JSON.stringify(scans));
} finally {
  await cluster.dispose();
}
