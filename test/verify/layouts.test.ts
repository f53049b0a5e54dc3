// verify on backups as the real tools keep them.

import { execFileSync } from "node:child_process";
import {
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { findTargets, verify } from "../../lib/index.js";
import { Barman } from "../harness/barman.js";
import { Repository } from "../harness/pgbackrest.js";
import { archiveAll, archivingTo } from "../harness/postgres/archives.js";
import { type Cluster, giveToServer, waitFor } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import { describeServer, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";
import { editFile, flipBit } from "../support/wal.js";

const SETTINGS = { track_commit_timestamp: true, autovacuum: false };

/** Drops `t`, and gives the time of that commit once it is archived. */
async function dropTable(primary: Cluster): Promise<string> {
  await primary.sql("drop table t");
  const time = await primary.value(
    `select to_char(timestamp at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') from pg_last_committed_xact()`,
  );
  const last = await primary.value("select pg_walfile_name(pg_switch_wal())");
  await waitFor("the archiver", () =>
    primary.value("select last_archived_wal >= $1 from pg_stat_archiver", [last]),
  );
  return time;
}

const codesOf = async (backup: string, wal: string[] = []) =>
  (await verify(backup, wal)).problems.map(({ code }) => code);

async function expectGood(backup: string, wal: string[], latestTime: string): Promise<void> {
  expect(await verify(backup, wal)).toMatchObject({ ok: true, problems: [], latestTime });
  const { targets } = await findTargets([backup, ...wal]);
  // The tools make restore points of their own.
  expect(targets.filter(({ kind }) => kind !== "restore-point")).toMatchObject([
    { kind: "drop", time: latestTime, relations: [{ name: "public.t" }] },
  ]);
}

// Debian 12's tools know no later version.
describeServer(15, "verify", (installation) => {
  async function backedUp(...flags: string[]) {
    const folder = tempFolder();
    giveToServer(folder);
    const [backup, archive, space] = ["backup", "wal", "space"].map((name) => join(folder, name));
    archivingTo(space);
    const primary = await startCluster(installation, {
      settings: { ...SETTINGS, ...archivingTo(archive) },
    });
    await primary.execute(
      `create tablespace space location '${space}'`,
      "create table t tablespace space as select 1 n",
    );
    const table = await primary.value("select pg_relation_filepath('t')");
    const mapping = flags.includes("-Ft") ? [] : ["-T", `${space}=${space}2`];
    await primary.tool("pg_basebackup", [
      "-D",
      backup,
      "-c",
      "fast",
      "--no-sync",
      ...mapping,
      ...flags,
    ]);
    return { folder, backup, archive, table, primary, time: await dropTable(primary) };
  }

  it("checks a plain backup by its manifest, and writes nothing in it", async () => {
    const { folder, backup, archive, table, primary, time } = await backedUp();
    await primary.stop();
    const listing = () =>
      execFileSync("find", [folder, "-printf", "%p %s %C@\n"], { encoding: "utf8" });
    const before = listing();
    await expectGood(backup, [archive], time);
    const { stdout, status } = await runCli(["verify", backup, archive]);
    expect([status, listing()]).toEqual([0, before]);
    expect(stdout).toMatch(/^\S+ is restorable from \d{4}-.* to .* UTC, in about \d+ seconds?\.\n/);
    expect(stdout).toMatch(/Not checked:\n- The contents of the backup's files/);

    writeFileSync(join(backup, "postgresql.conf"), "# Edited for the restore.\n");
    rmSync(join(backup, table));
    truncateSync(join(backup, "base/5/1259"), 8192);
    const failed = await runCli(["verify", backup, archive, "--json"]);
    expect(failed.status).toBe(1);
    expect(failed.json().problems.toSorted((a, b) => a.code.localeCompare(b.code))).toEqual([
      { code: "missing-file", message: expect.stringContaining(table) },
      { code: "wrong-size", message: expect.stringContaining("base/5/1259 has 8192 bytes") },
    ]);
    rmSync(join(backup, "backup_label"));
    truncateSync(join(backup, "backup_manifest"), 5000);
    expect(await codesOf(backup, [archive])).toContain("bad-manifest");
  });

  it.for([
    ["-X", "stream", "-z"],
    ["-X", "fetch"],
    ["-X", "none", "-z"],
  ])("takes tar files with %s %s", async (flags) => {
    const { backup, archive, time } = await backedUp("-Ft", ...flags);
    await expectGood(backup, [archive], time);
    expect(await codesOf(backup)).toEqual(flags[1] === "none" ? ["no-wal"] : []);
    const [space, base] = [/^\d+\.tar/, /^base/].map((name) =>
      join(
        backup,
        readdirSync(backup).find((each) => name.test(each)),
      ),
    );
    expect(await codesOf(base, [archive])).toEqual([]);
    rmSync(space);
    expect((await verify(backup, archive)).problems).toMatchObject([
      { code: "missing-file", message: expect.stringContaining("which holds a tablespace") },
      { code: "missing-file" },
    ]);
    if (flags[2]) editFile(base, (bytes) => flipBit(bytes, bytes.length - 6));
    else truncateSync(base, statSync(base).size - 20_000);
    expect((await verify(backup, archive)).problems).toEqual([
      { code: "bad-backup", message: expect.stringContaining(base) },
    ]);
  });

  it("reads through a restore command, and leaves its result for Prometheus", async () => {
    const { folder, backup, archive, primary, time } = await backedUp();
    const file = join(tempFolder(), "walahead.prom");
    const args = [
      "verify",
      backup,
      "--restore-command",
      `cp ${archive}/%f %p`,
      "--metrics-file",
      file,
    ];
    const value = (name: string) =>
      Number(
        new RegExp(`^walahead_verify_${name}\\{backup="${backup}"\\} (.*)`, "m").exec(
          readFileSync(file, "utf8"),
        )[1],
      );
    expect((await runCli([...args, "--max-age", "40d"])).status).toBe(0);
    expect([value("ok"), value("latest_timestamp_seconds")]).toEqual([1, Date.parse(time) / 1000]);
    expect(statSync(file).mode & 0o044).toBe(0o044 & ~process.umask());

    const lost = await primary.value("select pg_walfile_name(pg_current_wal_lsn() - 1)");
    await archiveAll(primary, archive);
    rmSync(join(archive, lost));
    expect((await runCli(args)).stdout).toContain("wal-gap");
    renameSync(backup, join(folder, "moved"));
    expect((await runCli(args)).status).toBe(1);
    expect([value("ok"), value("problems")]).toEqual([0, 1]);
  });

  itWith("pgbackrest").each([["compress-type=zst"], ["repo1-bundle=y"]])(
    "takes pgBackRest's repository with %s",
    async (setting) => {
      const folder = join(tempFolder(), "repository");
      const repository = new Repository(folder, setting);
      const primary = await startCluster(installation, { settings: SETTINGS });
      await primary.sql("create table t as select 1 n");
      await primary.stop();
      await repository.create(primary);
      primary.configure({
        archive_mode: true,
        archive_command: repository.archiveCommand(primary),
      });
      await primary.start();
      for (const type of ["full", "incr"])
        await repository.run(primary, "--start-fast", `--type=${type}`, "backup");
      const time = await dropTable(primary);
      const stanza = join(folder, "backup/main");
      const [full, incremental] = readdirSync(stanza)
        .filter((name) => /^\d/.test(name))
        .sort();
      expect((await verify(folder)).backup).toBe(join(stanza, incremental));
      await expectGood(folder, [], time);
      await expectGood(join(stanza, full), [join(folder, "archive")], time);
      await expectGood(join(stanza, "latest"), [], time);

      // The later backup needs the files of the earlier.
      rmSync(
        join(stanza, full, setting.includes("bundle") ? "bundle/1" : "pg_data/base/1/1249.zst"),
      );
      expect(await codesOf(stanza)).toContain("missing-file");
    },
  );

  itWith("barman")("takes Barman's folder", async () => {
    const barman = new Barman(tempFolder());
    const primary = await startCluster(installation, {
      settings: { ...SETTINGS, ...barman.archiving },
    });
    await primary.sql("create table t as select 1 n");
    await barman.backUp(primary, "compression = gzip");
    const time = await dropTable(primary);
    await barman.run("archive-wal", "main");
    const server = join(barman.home, "main");
    const backup = join(server, "base", readdirSync(join(server, "base"))[0]);
    await expectGood(server, [], time);
    await expectGood(backup, [join(server, "wals")], time);
    await expectGood(join(backup, "data"), [server], time);
    editFile(join(backup, "backup.info"), (bytes) =>
      Buffer.from(`${bytes}`.replace(/^status=.*/m, "status=FAILED")),
    );
    expect(await codesOf(server)).toEqual(["bad-backup"]);
  });
});
