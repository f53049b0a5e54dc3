// Results of pg_walinspect from a real server, against the WAL that they describe.
import { join } from "node:path";
import { expect, it } from "vitest";
import { stats, type WalRecord } from "../../lib/index.js";
import { describeEachServer, majorsFrom, startCluster } from "../support/servers.js";
import { attempt, linesOf, readAll } from "../support/wal.js";

const LAYOUTS: Record<string, string[]> = {
  csv: ["--csv"],
  aligned: [],
  "aligned, with a border": ["-P", "border=2"],
  "aligned, in Unicode": ["-P", "linestyle=unicode", "-P", "null=(null)"],
  wrapped: ["-P", "format=wrapped", "-P", "columns=330"],
  expanded: ["-x"],
  "expanded, with a border": ["-x", "-P", "border=2", "-P", "linestyle=unicode"],
  "expanded and wrapped": ["-x", "-P", "format=wrapped", "-P", "columns=70"],
  unaligned: ["-A"],
  "unaligned, with tabs": ["-A", "-F", "\t"],
  "expanded and unaligned": ["-A", "-x"],
};

/** The text does not show a transaction's flag in `info`. */
const shown = (records: WalRecord[]): string[] =>
  linesOf(
    records.map((each) =>
      each.rmgr === "Transaction"
        ? { ...each, info: each.info & 0x70 }
        : { ...each, info: each.info & 0xf0 },
    ),
  );

describeEachServer(
  "pg_walinspect",
  (installation) => {
    const { major } = installation;
    it("reads as the WAL does, however psql lays it out", async () => {
      const cluster = await startCluster(installation, {
        settings: { autovacuum: "off", wal_keep_size: "64MB" },
      });
      await cluster.execute(
        "create extension pg_walinspect",
        "create table t (id int primary key, pad text)",
        "insert into t select n, repeat('x', 200) from generate_series(1, 300) n",
        "vacuum t",
        "checkpoint",
      );
      const start = await cluster.value("select pg_current_wal_insert_lsn()");
      await cluster.execute(
        "update t set id = -id where id % 9 = 0",
        "set wal_compression = on; delete from t where id > 250",
        "vacuum t",
        "create table gone (id int); drop table gone",
      );
      const end = await cluster.value("select pg_current_wal_flush_lsn()");
      const wal = join(cluster.dataDir, "pg_wal");
      const [truth, totals] = [
        await readAll(wal, { start, end }),
        await stats(wal, { start, end }),
      ];
      expect(totals.fullPageImages).toBeGreaterThan(3);

      const range = `'${start}', '${end}'`;
      const withBlocks = truth.filter(({ blocks }) => blocks.length > 0);
      const functions: [string, WalRecord[]][] = [[`pg_get_wal_records_info(${range})`, truth]];
      if (major >= 16) {
        for (const data of [false, true])
          functions.push([`pg_get_wal_block_info(${range}, ${data})`, withBlocks]);
      }
      for (const [call, expected] of functions) {
        const query = `select * from ${call}`;
        const runs = Object.entries(LAYOUTS).map(([name, flags]) => [name, ...flags, "-c", query]);
        runs.push(
          ["COPY as CSV", "-c", `copy (${query}) to stdout (format csv, header)`],
          ["COPY as text", "-c", `copy (${query}) to stdout (header)`],
          ["JSON", "-At", "-c", `select to_json(r) from ${call} r`],
        );
        for (const [name = "", ...args] of runs) {
          // With the pages' data, an aligned table pads every row to 16 kB.
          if (call.endsWith("true)") && !["csv", "expanded", "JSON"].includes(name)) continue;
          const output = await cluster.tool("psql", ["-X", ...args], {
            env: { ...process.env, PGCLIENTENCODING: "UTF8" },
          });
          const text = Buffer.from(`postgres=# ${query};\n${output}\npostgres=# \n`);
          const { records, warnings, error } = await attempt(text);
          const what = `${call}, ${name}`;
          expect
            .soft({ error, warnings }, what)
            .toEqual({ warnings: [expect.stringContaining("do not carry")] });
          expect.soft(shown(records), what).toEqual(shown(expected));
          if (!error) expect.soft((await stats(text)).imageBytes, what).toBe(totals.imageBytes);
        }
      }
    });
  },
  majorsFrom(15),
);

it.each([
  ["start_lsn,relfilenode,relblocknumber\n0/10,7,1\n", "Select block_fpi_length too"],
  [
    "start_lsn,resource_manager,record_type\n0/10,Heap,INSERT\n",
    "line 2: block references are missing",
  ],
  [" lsn  | block\n------+------\n 0/10 |     1\n(2 rows)\n", "line 4: psql counted more rows"],
])("warns of what %j leaves out", async (text, warning) => {
  expect((await attempt(Buffer.from(text))).warnings[0]).toContain(warning);
});

it.each([
  ["start_lsn,resource_manager,record_type,block_ref\n0/10,Heap\n", "line 2: the row has 2 of"],
  [" lsn  | note\n------+-----\n 0/10 | one +\n", "line 3: the row is cut off"],
  [
    "-[ RECORD 1 ]\nlsn   | 0/10\nblock | 1\n-[ RECORD 2 ]\nlsn   | 0/20\n",
    "line 4: the record has other",
  ],
])("names the line at which %j is cut off", async (text, message) => {
  expect((await attempt(Buffer.from(text))).error?.message).toContain(message);
});
