// `warm`, and `follow` in crash and archive recovery, on a cluster that really crashed.

import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { parseLsn } from "../../lib/core/lsn.js";
import { MB } from "../../lib/core/units.js";
import {
  type FollowStatus,
  follow,
  type Progress,
  type WarmResult,
  warm,
} from "../../lib/index.js";
import { parseSegmentName } from "../../lib/postgres/segment-names.js";
import { prepareForArchive } from "../harness/postgres/archive-recovery.js";
import { Cluster, copyForServer, run, type Settings, waitFor } from "../harness/postgres/index.js";
import { record, segmentNames, type WalRange } from "../harness/postgres/recording.js";
import { statOf } from "../harness/proc.js";
import { runCli } from "../support/cli.js";
import {
  cachedBytes,
  commitSomething,
  contentsOf,
  evictFile,
  Following,
  fileOf,
  HELD_BACK,
  makeTemplate,
  PAGES,
  TABLE_BYTES,
  touchEveryPage,
} from "../support/following.js";
import { describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { processOf } from "../support/status.js";
import { suiteFolder, tempFolder } from "../support/temp.js";

describeNewestServer("after a crash", (installation) => {
  const recording = suiteFolder();
  const archive = join(recording, "wal");
  const restoreCommand = `cp ${archive}/%f %p`;
  let source: Cluster;
  let range: WalRange;
  let file: string;
  let contents: string;

  beforeAll(async () => {
    source = await (await makeTemplate(installation)).start();
    file = await fileOf(source, "touched");
    range = await record(source, recording, async () => {
      await commitSomething(source);
      await source.sql("select pg_logical_emit_message(true, 'pad', repeat('x', 1500000))");
      for (let round = 0; round < 5; round++) await touchEveryPage(source);
      contents = await contentsOf(source);
      await source.sql("select pg_create_restore_point('loaded')");
      await commitSomething(source);
    });
  });
  afterAll(() => source.dispose());

  /** The cluster as of its checkpoint, with `touched` cold and an empty pg_wal. */
  async function restored(settings: Settings = {}): Promise<Cluster> {
    const base = join(recording, "base");
    const cluster = disposeAfterTest(await Cluster.copyOf(installation, base, { settings }));
    await evictFile(cluster, file);
    return cluster;
  }

  async function crashed(): Promise<Cluster> {
    const cluster = await restored();
    await copyForServer(archive, cluster.walDir);
    return cluster;
  }

  async function archiveStandby(settings: Settings): Promise<Cluster> {
    const cluster = await restored();
    await prepareForArchive(cluster, archive);
    cluster.configure({ restore_command: restoreCommand, ...settings });
    writeFileSync(join(cluster.dataDir, "standby.signal"), "");
    return cluster;
  }

  const listing = ({ dataDir }: Cluster) => run("find", [dataDir, "-printf", "%p %s %T@ %C@\n"]);

  it("warm plans, reads, and then finds everything cached, changing nothing", async () => {
    const cluster = await crashed();
    const before = await listing(cluster);
    const args = ["warm", "--pgdata", cluster.dataDir, "--json"];

    const planned = (await runCli([...args, "--dry-run"])).json<WarmResult>();
    expect(planned.blocks).toBeGreaterThanOrEqual(PAGES);
    expect(await cachedBytes(cluster, file)).toBe(0);

    const warmed = (await runCli(args)).json<WarmResult>();
    expect(warmed).toMatchObject({ ...range, blocks: planned.blocks, complete: true });
    expect(warmed.reads).toBeLessThan(PAGES / 4);
    expect(await cachedBytes(cluster, file)).toBe(TABLE_BYTES);

    const progress: Progress[] = [];
    const again = await warm({ pgdata: cluster.dataDir, onProgress: (p) => progress.push(p) });
    expect(again).toMatchObject({ blocks: 0, reads: 0 });
    expect(progress.at(-1)).toMatchObject({ done: again.cachedBlocks, total: again.cachedBlocks });
    expect(await listing(cluster)).toBe(before);
  });

  it("warm says when --max-cache cut it short", async () => {
    const cluster = await crashed();
    const result = await runCli(["warm", "--pgdata", cluster.dataDir, "--max-cache=4MB", "--json"]);
    expect(result.json()).toMatchObject({ complete: false });
    expect(result.stderr).toContain("Raise --max-cache");
    expect(await cachedBytes(cluster, file)).toBeGreaterThan(0);
    expect(await cachedBytes(cluster, file)).toBeLessThanOrEqual(4 * 2 ** 20);
  });

  it("warm reads an archive, and without one says that it needs it", async () => {
    const cluster = await restored();
    const pgdata = cluster.dataDir;
    await expect(warm({ pgdata })).rejects.toMatchObject({ code: "WAL_MISSING" });
    for (const options of [{ wal: archive }, { restoreCommand }]) {
      await evictFile(cluster, file);
      await warm({ pgdata, ...options });
      expect(await cachedBytes(cluster, file)).toBe(TABLE_BYTES);
    }
  });

  it("warm names a segment that is missing before others", async () => {
    const cluster = await crashed();
    const lost = segmentNames(cluster.walDir)[3] as string;
    rmSync(join(cluster.walDir, lost));
    await expect(warm({ pgdata: cluster.dataDir })).rejects.toThrow(lost);
    expect(await cachedBytes(cluster, file)).toBeGreaterThan(0);
  });

  it("follow warms before the server starts, and follows its crash recovery", async () => {
    const cluster = await crashed();
    const following = new Following(cluster);
    await following.until((s) => s.state === "stopped" && s.blocks >= PAGES && s.idle);
    expect(await cachedBytes(cluster, file)).toBe(TABLE_BYTES);
    await waitFor("files to be closed", () => following.openFiles().length === 0);

    // Redo hangs at its first commit, in opening a pipe where the commit log should be.
    const commitLog = join(cluster.dataDir, "pg_xact", "0000");
    const aside = join(cluster.folder, "commit-log");
    renameSync(commitLog, aside);
    await run("mkfifo", [commitLog]);
    await cluster.start({ wait: false });
    await following.until(
      (s) => s.state === "recovering" && s.source === "process" && s.aheadBytes > 0,
    );
    // A stop interrupts that call, and it then looks the name up again.
    const pid = await processOf(cluster, "startup");
    process.kill(pid, "SIGSTOP");
    await waitFor("redo to stop", () => statOf(pid)?.state === "T");
    renameSync(aside, commitLog);
    process.kill(pid, "SIGCONT");

    await following.until((s) => s.state === "primary");
    expect(await contentsOf(cluster)).toBe(contents);
    expect(cluster.log()).not.toContain("FATAL");
  });

  it("follow starts the last checkpoint's writes early, and the data is whole", async () => {
    const cluster = await restored();
    await prepareForArchive(cluster, archive);
    cluster.configure({
      ...HELD_BACK,
      restore_command: restoreCommand,
      recovery_target_name: "loaded",
      shared_buffers: "1MB",
      fsync: true,
    });
    writeFileSync(join(cluster.dataDir, "recovery.signal"), "");
    await cluster.start();
    const stop = new AbortController();
    let status: FollowStatus | undefined;
    const onStatus = (latest: FollowStatus) => {
      status = latest;
    };
    const { dataDir: pgdata, dsn } = cluster;
    const following = follow({ pgdata, dsn, wal: archive, signal: stop.signal, onStatus });
    onTestFinished(() => stop.abort());
    await waitFor(
      "warming",
      () => status?.source === "sql" && status.blocks >= PAGES && status.idle,
    );
    await cluster.reload({ recovery_min_apply_delay: 0 });
    await waitFor("writes", () => status.writtenBlocks >= PAGES / 2);
    expect(status.releasedBlocks).toBe(0);
    await cluster.promote();
    expect(await contentsOf(cluster)).toBe(contents);
    stop.abort();
    await following;
  });

  it("follow warms despite a dead server's pid file, and says what it cannot know", async () => {
    const cluster = await crashed();
    const lines = [2 ** 22 + 1, cluster.dataDir, 1, 5432, cluster.folder, "", "", "ready"];
    writeFileSync(join(cluster.dataDir, "postmaster.pid"), `${lines.join("\n")}\n`);
    const following = new Following(cluster);
    expect(await following.said("unknown-position")).toContain("has died or cannot be seen");
    expect(await cachedBytes(cluster, file)).toBe(TABLE_BYTES);
  });

  it.each(["--wal", "--restore-command"])("follow reads an archive through %s", async (flag) => {
    const cluster = await (await archiveStandby({ ...HELD_BACK, hot_standby: false })).start();
    const TMPDIR = tempFolder();
    const flags = [flag, flag === "--wal" ? archive : restoreCommand];
    const following = new Following(cluster, flags, { env: { TMPDIR } });
    await following.until((s) => s.source === "process" && s.blocks >= PAGES && s.idle);
    expect(await cachedBytes(cluster, file)).toBe(TABLE_BYTES);
    expect((await following.child.stop()).status).toBe(0);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  it("follow warns when it cannot see into the server's archive", async () => {
    // The server gets each segment only once follow has seen it waiting for that one.
    const permits = tempFolder();
    const gate = `test ! -e ${archive}/%f || until test -e ${permits}/%f; do sleep 0.01; done`;
    const cluster = await archiveStandby({
      restore_command: `${gate}; ${restoreCommand}`,
      hot_standby: false,
    });
    await cluster.start({ wait: false });
    const following = new Following(cluster);
    for (const name of segmentNames(archive)) {
      const { lsn } = parseSegmentName(name, MB);
      await following.until((s) => s.source === "process" && parseLsn(s.replayLsn) >= lsn);
      writeFileSync(join(permits, name), "");
    }
    expect(await following.said("no-wal-ahead")).toContain("--restore-command");
  });

  it("follow reads ahead while a probe for a history file hangs, and says so", async () => {
    const cluster = await (await archiveStandby({ ...HELD_BACK, hot_standby: false })).start();
    const gate = tempFolder();
    const hanging = `case %f in *.history) while [ -e ${gate} ]; do sleep 0.1; done ;; esac; ${restoreCommand}`;
    const following = new Following(cluster, ["--restore-command", hanging]);
    await following.until((s) => s.blocks >= PAGES && s.idle);
    expect(await following.said("warning")).toContain("has not answered for 00000002.history");
  });

  it("follow counts and warns of a restore command that always fails, and does not hammer it", async () => {
    const cluster = await (await archiveStandby({ ...HELD_BACK, hot_standby: false })).start();
    const asked = join(tempFolder(), "asked");
    const failing = `echo %f >> ${asked}; echo 'no such stanza' >&2; false %p`;
    const warnings: string[] = [];
    const controller = new AbortController();
    let looks = 0;
    const last = await follow({
      pgdata: cluster.dataDir,
      restoreCommand: failing,
      signal: controller.signal,
      onWarning: (message) => warnings.push(message),
      onStatus: () => ++looks === 12 && controller.abort(),
    });
    expect(last.failedFetches).toBeGreaterThan(0);
    expect(last.warnings).toContain("restore-failing");
    expect(warnings).toContainEqual(expect.stringContaining("no such stanza"));
    const names = readFileSync(asked, "utf8").trim().split("\n");
    for (const name of names)
      expect(names.filter((each) => each === name).length).toBeLessThan(looks / 3);
  });

  it("follow outlives a failing restore command, and a data directory that goes away", async () => {
    const cluster = await (await archiveStandby(HELD_BACK)).start();
    const script = join(tempFolder(), "fetch");
    const following = new Following(cluster, ["--restore-command", `${script} %f %p`]);
    expect(await following.said("failure")).toContain("will be retried");
    writeFileSync(script, `#!/bin/sh\ncp ${archive}/$1 $2\n`, { mode: 0o755 });
    await following.until((s) => s.blocks >= PAGES && s.idle && s.failures > 0);

    const control = join(cluster.dataDir, "global", "pg_control");
    renameSync(control, `${control}.away`);
    await following.until((s) => s.state === "stopped" && s.warnings.includes("failure"));
    renameSync(`${control}.away`, control);
    await following.until((s) => s.source === "sql" && s.warnings.length === 0);
  });
});
