// Good and broken pairs of backup and archive: what verify says, against what a real server does.

import { randomBytes } from "node:crypto";
import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, it } from "vitest";
import { namesIn } from "../../lib/core/files.js";
import { verify } from "../../lib/index.js";
import { archiveAll, archivingTo, backUp, signalRecovery } from "../harness/postgres/archives.js";
import { Cluster, giveToServer, run, temporaryFolder, waitFor } from "../harness/postgres/index.js";
import { segmentNames } from "../harness/postgres/recording.js";
import { describeEachServer, disposeAfterTest, OLDEST_AND_NEWEST } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { editFile, flipBit, SEGMENT } from "../support/wal.js";

const ROWS = 8;
/** The second timeline leaves the first after this many rows, and adds two. */
const FORK = 5;
const HISTORY = "00000002.history";

/** Each row is committed in a segment of its own. */
async function addRow(cluster: Cluster) {
  const xid = await cluster.value(
    "insert into t values (1, repeat('x', 1500)) returning xmin::text",
  );
  const time = await cluster.value("select clock_timestamp()::text");
  const segment = await cluster.value("select pg_walfile_name(pg_switch_wal())");
  return { xid, time, segment };
}

async function makeWorld(installation) {
  const folder = temporaryFolder("pairs");
  const at = (name: string) => join(folder.path, name);
  const create = (archive: string) =>
    Cluster.create(installation, {
      segmentMb: 1,
      settings: {
        ...archivingTo(at(archive)),
        autovacuum: false,
        shared_buffers: "4MB",
        max_prepared_transactions: 2,
      },
    }).then((cluster) => cluster.start());
  const [primary, stranger] = await Promise.all([create("wal"), create("strange")]);
  await primary.sql("create table t (n int, filler text)");
  const standby = await primary.standby({ settings: archivingTo(at("forked")) });
  await run("cp", ["--archive", standby.dataDir, at("streamed")]);
  await backUp(primary, at("base"));
  const first = /file (\w+)/.exec(readFileSync(at("base/backup_label"), "utf8"))[1];
  await standby.start();
  const rows = [];
  while (rows.length < ROWS) {
    if (rows.length === FORK) {
      await standby.waitForReplay(await primary.currentLsn());
      await standby.promote();
    }
    rows.push(await addRow(primary));
  }
  await primary.sql("begin; select pg_current_xact_id(); prepare transaction 'late'");
  const prepared = await primary.value("select transaction::text from pg_prepared_xacts");
  await primary.execute("commit prepared 'late'", "begin; select pg_current_xact_id(); rollback");
  await archiveAll(primary, at("wal"));
  await backUp(primary, at("later"));
  for (const _ of [1, 2]) await addRow(standby);
  await archiveAll(standby, at("forked"));
  while (segmentNames(at("strange")).length <= segmentNames(at("wal")).length)
    await archiveAll(stranger, at("strange"));
  await Promise.all([primary, standby, stranger].map((cluster) => cluster.dispose()));
  return { at, rows, first, prepared, remove: folder.remove };
}

const compress = (archive: string) => {
  for (const name of segmentNames(archive)) {
    writeFileSync(
      join(archive, `${name}.gz`),
      gzipSync(readFileSync(join(archive, name)), { level: 1 }),
    );
    rmSync(join(archive, name));
  }
};

const fork = ({ archive, at }) => {
  for (const name of readdirSync(at("forked"))) {
    if (name.startsWith("00000002")) copyFileSync(join(at("forked"), name), join(archive, name));
  }
};

const editing =
  (name: string, from, to: string) =>
  ({ data }) =>
    writeFileSync(join(data, name), readFileSync(join(data, name), "utf8").replace(from, to));

const dropFrom = ({ archive }, first: string) => {
  for (const name of segmentNames(archive)) if (name >= first) rmSync(join(archive, name));
};

/**
 * `rows` are those of a restore that gets to its end. `code` is a problem that verify must name, if the
 * pair is broken. `spoil` may return options for verify, which the server then gets as settings.
 */
