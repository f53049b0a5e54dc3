// Mistakes made on a real server, and real restores to the targets that are printed for them.

import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { findTargets, stats, type Target } from "../../lib/index.js";
import {
  archiveAll,
  archivingTo,
  backUp,
  signalRecovery,
  waitUntilOpen,
} from "../harness/postgres/archives.js";
import { Cluster, run, temporaryFolder } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { describeEachServer, disposeAfterTest, OLDEST_AND_NEWEST } from "../support/servers.js";
import { readAll } from "../support/wal.js";

const ROWS = 1200;
const filled = (name: string) =>
  `create table ${name} (id int primary key, v int); insert into ${name} select n, 0 from generate_series(1, ${ROWS}) n`;
const partitioned = (name: string) =>
  `create table ${name} (id int, v int) partition by range (id);
   create table ${name}_a partition of ${name} for values from (0) to (600);
   create table ${name}_b partition of ${name} for values from (600) to (9000);
   insert into ${name} select n, 0 from generate_series(1, ${ROWS}) n`;
const ODD = `"Odd Schema"."a ""b"", c; # d"`;

/**
 * In order. `sql` runs in `database`, and must be listed as `kind` with these `names`, or else not at all.
 * A restore must then have the first of them whole.
 */
const STEPS = [
  { sql: ["drop table old"], kind: "drop", names: ["public.old"] },
  { sql: [filled("made"), "drop table made"], kind: "drop", names: ["public.made"] },
  {
    sql: [
      "alter table former rename to latter",
      "alter schema s rename to s2",
      "alter table latter set schema s2",
      "drop table s2.latter",
    ],
    kind: "drop",
    names: ["s2.latter"],
  },
  {
    sql: ["drop table parts"],
    kind: "drop",
    names: ["public.parts", "public.parts_a", "public.parts_b"],
  },
  { sql: [`drop schema "Odd Schema" cascade`], kind: "drop", names: [ODD] },
  { sql: ["drop table orders"], database: "shop", kind: "drop", names: ["public.orders"] },
  {
    sql: ["begin; savepoint a; truncate emptied; release a; commit"],
    kind: "truncate",
    names: ["public.emptied"],
  },
  { sql: ["vacuum full kept"], kind: "rewrite", names: ["public.kept"] },
  { sql: ["reindex table kept", "reindex table concurrently kept", "drop index spare_index"] },
  {
    sql: [
      "begin; drop table kept; rollback",
      "begin; savepoint a; delete from kept; rollback to a; select pg_current_xact_id(); commit",
    ],
  },
  {
    sql: [
      "create temporary table passing (n int)",
      "drop table passing",
      `begin; ${filled("brief")}; drop table brief; commit`,
    ],
  },
  { sql: ["delete from toasted", "delete from few where id < 1000"] },
  {
    sql: [
      `do $$ begin for n in 1..${ROWS} loop begin delete from kept where id = n; exception when others then end; end loop; end $$`,
    ],
    kind: "delete",
    names: ["public.kept"],
    rows: ROWS,
  },
  {
    sql: ["delete from ranges"],
    kind: "delete",
    names: ["public.ranges_b", "public.ranges_a"],
    table: "ranges",
    rows: ROWS,
  },
  { sql: ["update changed set v = 1"], kind: "update", names: ["public.changed"], rows: ROWS },
  { sql: ["select pg_create_restore_point('it''s here')"], kind: "restore-point" },
  { sql: ["select pg_create_restore_point('it''s here')"], kind: "restore-point" },
  { sql: ["select pg_create_restore_point('')"], kind: "restore-point" },
  {
    sql: [
      "vacuum full pg_class",
      "vacuum full pg_namespace",
      "vacuum full pg_database",
      "create schema s3",
      "alter table survivor set schema s3",
      "truncate s3.survivor",
    ],
    kind: "truncate",
    names: ["s3.survivor"],
  },
  {
    sql: ["begin; drop table promised; prepare transaction 'p'", "commit prepared 'p'"],
    kind: "drop",
    names: ["public.promised"],
  },
  { sql: ["create database copied template shop", "alter database copied set tablespace space"] },
  { sql: ["drop table items"], database: "copied", kind: "drop", names: ["public.items"] },
  { sql: ["drop database shop"], kind: "drop-database", gone: "shop", table: "items" },
];

