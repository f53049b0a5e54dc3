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
import { dirname, join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { analyze, formatLsn, replay, stats, warm } from "../../lib/index.js";
import { archiveAll, signalRecovery } from "../harness/postgres/archives.js";
import {
  Cluster,
  giveToServer,
  run,
  type Settings,
  serverAccount,
  waitFor,
} from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { Following, HELD_BACK, PAGES, touchEveryPage } from "../support/following.js";
import { Restoring, suiteSource, withOwnArchive } from "../support/restoring.js";
import { describeNewestServer, disposeAfterTest, startCluster } from "../support/servers.js";
import { diskFolder, tempFolder } from "../support/temp.js";
import { asSetting, readAll, segmentsIn } from "../support/wal.js";

describeNewestServer("a restored backup", (installation) => {
  const source = suiteSource(installation, 1);
  const marks = { xid: "", lsn: "", time: "", end: 0n };
  beforeAll(async () => {
    const { primary, archive } = source;
    marks.xid = await primary.value("select pg_current_xact_id()::text");
    marks.lsn = await primary.value("select pg_logical_emit_message(true, 'mark', '')");
    await touchEveryPage(primary);
    await archiveAll(primary, archive);
    const [commit] = await readAll(archive, { start: marks.lsn, rmgr: "Transaction", limit: 1 });
    marks.time = asSetting(commit.transaction.time).replace("+00", " UTC");
    marks.end = (await stats(archive)).endLsn;
  });

  async function restored(settings: Settings = {}, kind: "recovery" | "standby" = "recovery") {
    const cluster = disposeAfterTest(await Cluster.copyOf(installation, source.base));
    cluster.configure({ restore_command: `cp ${source.archive}/%f %p`, ...settings });
    signalRecovery(cluster, kind);
    return cluster;
  }

  const own = { clusterRestoreCommand: true };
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
    const { endLsn, endDetail } = await stats(cluster.dataDir, own);
    expect(endDetail).toBe("the recovery target was reached");
    expect((await stats(cluster.dataDir, { ...own, end: marks.end })).endLsn).toBeGreaterThan(
      endLsn,
    );
    await cluster.start();
    await waitFor("the pause", () => cluster.log().includes("pausing at the end of recovery"));
    expect(formatLsn(endLsn)).toBe(await cluster.value("select pg_last_wal_replay_lsn()"));
  });

  it("warns of a target that the WAL does not reach, and says so of one that it cannot read", async () => {
    const warnings: string[] = [];
    const mistyped = await restored({ recovery_target_name: "muddle" });
    await stats(mistyped.dataDir, { ...own, onWarning: (text) => warnings.push(text) });
    expect(warnings).toEqual([expect.stringContaining("before the cluster's recovery target")]);
    const odd = await stats(
      (await restored({ recovery_target_time: "July 4, 2031" })).dataDir,
      own,
    );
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

  it("runs its command when asked: in the data directory, as the owner, and without walahead-restore", async () => {
    const before = "echo $(id -u) $PWD >> $work/who";
    const restoring = await Restoring.prepare(source, { before, flags: "--jobs 2" });
    const { dataDir, walDir } = restoring.cluster;
    const listing = readdirSync(walDir);
    expect((await stats(dataDir, own)).endLsn).toBe(marks.end);
    const who = new Set(readFileSync(join(restoring.work, "who"), "utf8").trim().split("\n"));
    expect([...who]).toEqual([`${statSync(dataDir).uid} ${dataDir}`]);
    expect(readdirSync(walDir)).toEqual(listing);
  });

  it.runIf(serverAccount)("gives that command nothing of root's", async () => {
    const before = "{ env; ls -l /proc/$$/fd; id -G; } >> $work/seen";
    const { cluster, work } = await Restoring.prepare(source, { before, plain: true });
    const secret = join(tempFolder(), "secret-file");
    const script = `exec 7>${secret}; exec "$0" "$@"`;
    const command = [WALAHEAD_BIN, "stats", cluster.dataDir, "--cluster-restore-command"];
    await run("sh", ["-c", script, process.execPath, ...command], {
      env: { ...process.env, ROOTS_KEY: "secret-value" },
    });
    const seen = readFileSync(join(work, "seen"), "utf8");
    expect(seen).toContain(`PGDATA=${cluster.dataDir}`);
    expect(seen).not.toMatch(/secret-|HOME=\/root|^(\d+ )*0\b/m);
  });

  it.each(["./%p", "$PGDATA/%p"])("takes a command that writes to %s", async (path) => {
    const relative = await restored({ restore_command: `cp ${source.archive}/%f "${path}"` });
    expect((await stats(relative.dataDir, own)).endLsn).toBe(marks.end);
  });

  it("keeps what stands before walahead-restore in the setting", async () => {
    const line = `env FROM=${source.archive} walahead-restore --jobs 2 %f %p 'cp $FROM/%%f %%p'`;
    const { dataDir } = await restored({ restore_command: line });
    expect((await stats(dataDir, own)).endLsn).toBe(marks.end);
  });

  it("does not know where the WAL ends if the command gives nothing", async () => {
    const { dataDir, walDir } = await restored({ restore_command: "echo no key >&2; false %f %p" });
    await run("cp", [join(source.archive, source.segments[0]), walDir]);
    await expect(stats(dataDir, own)).rejects.toThrow(/where the WAL ends is unknown.*no key/);
  });

  it("runs no command unasked, and says which flag asks", async () => {
    const marker = join(tempFolder(), "ran");
    const { dataDir } = await restored({ restore_command: `touch ${marker}; cp /absent/%f %p` });
    giveToServer(dirname(marker));
    for (const command of [["stats"], ["dump"], ["analyze"], ["warm", "--pgdata"]]) {
      expect(await runCli([...command, dataDir])).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("--cluster-restore-command"),
      });
    }
    await expect(warm({ pgdata: dataDir, wal: tempFolder() })).rejects.toThrow(
      "Check that the archive",
    );
    expect(existsSync(marker)).toBe(false);
  });

  it("has each reader stop at a command that uses up its file, and keep that file", async () => {
    const check = async (command: string[]) => {
      const { archive } = await withOwnArchive(source);
      const script = join(dirname(archive), "fetch");
      writeFileSync(script, `#!/bin/sh\nmv ${archive}/$1 $2\n`, { mode: 0o755 });
      const { dataDir } = await restored({ restore_command: `${script} %f %p` });
      const env = { ...process.env, TMPDIR: tempFolder() };
      const { status, stderr } = await runCli([...command, dataDir, "--cluster-restore-command"], {
        env,
      });
      expect(status).toBe(1);
      const kept = /kept in (\S+)\. /.exec(stderr)[1];
      expect(readdirSync(kept)).toEqual([source.segments[0]]);
      await run("cp", [join(kept, source.segments[0]), archive]);
      await run("diff", ["--recursive", source.archive, archive]);
    };
    await Promise.all([["stats"], ["dump"], ["analyze"], ["warm", "--pgdata"]].map(check));
  });

  it("is named by the folder of its settings, as on Debian", async () => {
    const cluster = await restored();
    const etc = tempFolder();
    rmSync(join(cluster.dataDir, "postgresql.conf"));
    const blind = await analyze(cluster.dataDir, { ...own, policy: "off" });
    expect(blind).toMatchObject({ endLsn: marks.end, conditions: { sharedBuffers: 128 << 20 } });
    expect(blind.assumptions.join()).toContain("No postgresql.conf was found");

    writeFileSync(
      join(etc, "postgresql.conf"),
      `data_directory = '${cluster.dataDir}'\nshared_buffers = 512MB\n`,
    );
    const analysis = (
      await runCli(["analyze", etc, "--policy", "off", "--json", "--wal", source.archive])
    ).json();
    expect(analysis.conditions.sharedBuffers).toBe(512 << 20);
    for (const command of [["status"], ["warm", "--dry-run", "--cluster-restore-command"]]) {
      expect(await runCli([...command, "--pgdata", etc])).toMatchObject({ status: 0 });
    }
  });

  it("has follow fetch with its command only when asked", async () => {
    const before = "[ $ahead = 0 ] || echo $name >> $work/followed";
    const settings = { ...HELD_BACK, hot_standby: false };
    const options = { before, plain: true, standby: true, settings };
    const { cluster, work } = await Restoring.start(source, options);
    const unasked = new Following(cluster);
    await unasked.until((s) => s.idle && s.source === "process" && s.cause === "apply-delay");
    expect(existsSync(join(work, "followed"))).toBe(false);

    const following = new Following(cluster, ["--cluster-restore-command"]);
    await following.until((s) => s.aheadBytes > Number(marks.end - parseLsn(s.replayLsn)) - 100);
    expect(following.child.stdout).toContain("its restore_command");
  });

  it("has follow stop fetching with a command that uses up its file", async () => {
    const cluster = await (await restored({ ...HELD_BACK, hot_standby: false }, "standby")).start();
    const { archive } = await withOwnArchive(source);
    const flags = ["--restore-command", `mv ${archive}/%f %p`];
    const following = new Following(cluster, flags, { env: { TMPDIR: tempFolder() } });
    expect(await following.said("warning")).toMatch(/kept in .* not run again/);
    await following.until((s) => s.failures === 1 && s.idle && s.aheadBytes > 0);
    expect(readdirSync(archive)).toHaveLength(readdirSync(source.archive).length - 1);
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
