// What the commands take from a cluster as it lies, held against what its server then does.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { analyze, formatLsn, replay, stats, warm } from "../../lib/index.js";
import { archiveAll, signalRecovery } from "../harness/postgres/archives.js";
import { Cluster, giveToServer, run, type Settings, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { Following, HELD_BACK, PAGES, touchEveryPage } from "../support/following.js";
import { Restoring, suiteSource } from "../support/restoring.js";
import { describeNewestServer, disposeAfterTest, startCluster } from "../support/servers.js";
import { diskFolder, tempFolder } from "../support/temp.js";
import { segmentsIn } from "../support/wal.js";

describeNewestServer("a restored backup", (installation) => {
  const source = suiteSource(installation, 1);
  const marks = { xid: "", lsn: "", time: "", end: 0n };
  beforeAll(async () => {
    const { primary, archive } = source;
    marks.xid = await primary.value("select pg_current_xact_id()::text");
    marks.lsn = await primary.value("select pg_logical_emit_message(true, 'mark', '')");
    await touchEveryPage(primary);
    await archiveAll(primary, archive);
    const commits = await primary.tool("pg_waldump", [
      "-p",
      archive,
      "-s",
      marks.lsn,
      "-r",
      "Transaction",
      "-n",
      "1",
    ]);
    marks.time = /COMMIT (\S+ \S+ UTC)/.exec(commits)[1];
    marks.end = (await stats(archive)).endLsn;
  });

  async function restored(settings: Settings = {}, kind: "recovery" | "standby" = "recovery") {
    const cluster = disposeAfterTest(await Cluster.copyOf(installation, source.base));
    cluster.configure({ restore_command: `cp ${source.archive}/%f %p`, ...settings });
    signalRecovery(cluster, kind);
    return cluster;
  }

  const exclusive = { recovery_target_inclusive: false };
  it.each<[string, () => Settings]>([
    ["a name", () => ({ recovery_target_name: "middle" })],
    ["immediate", () => ({ recovery_target: "immediate" })],
    ["an xid", () => ({ recovery_target_xid: marks.xid })],
    ["before an xid", () => ({ recovery_target_xid: marks.xid, ...exclusive })],
    ["an LSN", () => ({ recovery_target_lsn: marks.lsn })],
    ["before an LSN", () => ({ recovery_target_lsn: marks.lsn, ...exclusive })],
    ["a time", () => ({ recovery_target_time: marks.time })],
    ["before a time", () => ({ recovery_target_time: marks.time, ...exclusive })],
  ])("is read to where its server stops, at %s", async (_, target) => {
    const cluster = await restored(target());
    const { endLsn, endDetail } = await stats(cluster.dataDir);
    expect(endDetail).toBe("the recovery target was reached");
    expect((await stats(cluster.dataDir, { end: marks.end })).endLsn).toBeGreaterThan(endLsn);
    await cluster.start();
    await waitFor("the pause", () => cluster.log().includes("pausing at the end of recovery"));
    expect(formatLsn(endLsn)).toBe(await cluster.value("select pg_last_wal_replay_lsn()"));
  });

  it("warns of a target that the WAL does not reach, and says so of one that it cannot read", async () => {
    const warnings: string[] = [];
    const mistyped = await restored({ recovery_target_name: "muddle" });
    await stats(mistyped.dataDir, { onWarning: (text) => warnings.push(text) });
    expect(warnings).toEqual([expect.stringContaining("before the cluster's recovery target")]);
    const odd = await stats((await restored({ recovery_target_time: "July 4, 2031" })).dataDir);
    expect(odd.endLsn).toBe(marks.end);
    expect(odd.assumptions.join()).toContain("only the server can read");
  });

  it("gives each command the same range by each way of naming it, and says what it took", async () => {
    const { dataDir } = await restored({
      restore_command: "false %f %p",
      recovery_target_name: "middle",
      shared_buffers: "24MB",
    });
    const { startLsn, endLsn } = await warm({ pgdata: dataDir, wal: source.archive, dryRun: true });
    const range = { startLsn: formatLsn(startLsn), endLsn: formatLsn(endLsn) };
    const ways = [
      [dataDir, source.archive],
      [source.archive, "--pgdata", dataDir],
      ["--pgdata", dataDir, "--wal", source.archive],
      ["--wal", source.archive],
    ];
    const commands = [
      ["stats"],
      ["analyze", "--policy", "off"],
      ["capture", "-o", join(tempFolder(), "trace")],
      ["replay", "--policy", "off", "--scratch", diskFolder()],
    ];
    const env = { PGDATA: dataDir };
    for (const [i, command] of commands.entries()) {
      expect((await runCli([...command, "--json", ...ways[i]], { env })).json()).toMatchObject(
        range,
      );
      const { stdout } = await runCli([...command, ...ways[(i + 1) % ways.length]], { env });
      expect(stdout.replace(/\s+/g, " ")).toContain(
        "(backup_label), the latest timeline, recovery_target_name 'middle'.",
      );
    }
    const replayed = await replay([dataDir, source.archive], {
      policy: "off",
      scratch: diskFolder(),
    });
    expect(replayed.assumptions.join()).toContain("shared_buffers 24MB");
  });

  it("runs its command in the data directory, as the owner, and without walahead-restore", async () => {
    const before = "echo $(id -u) $PWD >> $work/who";
    const restoring = await Restoring.prepare(source, { before, flags: "--jobs 2" });
    const { dataDir, walDir } = restoring.cluster;
    const listing = readdirSync(walDir);
    expect((await stats(dataDir)).endLsn).toBe(marks.end);
    const who = new Set(readFileSync(join(restoring.work, "who"), "utf8").trim().split("\n"));
    expect([...who]).toEqual([`${statSync(dataDir).uid} ${dataDir}`]);
    expect(readdirSync(walDir)).toEqual(listing);
  });

  it("takes a command that completes %p, and warns of one that gives nothing", async () => {
    const relative = await restored({ restore_command: `cp ${source.archive}/%f "./%p"` });
    expect((await stats(relative.dataDir)).endLsn).toBe(marks.end);

    const { dataDir, walDir } = await restored({ restore_command: "echo no key >&2; false %f %p" });
    await run("cp", [join(source.archive, source.segments[0]), walDir]);
    const warnings: string[] = [];
    await warm({ pgdata: dataDir, onWarning: (text) => warnings.push(text) });
    expect(warnings).toEqual([expect.stringMatching(/gave no segment.*no key/)]);
  });

  it("does not run a command that would use up the archive, and says where WAL is to be given", async () => {
    const marker = join(tempFolder(), "ran");
    const cluster = await restored({ restore_command: `touch ${marker}; mv /absent/%f %p` });
    await expect(stats(cluster.dataDir)).rejects.toThrow(/pg_wal holds no WAL.*--wal DIR/);
    await expect(warm({ pgdata: cluster.dataDir })).rejects.toThrow("give --wal");
    await expect(warm({ pgdata: cluster.dataDir, wal: tempFolder() })).rejects.toThrow(
      "Check that the archive",
    );
    expect(existsSync(marker)).toBe(false);
  });

  it("is named by the folder of its settings, as on Debian", async () => {
    const cluster = await restored();
    const etc = tempFolder();
    rmSync(join(cluster.dataDir, "postgresql.conf"));
    const blind = await analyze(cluster.dataDir, { policy: "off" });
    expect(blind).toMatchObject({ endLsn: marks.end, conditions: { sharedBuffers: 128 << 20 } });
    expect(blind.assumptions.join()).toContain("No postgresql.conf was found");

    writeFileSync(
      join(etc, "postgresql.conf"),
      `data_directory = '${cluster.dataDir}'\nshared_buffers = 512MB\n`,
    );
    const analysis = (await runCli(["analyze", etc, "--policy", "off", "--json"])).json();
    expect(analysis.conditions.sharedBuffers).toBe(512 << 20);
    for (const command of [["status"], ["warm", "--dry-run"], ["follow", "--check"]]) {
      expect(await runCli([...command, "--pgdata", etc])).toMatchObject({ status: 0 });
    }
  });

  it("has follow fetch with its command, where the server waits for something else", async () => {
    const cluster = await (await restored({ ...HELD_BACK, hot_standby: false }, "standby")).start();
    const following = new Following(cluster);
    await following.until((s) => s.aheadBytes > Number(marks.end - parseLsn(s.replayLsn)) - 100);
    expect(following.child.stdout).toContain("its restore_command");
  });

  it.each(["current", "latest"])(
    "has follow keep to its server's timeline, set to %s",
    async (aim) => {
      const { primary } = source;
      const standby = disposeAfterTest(
        await primary.standby({ settings: { recovery_target_timeline: aim } }),
      );
      await standby.start();
      const branch = await primary.currentLsn();
      await touchEveryPage(primary);
      await standby.waitForReplay(await primary.currentLsn());
      await standby.sql("select pg_wal_replay_pause()");
      await primary.sql("update untouched set n = n + 1");
      await standby.waitForReceipt(await primary.currentLsn());

      const archive = tempFolder();
      writeFileSync(join(archive, "00000002.history"), `1\t${branch}\ta trial restore\n`);
      const name = await primary.value("select pg_walfile_name($1)", [branch]);
      writeFileSync(
        join(archive, name.replace(/^00000001/, "00000002")),
        readFileSync(join(standby.walDir, name)),
      );
      const following = new Following(standby, ["--wal", archive]);
      await following.until(
        (s) => s.idle && s.source === "sql" && s.aheadBytes >= s.lagBytes - 100,
      );
      expect(await following.said("warning")).toContain("passing over timeline 2");
    },
  );
});

describeNewestServer("a backup with a tablespace_map", (installation) => {
  it("is warmed in its tablespace, which has no link yet", async () => {
    const primary = await startCluster(installation, {
      settings: { full_page_writes: false, autovacuum: false, wal_keep_size: "64MB" },
    });
    const [space, backup] = ["a \\ space", "backup"].map((name) => join(primary.folder, name));
    mkdirSync(space);
    giveToServer(space);
    await primary.execute(
      `create tablespace other location '${space}'`,
      `create table t with (fillfactor = 10) tablespace other as select n, repeat('x', 900) from generate_series(1, ${PAGES}) n`,
    );
    await primary.tool("pg_basebackup", [
      "-Ft",
      "-X",
      "none",
      "-c",
      "fast",
      "--no-sync",
      "-D",
      backup,
    ]);
    await primary.sql("update t set n = -n");
    await primary.kill();
    const pgdata = tempFolder();
    await run("tar", ["-C", pgdata, "-xf", join(backup, "base.tar")]);
    expect(readdirSync(join(pgdata, "pg_tblspc"))).toEqual([]);

    const options = { pgdata, wal: primary.walDir, dryRun: true };
    const found = await warm(options);
    expect(found.blocks + found.cachedBlocks).toBeGreaterThanOrEqual(PAGES);
    expect(found.complete).toBe(true);

    renameSync(space, `${space}.away`);
    const warnings: string[] = [];
    expect((await warm({ ...options, onWarning: (text) => warnings.push(text) })).complete).toBe(
      false,
    );
    expect(warnings).toEqual([expect.stringContaining(space)]);
  });
});

it("a crashed cluster keeps to its timeline, whatever its archive has", async () => {
  const { unpackDataDir, unpackWal } = fixture(18);
  const [pgdata, archive] = [unpackDataDir(), unpackWal()];
  const { startLsn, endLsn } = await stats(pgdata);
  const [, second] = segmentsIn(archive);
  writeFileSync(
    join(archive, "00000002.history"),
    `1\t${formatLsn(startLsn + 2n ** 20n)}\ttrial\n`,
  );
  renameSync(second, second.replace("/00000001", "/00000002"));
  const read = await stats([pgdata, archive]);
  expect(read.endLsn).toBe(endLsn);
  expect(read.assumptions.join()).toContain("timeline 1");
});