const PAIRS = {
  "as they were made": {},
  "with a compressed archive": { spoil: ({ archive }) => compress(archive) },
  "whose last segments are not archived yet": {
    rows: 6,
    spoil: (p) => dropFrom(p, p.rows[6].segment),
  },
  "whose next segment is only a .partial": {
    rows: 6,
    spoil(p) {
      renameSync(p.row(6), `${p.row(6)}.partial`);
      dropFrom(p, p.rows[6].segment);
    },
  },
  "with a gap before the backup": {
    spoil: ({ archive }) => rmSync(join(archive, segmentNames(archive)[0])),
  },
  "of a backup with its own WAL": { backup: "streamed" },
  "of such a backup, with no archive": { backup: "streamed", rows: 0, hasArchive: false },
  "of a backup that nothing follows": { backup: "later" },
  "with a second timeline": { rows: FORK + 2, spoil: fork },
  "with a second timeline that is not followed": {
    spoil(p) {
      fork(p);
      return { targetTimeline: 1 };
    },
  },
  "with only the history of a second timeline": {
    spoil: ({ at, archive }) => copyFileSync(join(at("forked"), HISTORY), join(archive, HISTORY)),
  },
  "to a time": { rows: 3, spoil: ({ rows }) => ({ targetTime: rows[2].time }) },
  "to just before a transaction": {
    rows: 3,
    spoil: ({ rows }) => ({ targetXid: rows[3].xid, exclusive: true }),
  },
  "to a prepared transaction": { spoil: ({ prepared }) => ({ targetXid: prepared }) },
  "with a gap after the target": {
    rows: 2,
    spoil({ row, rows }) {
      rmSync(row(4));
      return { targetXid: rows[1].xid };
    },
  },

  "with a gap": { code: "wal-gap", spoil: ({ row }) => rmSync(row(3)) },
  "without the backup's first segment": {
    code: "wal-gap",
    spoil: ({ archive, first }) => rmSync(join(archive, first)),
  },
  "with a segment that was renamed": {
    code: "wal-gap",
    spoil: ({ row }) => renameSync(row(3), `${row(3)}.bak`),
  },
  "with a segment in a subfolder": {
    code: "wal-gap",
    spoil({ archive, row, rows }) {
      mkdirSync(join(archive, "old"));
      renameSync(row(3), join(archive, "old", rows[3].segment));
    },
  },
  "with an empty archive": { code: "no-wal", spoil: (p) => dropFrom(p, "") },
  "with one bit flipped": {
    code: "wal-damaged",
    spoil: ({ row }) => editFile(row(3), (bytes) => flipBit(bytes, 400)),
  },
  "with a segment of zeros": {
    code: "wal-damaged",
    spoil: ({ row }) => writeFileSync(row(3), Buffer.alloc(SEGMENT)),
  },
  "with a segment of noise": {
    code: "wal-damaged",
    spoil: ({ row }) => writeFileSync(row(3), randomBytes(SEGMENT)),
  },
  "with a segment under another's name": {
    code: "wal-damaged",
    spoil: ({ row }) => copyFileSync(row(2), row(3)),
  },
  "with an empty segment": { code: "wal-damaged", spoil: ({ row }) => truncateSync(row(3)) },
  "with a segment cut after its records": {
    code: "wal-damaged",
    spoil: ({ row }) => truncateSync(row(3), SEGMENT - 100),
  },
  "with a segment that is too long": {
    code: "wal-damaged",
    spoil: ({ row }) => appendFileSync(row(3), "more"),
  },
  "whose last segment is cut": {
    code: "wal-damaged",
    spoil: ({ archive }) => truncateSync(join(archive, segmentNames(archive).at(-1)), SEGMENT / 2),
  },
  "whose target is in a segment that is cut": {
    code: "wal-damaged",
    rows: 4,
    spoil({ row, rows }) {
      truncateSync(row(3), SEGMENT / 2);
      return { targetXid: rows[3].xid };
    },
  },
  "with a wrong gzip checksum": {
    code: "wal-damaged",
    spoil({ archive, row }) {
      compress(archive);
      editFile(`${row(3)}.gz`, (bytes) => flipBit(bytes, bytes.length - 6));
    },
  },
  "with another cluster's segment": {
    code: "other-cluster",
    spoil: ({ at, row, rows }) => copyFileSync(join(at("strange"), rows[3].segment), row(3)),
  },
  "that ends in another cluster's segment": {
    code: "other-cluster",
    spoil(p) {
      dropFrom(p, p.rows[6].segment);
      copyFileSync(join(p.at("strange"), p.rows[6].segment), p.row(6));
    },
  },
  "with another cluster's archive": { code: "other-cluster", archive: "strange" },
  "that ends within the backup": {
    code: "not-consistent",
    spoil({ archive, first }) {
      dropFrom({ archive }, `${first}+`);
      // The backup's end follows its checkpoint.
      const label = readdirSync(archive).find((name) => name.startsWith(`${first}.`));
      const [, end] = /STOP WAL LOCATION: 0\/(\w+)/.exec(
        readFileSync(join(archive, label), "utf8"),
      );
      editFile(join(archive, first), (bytes) =>
        bytes.fill(0, (Number.parseInt(end, 16) % SEGMENT) - 40),
      );
    },
  },
  "without a history file": {
    code: "missing-history",
    rows: FORK + 2,
    spoil(p) {
      fork(p);
      rmSync(join(p.archive, HISTORY));
    },
  },
  "with a damaged history file": {
    code: "bad-history",
    spoil: ({ archive }) => writeFileSync(join(archive, HISTORY), "no history\n"),
  },
  "with a timeline that left before the backup": {
    code: "timeline-fork",
    backup: "later",
    spoil: fork,
  },
  "with an empty timeline that hides the second": {
    code: "timeline-fork",
    rows: FORK + 2,
    spoil(p) {
      fork(p);
      writeFileSync(join(p.archive, "00000003.history"), "1\t0/FF000000\ta trial\n");
    },
  },
  "whose last segments are zeros": {
    code: "wal-damaged",
    spoil({ archive, rows }) {
      for (const name of segmentNames(archive))
        if (name >= rows[6].segment) writeFileSync(join(archive, name), Buffer.alloc(SEGMENT));
    },
  },
  "whose label is cut to one line": {
    code: "no-checkpoint",
    spoil: editing("backup_label", /\n.*/s, "\n"),
  },
  "whose label has Windows' line ends": {
    code: "bad-backup",
    spoil: editing("backup_label", /\n/g, "\r\n"),
  },
  "whose label has two timelines": {
    code: "bad-backup",
    spoil: editing("backup_label", "TIMELINE: 1", "TIMELINE: 2"),
  },
  "with a wrong PG_VERSION": { code: "bad-backup", spoil: editing("PG_VERSION", /\d+/, "12") },
  "without a folder that the server can spare": {
    spoil: ({ data }) => rmSync(join(data, "pg_snapshots"), { recursive: true }),
  },
  "with a gap in the second timeline": {
    code: "wal-gap",
    rows: FORK + 2,
    spoil(p) {
      fork(p);
      const [, second] = segmentNames(p.archive).filter((name) => name.startsWith("00000002"));
      rmSync(join(p.archive, second));
    },
  },
  "to a time after the last commit": {
    code: "target-not-reached",
    spoil: () => ({ targetTime: "2999-01-01 00:00:00+00" }),
  },
  "to a restore point that was never made": {
    code: "target-not-reached",
    spoil: () => ({ targetName: "never" }),
  },
  "to a place within the backup": {
    code: "target-too-early",
    spoil: ({ first }) => ({ targetLsn: `0/${first.slice(-3)}00030` }),
  },
  "with a setting below the primary's": {
    code: "low-setting",
    spoil: ({ cluster }) => cluster.configure({ max_connections: 20 }),
  },
  "with a recovery.conf": {
    code: "recovery-conf",
    spoil: ({ data }) => writeFileSync(join(data, "recovery.conf"), ""),
  },
  "without a backup_label": {
    code: "no-checkpoint",
    spoil({ data }) {
      for (const name of ["backup_label", "backup_manifest"])
        rmSync(join(data, name), { force: true });
    },
  },
  "without pg_control": {
    code: "bad-backup",
    spoil: ({ data }) => rmSync(join(data, "global/pg_control")),
  },
  "without an empty folder": {
    code: "missing-file",
    spoil: ({ data }) => rmSync(join(data, "pg_notify"), { recursive: true }),
  },
};