async function inDatabase(cluster: Cluster, database: string, statements: string[]) {
  const client = await cluster.connect(database);
  const results = [];
  for (const statement of statements) results.push(await client.query(statement));
  await client.end();
  return results.at(-1).rows?.[0];
}

async function makeNight(installation) {
  const folder = temporaryFolder("night");
  const [base, archive] = [join(folder.path, "base"), join(folder.path, "the wal")];
  const { archive_mode } = archivingTo(archive);
  const settings = {
    archive_mode,
    archive_command: `cp %p '${archive}/.%f' && mv '${archive}/.%f' '${archive}/%f'`,
    autovacuum: false,
    max_prepared_transactions: 2,
    allow_in_place_tablespaces: true,
  };
  const primary = await (await Cluster.create(installation, { segmentMb: 1, settings })).start();
  const tables = [
    "old",
    "former",
    "emptied",
    "kept",
    "few",
    "changed",
    "survivor",
    "promised",
    "slow",
    ODD,
  ];
  await primary.execute(
    `create schema s; create schema "Odd Schema"; create table log (step int)`,
    ...tables.map(filled),
    ...["parts", "ranges"].map(partitioned),
    "create index spare_index on kept (v)",
    "create table toasted (t text); alter table toasted alter t set storage external",
    "insert into toasted values (repeat('x', 2100000))",
    "create database shop",
  );
  await inDatabase(primary, "shop", [filled("orders"), filled("items")]);
  // This drop is under way during the whole backup.
  const slow = await primary.connect();
  await slow.query("begin; drop table slow");
  await backUp(primary, base);
  await slow.query("commit").finally(() => slow.end());
  await primary.sql("create tablespace space location ''");
  const times = [];
  for (const [index, { sql, database = "postgres" }] of STEPS.entries()) {
    await primary.sql("insert into log values ($1)", [index]);
    times.push(await primary.value("select clock_timestamp()::text"));
    await inDatabase(primary, database, sql);
  }
  await archiveAll(primary, archive);
  return { base, archive, primary, times, folder };
}

const LISTED = [{ kind: "drop", names: ["public.slow"] }, ...STEPS.filter(({ kind }) => kind)];
const summaryOf = ({ kind, rows, relations }) => ({
  kind,
  rows,
  names: relations.map(({ name }) => name),
});
const EXPECTED = LISTED.map(({ kind, names = [], rows = null }) => ({ kind, rows, names }));

