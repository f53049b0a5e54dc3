// walahead-restore under real servers, with an archive that behaves.

import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import {
  archiveAll,
  archivingTo,
  signalRecovery,
  throughWalahead,
  waitUntilOpen,
} from "../harness/postgres/archives.js";
import { Child, giveToServer, serverAccount, waitFor } from "../harness/postgres/index.js";
import { copyBase, segmentNames } from "../harness/postgres/recording.js";
import { childrenOf, descriptorsOf, openFileOf } from "../harness/proc.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import {
  cachedBytes,
  canHideProcesses,
  commitSomething,
  contentsOf,
  evictFile,
  Following,
  fileOf,
  PAGES,
  TABLE_BYTES,
  touchEveryPage,
} from "../support/following.js";
import {
  killHard,
  makeSource,
  Restoring,
  suiteSource,
  withOwnArchive,
} from "../support/restoring.js";
import {
  describeEachServer,
  describeNewestServer,
  disposeAfterTest,
  OLDEST_AND_NEWEST,
} from "../support/servers.js";
import { tempFolder } from "../support/temp.js";

const NO_RESTART_POINT = "0".repeat(24);

describeEachServer(
  "walahead-restore",
  (installation) => {
    const source = suiteSource(installation);

    it("fetches several segments at a time, and says so in the server's log", async () => {
      const restoring = await Restoring.start(source, { before: "sleep 0.1", flags: "--jobs 5" });
      await restoring.expectRestored(source.contents);
      const found = restoring.runs().filter(({ status }) => status === 0);
      expect(new Set(found.map(({ name }) => name))).toEqual(new Set(source.segments));
      // The first is fetched twice, and there is a control before and after the end.
      expect(found.length).toBeLessThanOrEqual(source.segments.length + 3);
      expect(Math.max(...found.map(({ company }) => company))).toBeGreaterThan(2);
      expect(Math.max(...restoring.runs().map(({ company }) => company))).toBeLessThanOrEqual(5);
      expect(restoring.cluster.log().match(/^walahead-restore: .*/gm)).toEqual([
        expect.stringContaining("up to 5 segments at once"),
        expect.stringMatching(/supplied \d\d segments/),
      ]);
    });

    it("stops at a recovery target in mid-window", async () => {
      const settings = { recovery_target_name: "middle", recovery_target_action: "promote" };
      const restoring = await Restoring.start(source, { before: "sleep 0.1", settings });
      await restoring.expectRestored(source.contentsInMiddle);
      expect(restoring.runs().filter(({ status }) => status === undefined || status > 1)).toEqual(
        [],
      );
    });

    it("follows a timeline switch without a guess going wrong", async () => {
      const { archive } = await withOwnArchive(source);
      const branch = await Restoring.start(source, {
        settings: {
          recovery_target_name: "middle",
          recovery_target_action: "promote",
          ...archivingTo(archive),
        },
      });
      await waitUntilOpen(branch.cluster);
      for (let round = 0; round < 4; round++) await touchEveryPage(branch.cluster);
      await archiveAll(branch.cluster, archive);

      const restoring = await Restoring.start({ ...source, archive }, { before: "sleep 0.05" });
      await restoring.expectRestored(await contentsOf(branch.cluster));
      const found = restoring
        .runs()
        .filter(({ name, status }) => status === 0 && !name.includes("."));
      const restored = new Set(restoring.cluster.log().match(/(?<=restored log file ")\w{24}/g));
      expect(new Set(found.map(({ name }) => name))).toEqual(restored);
      expect(
        found.filter(({ name, ahead }) => name.startsWith("00000002") && ahead).length,
      ).toBeGreaterThan(4);
    });

    it("serves two clusters on one host, which share --spool", async () => {
      const other = await makeSource(installation, 3);
      onTestFinished(other.dispose);
      const spool = tempFolder();
      giveToServer(spool);
      const options = { before: "sleep 0.05", flags: `--spool ${spool}` };
      const both = await Promise.all([
        Restoring.start(source, options),
        Restoring.start(other, options),
      ]);
      await both[0].expectRestored(source.contents);
      await both[1].expectRestored(other.contents);
      for (const { cluster } of both)
        expect(cluster.log()).toContain(`into ${spool}/walahead-spool-`);
      expect(readdirSync(spool)).toEqual([]);
    });

    it("lets pg_ctl stop -m fast through while it waits, lets its fetches finish, and starts again", async () => {
      const before = `[ $name \\< ${source.segments[8]} ] || until [ -e $work/go ]; do sleep 0.02; done`;
      const restoring = await Restoring.start(source, { before: `[ ! -e $file ] || ${before}` });
      const { cluster } = restoring;
      await waitFor("the server to wait", () =>
        cluster.log().includes(`file "${source.segments[6]}"`),
      );
      await cluster.tool("pg_ctl", ["stop", "--mode=fast", "-D", cluster.dataDir]);
      expect(cluster.log()).not.toMatch(/FATAL|selected new timeline/);
      restoring.allow("go");
      await restoring.expectNothingLeft();
      expect(restoring.runs().filter(({ status }) => status === undefined || status > 1)).toEqual(
        [],
      );

      await waitFor("the server to have gone", () => !cluster.running);
      await cluster.start({ wait: false });
      await restoring.expectRestored(source.contents);
    });

    it("serves a standby that reaches the end of the archive, streams, and falls back", async () => {
      const own = await makeSource(installation, 2);
      onTestFinished(own.dispose);
      const { primary, archive } = own;
      const settings = { wal_retrieve_retry_interval: "100ms" };
      const restoring = await Restoring.start(own, { standby: true, settings });
      const { cluster } = restoring;
      const catchUp = async () => {
        await cluster.waitForReplay(await primary.currentLsn());
        expect(await contentsOf(cluster)).toBe(await contentsOf(primary));
      };
      await cluster.waitUntilReady();
      await catchUp();

      // At the end of the archive, every run is one that the server asked for.
      await waitFor("the end", () => cluster.log().includes("supplied"));
      const atEnd = restoring.runs().length;
      await commitSomething(primary);
      await archiveAll(primary, archive);
      await catchUp();
      const polled = restoring.runs().length;
      await waitFor("more polls", () => restoring.runs().length > polled + 6);
      expect(
        restoring
          .runs()
          .slice(atEnd)
          .filter(({ ahead }) => ahead),
      ).toEqual([]);

      await cluster.reload({ primary_conninfo: primary.dsn });
      await touchEveryPage(primary);
      await catchUp();
      expect(cluster.log()).toContain("started streaming");

      // It is held up while the archive grows, so that there is something to fetch ahead again.
      await cluster.reload({ primary_conninfo: "" });
      const startup = await cluster.value(
        "select pid from pg_stat_activity where backend_type = 'startup'",
      );
      await waitFor("the stream to end", () =>
        cluster.value("select count(*) = 0 from pg_stat_wal_receiver"),
      );
      process.kill(startup, "SIGSTOP");
      for (let round = 0; round < 5; round++) await touchEveryPage(primary);
      await archiveAll(primary, archive);
      const fellBack = restoring.runs().length;
      process.kill(startup, "SIGCONT");
      await catchUp();
      expect(
        restoring
          .runs()
          .slice(fellBack)
          .filter(({ ahead, status }) => ahead && status === 0).length,
      ).toBeGreaterThan(3);

      await cluster.promote();
      await restoring.expectRestored(await contentsOf(primary));
    });

    it("serves pg_rewind -c, with no server and no background process", async () => {
      const own = await makeSource(installation, 1);
      onTestFinished(own.dispose);
      const { primary, archive } = own;
      await primary.reload({ full_page_writes: true });
      const successor = await disposeAfterTest(
        await primary.standby({ settings: { archive_mode: false } }),
      ).start();
      await successor.promote();
      await touchEveryPage(successor);
      await successor.sql("checkpoint");
      for (let round = 0; round < 2; round++) await touchEveryPage(primary);
      await archiveAll(primary, archive);
      primary.configure({
        restore_command: throughWalahead(walaheadRestore(), `cp ${archive}/%f %p`, "--verbose"),
        archive_mode: false,
      });
      await primary.restart();
      await primary.stop();
      for (const name of segmentNames(archive)) rmSync(join(primary.walDir, name), { force: true });

      const args = ["-c", "--no-sync", "-D", primary.dataDir, "--source-server", successor.dsn];
      const { status, stderr } = await primary.spawnTool("pg_rewind", args).outcome;
      expect(status, stderr).toBe(0);
      expect(stderr).toContain("no recovering server has called");
      expect(existsSync(join(primary.walDir, "walahead-spool"))).toBe(false);
      primary.configure({ primary_conninfo: successor.dsn });
      signalRecovery(primary, "standby");
      await (await primary.start()).waitForReplay(await successor.currentLsn());
      expect(await contentsOf(primary)).toBe(await contentsOf(successor));
    });

    it("gives the server's own runs the server's %r, and prefetches one that deletes nothing", async () => {
      const restoring = await Restoring.start(source);
      await restoring.expectRestored(source.contents);
      const plain = await Restoring.prepare(source);
      plain.cluster.configure({ restore_command: plain.command });
      await plain.cluster.start({ wait: false });
      await waitUntilOpen(plain.cluster);
      const pairs = (each: Restoring) =>
        each
          .runs()
          .flatMap(({ name, ahead, status, restartPoint }) =>
            ahead || !status || name === "00000001.history" ? [] : `${name} ${restartPoint}`,
          );
      expect(new Set(pairs(restoring))).toEqual(new Set(pairs(plain)));
      expect(pairs(plain).join()).toContain(` ${source.segments[0]}`);
      expect(
        new Set(restoring.runs().flatMap(({ ahead, restartPoint }) => (ahead ? restartPoint : []))),
      ).toEqual(new Set([NO_RESTART_POINT]));
    });
  },
  OLDEST_AND_NEWEST,
);

describeNewestServer("walahead-restore", (installation) => {
  const source = suiteSource(installation);

  /** A standby that is held before the WAL that changes the cold table. */
  async function heldBack(flags: string) {
    const own = await makeSource(installation, 0);
    onTestFinished(own.dispose);
    await own.primary.reload({ wal_log_hints: false });
    await own.primary.sql("select pg_logical_emit_message(true, 'pad', repeat('x', 3000000))");
    for (let round = 0; round < 3; round++) await touchEveryPage(own.primary);
    await archiveAll(own.primary, own.archive);
    const restoring = await Restoring.prepare(own, {
      standby: true,
      flags,
      holdAt: segmentNames(own.archive).filter((name) => name >= own.segments[0])[3],
      settings: { recovery_prefetch: false },
    });
    const file = await fileOf(own.primary, "touched");
    await evictFile(restoring.cluster, file);
    await restoring.cluster.start();
    return { restoring, cluster: restoring.cluster, file };
  }

  it("reads the data pages that the spooled WAL needs", async () => {
    const { cluster, file } = await heldBack("");
    await waitFor(
      "the table to be cached",
      async () => (await cachedBytes(cluster, file)) === TABLE_BYTES,
    );
    expect(await cluster.value("select max(n) from touched")).toBe(0);
  });

  it.runIf(installation.major >= 16)("reads none for a server that uses direct I/O", async () => {
    const restoring = await Restoring.start(source, { settings: { debug_io_direct: "data" } });
    await restoring.expectRestored(source.contents);
    expect(restoring.said().join()).toMatch(/ 0 data pages were read ahead/);
  });

  it("with --no-warm reads none; a follow beside it does, from the spool, and shows its figures", async () => {
    const { restoring, cluster, file } = await heldBack("--no-warm");
    await waitFor("the spool to fill", () => restoring.spooled().length >= 5);
    expect(await cachedBytes(cluster, file)).toBe(0);

    const marker = join(restoring.work, "follow-fetched");
    const following = new Following(cluster, [
      "--restore-command",
      `touch ${marker}; false %f %p`,
      "--metrics-port",
      "0",
    ]);
    const status = await following.until(
      (s) => s.blocks > PAGES / 4 && s.idle && s.restore?.running === 0,
    );
    expect(status.restore).toMatchObject({
      ready: restoring.spooled().length,
      warmedBlocks: 0,
      fetchSeconds: expect.any(Number),
    });
    expect(status.warnings).toEqual([]);
    expect(existsSync(marker)).toBe(false);
    const url = /http\S+/.exec(await following.said("metrics"))[0];
    expect((await (await fetch(url)).text()).split("\n")).toEqual(
      expect.arrayContaining([
        "walahead_restore_active 1",
        `walahead_restore_window_segments ${status.restore.window}`,
        `walahead_restore_served_total ${status.restore.served}`,
      ]),
    );
  });

  it("keeps to --max-spool, holds none of the server's descriptors, and runs commands as the server would", async () => {
    const before =
      "echo $(pwd -P) $PGUSER $(ls /proc/$$/fd | grep -vx '[012]\\|10') >> $work/places-$ahead";
    const restoring = await Restoring.start(source, {
      before,
      flags: "--max-spool 3mb",
      standby: true,
      holdAt: source.segments[4],
    });
    const { cluster } = restoring;
    await waitFor("the spool to fill", () => restoring.spooled().includes(source.segments[6]));
    expect(restoring.spooled()).toHaveLength(3);
    const background = restoring.background();
    expect(background).toHaveLength(2);
    const openBy = (pid: number) => descriptorsOf(pid).map((fd) => openFileOf(pid, fd));
    const servers = new Set(
      openBy(cluster.pid).filter((path) => path !== "/dev/null" && !path?.startsWith("anon_inode")),
    );
    expect(background.flatMap(openBy).filter((path) => servers.has(path))).toEqual([]);
    for (const line of readFileSync(join(restoring.work, "places-1"), "utf8").trim().split("\n")) {
      expect(line).toContain(`${cluster.dataDir} postgres`);
    }
    const handed = cluster.log().match(/restored log file/g).length;
    expect(restoring.runs().filter(({ status }) => status === 0).length).toBeLessThanOrEqual(
      handed + 5,
    );
    await cluster.stop();
    await restoring.expectNothingLeft();
  });

  it("starts at the redo point when the backup's checkpoint is segments later", async () => {
    const own = await makeSource(installation, 0);
    onTestFinished(own.dispose);
    const { primary, archive } = own;
    await touchEveryPage(primary);
    await primary.reload({ checkpoint_timeout: "1h" });
    // A spread checkpoint, during which WAL is written, and which is then told to hurry.
    const base = join(tempFolder(), "base");
    const session = await primary.connect();
    const started = session.query("select pg_backup_start('spread', false)");
    await waitFor("the checkpoint", () =>
      primary.log().includes("checkpoint starting: force wait"),
    );
    for (let round = 0; round < 3; round++) await touchEveryPage(primary);
    // A second checkpoint would hurry it too, but might end in time to become the backup's.
    await primary.reload({ checkpoint_completion_target: 0 });
    await started;
    await copyBase(primary, base);
    const { rows } = await session.query("select labelfile from pg_backup_stop(false)");
    await session.end();
    writeFileSync(join(base, "backup_label"), rows[0].labelfile);
    await archiveAll(primary, archive);

    const restoring = await Restoring.start(
      { ...own, base },
      { settings: { archive_mode: false } },
    );
    await restoring.expectRestored(await contentsOf(primary));
    const restored = restoring.cluster.log().match(/(?<=restored log file ")\w{24}/g);
    expect(restored[1] < restored[0]).toBe(true);
    const found = restoring.runs().flatMap(({ name, status }) => (status === 0 ? name : []));
    expect(new Set(found)).toEqual(new Set(restored));
  });

  it("takes up a changed command, and never hands over what the old one fetched", async () => {
    const restoring = await Restoring.start(source, { standby: true, holdAt: source.segments[4] });
    const { cluster } = restoring;
    await cluster.waitUntilReady();
    const spooled = await waitFor(
      "the spool to fill",
      () => restoring.spooled().length > 2 && restoring.spooled(),
    );
    const changed = `echo %f >> ${restoring.work}/changed; ${restoring.command}`;
    await cluster.reload({
      restore_command: throughWalahead(walaheadRestore(), changed),
    });
    restoring.allow("go");
    await cluster.promote();
    await restoring.expectRestored(source.contents);
    expect(readFileSync(join(restoring.work, "changed"), "utf8")).toContain(spooled.at(-1));
    expect(cluster.log().match(/fetching WAL ahead/g)).toHaveLength(2);
  });

  it.runIf(canHideProcesses && serverAccount)(
    "works under a postmaster that is process 1, even when it is killed",
    async () => {
      const before = `[ $name != ${source.segments[10]} ] || until [ -e $work/go ]; do sleep 0.02; done`;
      const restoring = await Restoring.prepare(source, { before });
      const { cluster } = restoring;
      const { uid, gid } = serverAccount;
      const server = [
        join(installation.binDir, "postgres"),
        "-D",
        cluster.dataDir,
        "-k",
        cluster.folder,
        "-h",
        "",
      ];
      const container = new Child(
        "unshare",
        [
          "--pid",
          "--kill-child=SIGQUIT",
          "--mount-proc",
          `--setuid=${uid}`,
          `--setgid=${gid}`,
          ...server,
        ],
        { stopSignal: "SIGKILL", cwd: "/" },
      );
      onTestFinished(async () => {
        for (const pid of childrenOf(container.pid)) process.kill(pid, "SIGQUIT");
        await container.outcome;
      });
      await waitFor("the server to wait", () =>
        container.stderr.includes(`file "${source.segments[8]}"`),
      );
      const [, supplier] = restoring.background();
      const fetches = childrenOf(supplier);
      expect(fetches.length).toBeGreaterThan(0);
      for (const pid of [supplier, ...fetches]) killHard(pid);
      restoring.allow("go");
      await waitFor(
        "the server to open",
        () => container.stderr.includes("ready to accept connections") || !container.running,
      );
      await restoring.expectNothingLeft();
      expect(await contentsOf(cluster)).toBe(source.contents);
      expect(container.stderr).not.toMatch(/terminat|exited with exit code [^0]/);
    },
  );
});