const SETTINGS = {
  targetTime: "recovery_target_time",
  targetXid: "recovery_target_xid",
  targetLsn: "recovery_target_lsn",
  targetName: "recovery_target_name",
  targetTimeline: "recovery_target_timeline",
};

/** With the plainest of restore commands. `rows` is undefined if the server does not open. */
async function restore(cluster: Cluster, archive: string, { exclusive, ...targets }) {
  rmSync(join(cluster.dataDir, "standby.signal"), { force: true });
  for (const name of namesIn(archive)) giveToServer(join(archive, name));
  signalRecovery(cluster, "recovery");
  cluster.configure({
    restore_command: `cp ${archive}/%f %p || gunzip < ${archive}/%f.gz > %p`,
    archive_mode: false,
    recovery_target_action: "promote",
    recovery_target_inclusive: !exclusive,
    ...Object.fromEntries(Object.entries(targets).map(([name, value]) => [SETTINGS[name], value])),
  });
  await cluster.start({ wait: false });
  const isOpen = () => cluster.log().includes("ready to accept connections");
  await waitFor("the server to open or stop", () => isOpen() || !cluster.running);
  const time = /last completed transaction was at log time (\S+) ([\d:]+)\.?(\d*)\+00/.exec(
    cluster.log(),
  );
  return {
    rows: isOpen() ? await cluster.value<number>("select count(*)::int from t") : undefined,
    latestTime: time && `${time[1]}T${time[2]}.${time[3].padEnd(6, "0")}Z`,
  };
}

