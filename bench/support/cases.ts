// The workloads: what each does to a real server. docs/benchmarks.md describes them.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "../../test/harness/postgres/index.js";

type Step = (cluster: Cluster) => Promise<unknown>;

export interface Recipe {
  title: string;
  fullPageWrites: boolean;
  /** Runs before the checkpoint from which recovery starts. */
  setUp: Step;
  load: Step;
  /** Recover over the files as the crash left them, not as they were at the checkpoint. */
  grownFiles?: boolean;
}

const sql =
  (...statements: string[]): Step =>
  (cluster) =>
    cluster.execute(...statements);

const inTurn =
  (...steps: Step[]): Step =>
  async (cluster) => {
    for (const step of steps) await step(cluster);
  };

/** Runs a PL/pgSQL statement for n from 1 to `count`, with repeatable random numbers. */
const loop = (count: number, body: string) =>
  `select setseed(0.5); do $$ begin for n in 1..${count} loop ${body}; end loop; end $$`;

const fillRows = (count: number) =>
  `insert into t select n, repeat('x', 100) from generate_series(1, ${count}) n`;

export const pgbenchTables: Step = (cluster) => cluster.tool("pgbench", ["-i", "-q", "-s", "25"]);

const threeMoreIndexes = sql(
  ...["bid", "abalance", "filler"].map((column) => `create index on pgbench_accounts (${column})`),
);

const updateEvery20th = (remainder: number) =>
  `update pgbench_accounts set abalance = abalance + 1 where aid % 20 = ${remainder}`;

/** 20,000 transactions: of TPC-B, unless `args` names a script. */
export function transactions(cluster: Cluster, ...args: string[]): Promise<string> {
  return cluster.tool("pgbench", ["-n", "-c", "8", "-t", "2500", "--random-seed=1", ...args]);
}

/** Single-row updates of t, whose keys run from 1 to `rows`. */
const randomUpdates =
  (rows: number, count = 20_000): Step =>
  (cluster) => {
    const script = join(cluster.folder, "update.sql");
    writeFileSync(
      script,
      `\\set id random(1, ${rows})\nupdate t set total = total + 1 where id = :id;\n`,
    );
    return transactions(cluster, "-M", "prepared", "-f", script, "-t", String(count / 8));
  };

const keyedTable = (rows: number, width: number, fillfactor = 90) =>
  sql(
    `create table t (id int, total int, filler char(${width})) with (fillfactor = ${fillfactor})`,
    `insert into t select id, 0, '' from generate_series(1, ${rows}) id`,
    "alter table t add primary key (id)",
    "vacuum analyze t",
  );

const fillShapes = (table: string, from: number, to: number) =>
  `insert into ${table} select n, point(hashint4(n) % 1000, n % 997), array[n % 101, n % 1009],
     md5(n::text), '' from generate_series(${from}, ${to}) n`;

const indexShapes = (table: string) =>
  ["btree (label)", "hash (id)", "gist (place)", "spgist (place)", "gin (tags)", "brin (id)"].map(
    (key) => `create index on ${table} using ${key}`,
  );

const ddl: Recipe = {
  title: "DDL, truncation, vacuum and all index types",
  fullPageWrites: true,
  setUp: sql(
    "create table shapes (id int, place point, tags int[], label text, filler char(200))",
    fillShapes("shapes", 1, 60_000),
    ...indexShapes("shapes"),
    ...["emptied", "doomed", "rewritten"].map((name) => `create table ${name} as table shapes`),
    "vacuum analyze",
  ),
  load: sql(
    "update shapes set label = 'changed' where id % 20 = 0",
    "delete from shapes where id > 40000 or label = 'changed'",
    "vacuum shapes",
    fillShapes("shapes", 60_001, 70_000),
    ...["emptied", "doomed", "rewritten"].map((name) => `delete from ${name} where id % 7 = 0`),
    "truncate emptied",
    ...indexShapes("emptied"),
    fillShapes("emptied", 1, 10_000),
    "drop table doomed",
    "alter table rewritten alter id type bigint",
    "vacuum full rewritten",
    "reindex table emptied",
    "begin; create table abandoned as table emptied; rollback",
    "create database copied",
    "drop database copied",
    "checkpoint",
    "update shapes set label = 'again' where id % 30 = 1",
    "vacuum analyze",
  ),
};

const MANY_TABLES = 1000;