describeEachServer("the targets of a bad night", (installation) => {
  let night: Awaited<ReturnType<typeof makeNight>>;
  let targets: Target[];
  beforeAll(async () => {
    night = await makeNight(installation);
    ({ targets } = await findTargets([night.base, night.archive]));
  });
  afterAll(async () => {
    await night?.primary.dispose();
    night?.folder.remove();
  });

  it("are just the mistakes, with the names that the tables had", () => {
    expect(targets.map(summaryOf)).toEqual(EXPECTED);
    expect(targets.map(({ database }) => database)).toEqual(
      LISTED.map(({ kind, database, gone }) =>
        kind === "restore-point" ? null : (gone ?? database ?? "postgres"),
      ),
    );
  });

  if (!OLDEST_AND_NEWEST.includes(installation.major)) return;

  async function expectJustBefore(cluster: Cluster, step): Promise<void> {
    const { kind, names = [], gone, database = gone ?? "postgres", table = names[0] } = step;
    expect(await cluster.value("select count(*)::int from log")).toBe(STEPS.indexOf(step) + 1);
    if (kind === "restore-point") return;
    if (table === "public.promised") await cluster.sql("rollback prepared 'p'");
    const { count } = await inDatabase(cluster, database, [
      `select count(*)::int from ${table} where v = 0`,
    ]);
    expect(count).toBe(ROWS);
  }

  it.for([...LISTED.entries()].filter(([index]) => installation.major > 13 || index % 4 === 0))(
    "restore to just before number %i",
    async ([index, step]) => {
      const cluster = disposeAfterTest(await Cluster.copyOf(installation, night.base));
      const restore_command = `cp '${night.archive}/%f' %p`;
      cluster.configure({
        restore_command,
        recovery_target_action: "promote",
        ...targets[index].settings,
      });
      signalRecovery(cluster, "recovery");
      await waitUntilOpen(await cluster.start({ wait: false }));
      await expectJustBefore(cluster, step);
    },
  );

  it("come with a command that a shell runs as it is", async () => {
    const cluster = disposeAfterTest(await Cluster.copyOf(installation, night.base));
    cluster.expectOutsideStart();
    const step = STEPS.findIndex(({ kind }) => kind === "restore-point");
    const range = ["--since", night.times[step], "--until", night.times[step + 1]];
    const { stdout } = await runCli(["targets", cluster.dataDir, night.archive, ...range]);
    expect(stdout).toMatch(
      /UTC {2}restore point it's here\n {2}recovery_target_name = 'it''s here'\n/,
    );
    const [line, ...others] = stdout.match(/walahead recover .*/g);
    expect(others).toEqual([]);
    await run("sh", [
      "-c",
      `walahead() { "$0" "${WALAHEAD_BIN}" "$@" --bindir ${installation.binDir}; }; ${line}`,
      process.execPath,
    ]);
    await expectJustBefore(cluster, STEPS[step]);
  });

  it("are found from the server's own data directory, which is past them", async () => {
    await night.primary.sql("checkpoint");
    const found = await findTargets([night.primary.dataDir, night.archive], {
      since: night.times[0],
    });
    expect(found.targets.map(({ kind, xid }) => [kind, xid])).toEqual(
      targets.slice(1).map(({ kind, xid }) => [kind, xid]),
    );
    expect(found.targets[0].relations[0].name).toBe("public.old");
    expect(found.targets[0].command).toContain("--pgdata RESTORED_BACKUP");
  });

  it("are found with no backup, and get no name that is not certain", async () => {
    const found = (
      await findTargets(night.archive, {
        start: (await stats([night.base, night.archive])).startLsn,
      })
    ).targets;
    // Only the catalog shows that a TOAST table is one.
    const [slow, ...others] = found.filter(({ rows }) => rows === null || rows === ROWS);
    expect(slow).toMatchObject({ kind: "unknown", xid: targets[0].xid });
    expect(others.map(({ kind, xid }) => [kind, xid])).toEqual(
      targets.slice(1).map(({ kind, xid }) => [kind, xid]),
    );
    for (const [index, { relations }] of others.entries()) {
      for (const { name, path } of relations)
        expect([
          null,
          targets[index + 1].relations.find((each) => each.path === path).name,
        ]).toContain(name);
    }
    expect(others[0].relations).toMatchObject([{ name: null, table: "old" }]);
  });

  it("include fewer rows on request", async () => {
    const found = await findTargets([night.base, night.archive], { minRows: 999 });
    expect(found.targets.map(summaryOf)).toContainEqual({
      kind: "delete",
      rows: 999,
      names: ["public.few"],
    });
  });

  it("have the names that the server has for every file that is left", async () => {
    const wal = [night.base, night.archive];
    const database = await night.primary.value(
      "select oid::int from pg_database where datname = 'postgres'",
    );
    const { byRelation } = await stats(wal);
    let compared = 0;
    for (const { tablespace, relation, name } of byRelation.filter((each) =>
      [0, database].includes(each.database),
    )) {
      const [real] = await night.primary.sql(
        `select format('%s.%I', relnamespace::regnamespace, relname) as name from pg_class where oid = pg_filenode_relation($1, $2)`,
        [tablespace, relation],
      );
      if (real) expect(name, `${relation}`).toBe(real.name);
      compared += real ? 1 : 0;
    }
    expect(compared).toBeGreaterThan(30);
  });

  it("show in dump, by the relation that is dropped", async () => {
    const { xid, time, relations } = targets.find((each) => each.relations[0]?.name === ODD);
    const options = { relation: relations[0].path };
    const [commit] = await readAll([night.base, night.archive], options);
    expect(commit).toMatchObject({ operation: "COMMIT", transaction: { xid, time } });
    expect(commit.transaction.dropped).toContainEqual(expect.objectContaining({ name: ODD }));
    for (const format of ["text", "jsonl", "csv"]) {
      const args = ["dump", night.base, night.archive, "--format", format];
      const { stdout } = await runCli([...args, "--relation", options.relation]);
      expect(stdout).toContain(time);
      expect(stdout).toContain("Odd Schema");
      const [again] = await readAll(Buffer.from(stdout));
      expect(again.transaction.dropped.map(({ path }) => path)).toEqual(
        commit.transaction.dropped.map(({ path }) => path),
      );
    }
  });
});