describeEachServer(
  "a backup and an archive",
  (installation) => {
    let world: Awaited<ReturnType<typeof makeWorld>>;
    beforeAll(async () => {
      world = await makeWorld(installation);
    });
    afterAll(() => world?.remove());

    // The oldest version gets every third.
    const isOldest = installation.major === OLDEST_AND_NEWEST[0];
    it.for(Object.keys(PAIRS).filter((_, i) => !isOldest || i % 3 === 0))("%s", async (name) => {
      const { code, rows = ROWS, spoil, hasArchive = true, ...from } = PAIRS[name];
      const cluster = disposeAfterTest(
        await Cluster.copyOf(installation, world.at(from.backup ?? "base")),
      );
      const archive = join(tempFolder(), "wal");
      if (hasArchive) await run("cp", ["--archive", world.at(from.archive ?? "wal"), archive]);
      const row = (index: number) => join(archive, world.rows[index].segment);
      const options = spoil?.({ ...world, cluster, data: cluster.dataDir, archive, row }) ?? {};

      const verdict = await verify(cluster.dataDir, existsSync(archive) ? archive : [], options);
      const real = await restore(cluster, archive, options);
      expect(verdict.problems.map((each) => each.code)).toEqual(
        code ? expect.arrayContaining([code]) : [],
      );
      expect(verdict.ok, cluster.log()).toBe(real.rows === rows);
      if (real.rows !== undefined) expect(verdict.latestTime).toBe(real.latestTime);
    });

    it("names every fault, and not only the first", async () => {
      const archive = join(tempFolder(), "wal");
      await run("cp", ["--archive", world.at("wal"), archive]);
      const [gap, flipped, cut] = [1, 3, 6].map((index) => world.rows[index].segment);
      rmSync(join(archive, gap));
      editFile(join(archive, flipped), (bytes) => flipBit(bytes, 400));
      truncateSync(join(archive, cut), 5000);
      const { problems } = await verify(world.at("base"), archive, { maxAge: "1ms" });
      expect(problems).toEqual([
        { code: "wal-gap", message: expect.stringContaining(gap) },
        { code: "wal-damaged", message: expect.stringContaining(flipped) },
        { code: "wal-damaged", message: expect.stringContaining(cut) },
        { code: "too-old", message: expect.any(String) },
      ]);
    });

    it("needs the folders of the statistics just where the server does", async () => {
      const cluster = disposeAfterTest(await Cluster.copyOf(installation, world.at("base")));
      rmSync(join(cluster.dataDir, "pg_stat"), { recursive: true });
      const { ok } = await verify(cluster.dataDir, world.at("wal"));
      expect(ok).toBe((await restore(cluster, world.at("wal"), {})).rows === ROWS);
    });

    it("gives an earliest time at which a server opens", async () => {
      const { earliestTime } = await verify(world.at("base"), world.at("wal"));
      const cluster = disposeAfterTest(await Cluster.copyOf(installation, world.at("base")));
      const targetTime = earliestTime.replace("Z", "+00");
      expect((await restore(cluster, world.at("wal"), { targetTime })).rows).toBe(0);
    });
  },
  OLDEST_AND_NEWEST,
);