export const RECIPES = {
  insert: {
    title: "inserts into a table with no index",
    fullPageWrites: true,
    grownFiles: true,
    setUp: sql("create table t (n int, filler text)"),
    load: sql(fillRows(1_500_000)),
  },
  update: {
    title: "update of every 20th row",
    fullPageWrites: true,
    setUp: pgbenchTables,
    load: sql(updateEvery20th(0)),
  },
  vacuum: {
    title: "vacuum",
    fullPageWrites: true,
    setUp: sql(
      "create table t (n int, filler text)",
      fillRows(1_500_000),
      "delete from t where n % 20 = 0",
    ),
    load: sql("vacuum t"),
  },
  "update-all": {
    title: "update of every row at fillfactor 10",
    fullPageWrites: true,
    setUp: sql("create table t (n int, filler text) with (fillfactor = 10)", fillRows(250_000)),
    load: sql("update t set n = n + 1"),
  },
  "update-indexed": {
    title: "update of every 20th row, four indexes",
    fullPageWrites: true,
    setUp: inTurn(pgbenchTables, threeMoreIndexes),
    load: sql(updateEvery20th(0)),
  },
  tpcb: { title: "TPC-B", fullPageWrites: true, setUp: pgbenchTables, load: transactions },
  "tpcb-no-images": {
    title: "TPC-B without page images",
    fullPageWrites: false,
    setUp: pgbenchTables,
    load: transactions,
  },
  "random-keys": {
    title: "random-key updates without page images",
    fullPageWrites: false,
    setUp: keyedTable(1_500_000, 150),
    load: randomUpdates(1_500_000),
  },
  "sparse-updates": {
    title: "a few updates all over a table of 1.3 GB, without page images",
    fullPageWrites: false,
    setUp: keyedTable(1_200_000, 1000),
    load: sql(
      loop(
        3000,
        "update t set total = total + 1 where id = (select ceil(random() * 1200000)::int)",
      ),
    ),
  },
  "many-tables": {
    title: `random updates in ${MANY_TABLES} tables, without page images`,
    fullPageWrites: false,
    setUp: sql(
      loop(
        MANY_TABLES,
        `execute format('create table t%s (id int primary key, total int, filler char(400))
           with (fillfactor = 90)', n);
         execute format('insert into t%s select generate_series(1, 400), 0, ''''', n)`,
      ),
      "vacuum",
    ),
    load: sql(
      loop(
        15_000,
        `execute format('update t%s set total = total + 1 where id = %s',
           ceil(random() * ${MANY_TABLES}), ceil(random() * 400))`,
      ),
    ),
  },
  ddl,
  outgrown: {
    title: "random-key updates of more pages than 256 MB hold",
    fullPageWrites: true,
    setUp: keyedTable(750_000, 400, 80),
    load: randomUpdates(750_000, 150_000),
  },
  "large-sparse": {
    title: "a few updates all over a table of 2.6 GB, without page images",
    fullPageWrites: false,
    setUp: keyedTable(5_000_000, 400, 80),
    load: randomUpdates(5_000_000, 12_000),
  },
  "cheap-first": {
    title: "a bulk insert and then random-key updates, without page images",
    fullPageWrites: false,
    setUp: inTurn(keyedTable(1_500_000, 150), sql("create table bulk (n int, filler text)")),
    load: inTurn(
      sql("insert into bulk select n, 'x' from generate_series(1, 8000000) n"),
      randomUpdates(1_500_000, 16_000),
    ),
  },
  "million-transactions": {
    title: "a million transactions of one update, and one with a million subtransactions",
    fullPageWrites: true,
    setUp: sql(
      "create table t (n int)",
      "insert into t select generate_series(1, 1000000)",
      "create index on t (n)",
    ),
    load: sql(
      "set synchronous_commit = off",
      "do $$ begin for i in 1..1000000 loop update t set n = n where n = i; commit; end loop; end $$",
      `do $$ begin for i in 1..1000000 loop
         begin delete from t where n = i; exception when others then raise; end;
       end loop; end $$`,
      "reset synchronous_commit",
    ),
  },
  "index-vacuum": {
    title: "vacuum of a large index on random keys, without page images",
    fullPageWrites: false,
    setUp: sql(
      "create table t as select n, md5(n::text) as key from generate_series(1, 5000000) n",
      "create index on t (key)",
      "vacuum t",
      "delete from t where n <= 30000",
    ),
    load: sql("vacuum (index_cleanup on) t"),
  },
  "update-no-images": {
    title: "update of every 20th row without page images",
    fullPageWrites: false,
    setUp: pgbenchTables,
    load: sql(updateEvery20th(0)),
  },
  "tpcb-no-images-x10": {
    title: "TPC-B without page images, with ten times the tables and the transactions",
    fullPageWrites: false,
    setUp: (cluster) => cluster.tool("pgbench", ["-i", "-q", "-s", "250"]),
    load: (cluster) => transactions(cluster, "-t", "25000"),
  },
  "update-indexed-x10": {
    title: "update-indexed ten times over, with a checkpoint after each",
    fullPageWrites: true,
    setUp: inTurn(pgbenchTables, threeMoreIndexes),
    load: sql(...Array.from({ length: 10 }, (_, n) => [updateEvery20th(n), "checkpoint"]).flat()),
  },
} satisfies Record<string, Recipe>;

export type RecipeName = keyof typeof RECIPES;

export type CaseName = RecipeName | "tpcb-cached";

/** tpcb-cached is the files of tpcb-no-images, recovered with the data cached. */
export const recipeOf = (name: CaseName): RecipeName =>
  name === "tpcb-cached" ? "tpcb-no-images" : name;

/** The cases of the pgsql-hackers thread, which numbers them from 1 in this order. */
export const EIGHT_CASES: readonly CaseName[] = [
  "insert",
  "update",
  "vacuum",
  "update-all",
  "update-indexed",
  "tpcb",
  "tpcb-no-images",
  "tpcb-cached",
];
export const OTHER_SHAPES: readonly CaseName[] = [
  "random-keys",
  "sparse-updates",
  "many-tables",
  "ddl",
  "update-no-images",
  "index-vacuum",
];
export const CASE_NAMES: readonly CaseName[] = [
  ...EIGHT_CASES,
  ...OTHER_SHAPES,
  "tpcb-no-images-x10",
  "update-indexed-x10",
  "outgrown",
  "large-sparse",
  "cheap-first",
  "million-transactions",
];

const ALIASES = new Map<string, CaseName>([
  ...EIGHT_CASES.map((name, index) => [String(index + 1), name] as const),
  ["random", "random-keys"],
  ["sparse", "sparse-updates"],
  ["many", "many-tables"],
  ["sequential", "update-no-images"],
  ["long", "update-indexed-x10"],
]);

/** The case that an alias stands for. Any other text comes back as it is. */
export const resolveAlias = (text: string): string => ALIASES.get(text) ?? text;
