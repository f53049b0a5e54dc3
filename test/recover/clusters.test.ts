// `recover` on what is not a plain restore: a crash, a standby, and a cluster that it must refuse.

import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { analyze, recover } from "../../lib/index.js";
import { Child, type Cluster, run, serverAccount, waitFor } from "../harness/postgres/index.js";
import { readableWalahead } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import {
  configOf,
  expectAsFound,
  hasWaitedForCheckpoint,
  plainRestore,
  recoverArguments,
  recoverWell,
  rowsOf,
  startRecover,
  tryRecover,
} from "../support/recovering.js";
import { makeRowSource, suiteSource } from "../support/restoring.js";
import {
  describeEachServer,
  describeNewestServer,
  disposeAfterTest,
  OLDEST_AND_NEWEST,
  startCluster,
} from "../support/servers.js";
import { readAll } from "../support/wal.js";

const ROWS = 6;
const listing = ({ dataDir }: Cluster) =>
  run("find", [dataDir, "-type", "f", "-printf", "%p %s %T@\n"]);

describeEachServer(
  "recover",
  (installation) => {
    async function crashed() {
      const cluster = await startCluster(installation, { settings: { log_checkpoints: true } });
      await cluster.execute("create table t as select generate_series(1, 50000)");
      const end = await cluster.value("select pg_current_wal_flush_lsn()");
      await cluster.kill();
      cluster.expectOutsideStart();
      return { cluster, end };
    }

    it("after a crash keeps the timeline, and finds the server by its last start", async () => {
      const { cluster, end } = await crashed();
      const config = configOf(cluster);
      const result = (
        await runCli(["recover", "--pgdata", cluster.dataDir, "--json"], {
          env: { PATH: "/nonexistent" },
        })
      ).json();
      expect(result).toMatchObject({
        outcome: "open",
        timeline: 1,
        endLsn: end,
        lastCommitTime: expect.stringMatching(/\.\d{6}Z$/),
      });
      expect(await rowsOf(cluster)).toBe(50000);
      expect(configOf(cluster)).toEqual(config);
      expect(existsSync(join(cluster.dataDir, "log/server.log"))).toBe(true);
      expect(await recoverWell(cluster)).toMatchObject({
        outcome: "open",
        next: expect.stringContaining("open already"),
      });
      expect((await tryRecover(cluster, "--target-name", "x")).stderr).toContain(
        "is open, so it cannot",
      );
      await cluster.stop();
      expect((await tryRecover(cluster, "--target-name", "x")).stderr).toContain(
        "is no base backup",
      );
      expect(await recoverWell(cluster)).toMatchObject({
        outcome: "open",
        timeline: 1,
        steps: [{ action: "start" }],
      });
    });

    it("with --new-timeline replays all of a crash, whatever recovery settings were left", async () => {
      const { cluster, end } = await crashed();
      cluster.configure({
        recovery_target_time: "2001-01-01",
        restore_command: "exit 200",
        primary_conninfo: `host=${cluster.folder} port=1`,
        recovery_target_timeline: 7,
      });
      const config = configOf(cluster);
      expect(await recoverWell(cluster, "--new-timeline")).toMatchObject({
        outcome: "open",
        timeline: 2,
        endLsn: end,
      });
      expect([await rowsOf(cluster), hasWaitedForCheckpoint(cluster)]).toEqual([50000, false]);
      expect(configOf(cluster)).toEqual(config);
      expect(
        readdirSync(cluster.dataDir).filter((name) => /signal|walahead|promote/.test(name)),
      ).toEqual([]);
    });

    it.for(["postgres", "no-such-role"])(
      "returns when a standby has caught up, as the role %s, and never promotes it",
      async (PGUSER) => {
        const primary = await startCluster(installation, { settings: { wal_keep_size: "1GB" } });
        const standby = disposeAfterTest(await primary.standby());
        standby.expectOutsideStart();
        await primary.execute("create table t as select generate_series(1, 300000)");
        const config = configOf(standby);
        expect((await tryRecover(standby, "--target-name", "x")).stderr).toContain("is a standby");
        const result = await runCli(recoverArguments(standby, "--json"), { env: { PGUSER } });
        expect(result.json()).toMatchObject({ outcome: "caught-up", timeline: 1 });
        expect([await rowsOf(standby), await standby.value("select pg_is_in_recovery()")]).toEqual([
          300000,
          true,
        ]);
        expect(configOf(standby)).toEqual(config);
      },
    );
  },
  OLDEST_AND_NEWEST,
);

describeNewestServer("recover", (installation) => {
  const source = suiteSource(installation, ROWS, makeRowSource);

  it("returns when a standby has all of its archive", async () => {
    const { cluster } = await plainRestore(source, { standby: true });
    expect(await recoverWell(cluster)).toMatchObject({ outcome: "caught-up" });
    expect([await rowsOf(cluster), await cluster.value("select pg_is_in_recovery()")]).toEqual([
      ROWS,
      true,
    ]);
    expect(await cluster.value("show restore_command")).not.toContain("walahead-restore ");
  });

  it("does not call a standby caught up at a gap in its archive", async () => {
    const { cluster } = await plainRestore(source, {
      standby: true,
      before: `[ $name = ${source.segments[2]} ] && exit 1`,
    });
    expect(await tryRecover(cluster)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("has not been seen to catch up"),
    });
    expect(await cluster.value("select pg_is_in_recovery()")).toBe(true);
  });

  it.for(["postgres", "no-such-role"])(
    "does not promote a running server at another target than its files', as the role %s",
    async (PGUSER) => {
      const { cluster } = await plainRestore(source, {
        settings: { recovery_target_name: "row-2" },
      });
      await cluster.start();
      await waitFor("the pause", () => cluster.log().includes("pausing at the end"));
      for (const recovery_target_name of ["row-5", ""]) {
        cluster.configure({ recovery_target_name, recovery_target_action: "promote" });
        const { status, stderr } = await runCli(recoverArguments(cluster), { env: { PGUSER } });
        expect([status, stderr]).toEqual([
          1,
          expect.stringMatching(/have been changed since|not at its recovery target/),
        ]);
      }
      expect([await rowsOf(cluster), await cluster.value("select pg_is_in_recovery()")]).toEqual([
        2,
        true,
      ]);
    },
  );

  it("turns the server's prefetcher on, and deep, only if it cannot read ahead itself", async () => {
    const foreign = join(fixture(installation.major).unpackDataDir(), "pg_wal");
    for (const flags of [[], ["--wal", foreign]]) {
      const { cluster } = await plainRestore(source, { before: "sleep 0.3" });
      await recoverWell(cluster, ...flags);
      expect(cluster.log().includes('"maintenance_io_concurrency" changed to "256"')).toBe(
        flags.length > 0,
      );
      expect(await rowsOf(cluster)).toBe(ROWS);
    }
  });

  it("leaves a pause that was made by hand", async () => {
    const { cluster } = await plainRestore(source, {
      before: "sleep 0.2",
      settings: { recovery_prefetch: false },
    });
    await cluster.start();
    await cluster.sql("select pg_wal_replay_pause()");
    await waitFor("the pause", () => cluster.log().includes("recovery has paused"));
    expect(await tryRecover(cluster)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("replay is paused"),
    });
    expect(await cluster.value("select pg_is_in_recovery()")).toBe(true);
  });

  it("does not go on with a killed run's plan once the settings have changed", async () => {
    const { cluster } = await plainRestore(source, { before: "exit 1" });
    const run = startRecover(cluster);
    await waitFor("the request to promote", () => existsSync(join(cluster.dataDir, "promote")));
    await run.stop("SIGKILL");
    const edited = configOf(cluster)[1].replace("restore_command = '", "restore_command = 'true; ");
    writeFileSync(join(cluster.dataDir, "postgresql.auto.conf"), edited);
    expect((await tryRecover(cluster)).stderr).toContain("have been changed since");
  });

  it.for(["name", "time"])(
    "takes an open server for done only at the same target, by %s",
    async (kind) => {
      const { cluster } = await plainRestore(source);
      const commits = await readAll([source.base, source.archive], { rmgr: "Transaction" });
      const times = commits.map(({ transaction }) => transaction.time);
      const [first, other] =
        kind === "name" ? ["row-2", "row-5"] : [times[1], "2001-01-01 00:00:00+00"];
      for (const _ of ["opens", "again"]) await recoverWell(cluster, `--target-${kind}`, first);
      expect((await tryRecover(cluster, `--target-${kind}`, other)).stderr).toContain(
        "cannot recover to that target",
      );
    },
  );

  it("a dry run changes nothing, runs no command unasked, and predicts as analyze does", async () => {
    const restoring = await plainRestore(source);
    const { cluster } = restoring;
    const files = await listing(cluster);
    expect(await recoverWell(cluster, "--dry-run")).toMatchObject({
      outcome: "open",
      dryRun: true,
      seconds: null,
      next: expect.stringContaining("--cluster-restore-command"),
    });
    expect(restoring.runs()).toEqual([]);
    expect((await tryRecover(cluster, "--dry-run", "--verbose")).stderr).toContain(
      "pg_control says",
    );
    const { seconds, steps } = await recoverWell(cluster, "--dry-run", "--cluster-restore-command");
    expect(seconds).toBeGreaterThan(0);
    expect(steps.map(({ action }) => action)).toEqual(
      expect.arrayContaining(["start", "fetch", "read-ahead", "prefetch", "checkpoint"]),
    );
    expect(await listing(cluster)).toBe(files);
    const { advice } = await analyze([cluster.dataDir, source.archive], {
      fetchTime: "200ms",
      policy: "off",
    });
    expect(advice.steps[0]).toMatchObject({
      action: "recover",
      seconds: { checkpoint: 0 },
      commands: [`walahead recover --pgdata ${cluster.dataDir}`],
    });
  });

  it.for<[string, (cluster: Cluster) => unknown, string[], RegExp]>([
    [
      "a low setting",
      (c) => c.configure({ max_connections: 20 }),
      [],
      /max_connections is 20 here/,
    ],
    [
      "a time that the server refuses",
      () => {},
      ["--target-time", "2031-01-01 10:00 CEST"],
      /will not start.*recovery_target_time/,
    ],
    [
      "another cluster's configuration",
      (c) => c.configure({ data_directory: source.base }),
      [],
      /would start the cluster in/,
    ],
    [
      "a cluster that Patroni manages",
      (c) => writeFileSync(join(c.dataDir, "patroni.dynamic.json"), "{}"),
      [],
      /Patroni manages/,
    ],
    ["an action with no target", () => {}, ["--target-action", "pause"], /needs a recovery target/],
    [
      "a backup that would pass over its archive",
      (c) => rmSync(join(c.dataDir, "recovery.signal")),
      [],
      /has no recovery.signal/,
    ],
    [
      "a wrong --bindir",
      () => {},
      ["--bindir", "/bin"],
      /needs PostgreSQL \d+, but \/bin has no postgres/,
    ],
    [
      "a gap in pg_wal, with no archive",
      (c) => {
        c.configure({ restore_command: "false" });
        for (const name of source.segments.toSpliced(3, 1))
          cpSync(join(source.archive, name), join(c.walDir, name));
        return run("chmod", ["-R", "a+r", c.walDir]);
      },
      [],
      /there is no segment.*goes on after that/,
    ],
  ])("refuses %s, and changes nothing", async ([, change, flags, complaint]) => {
    const { cluster } = await plainRestore(source);
    await change(cluster);
    const files = await listing(cluster);
    expect(await tryRecover(cluster, ...flags)).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringMatching(complaint),
    });
    expect(await listing(cluster)).toBe(files);
  });

  it.for([false, true])(
    "gives the server's own reason, with logging_collector %s",
    async (logging_collector) => {
      const restoring = await plainRestore(source, {
        settings: { logging_collector, recovery_target_name: "row-99" },
      });
      const config = configOf(restoring.cluster);
      expect(await tryRecover(restoring.cluster)).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("recovery ended before configured recovery target"),
      });
      await expectAsFound(restoring, config);
    },
  );

  it("only reads ahead for a running cluster that Patroni manages", async () => {
    const { cluster } = await plainRestore(source, { standby: true });
    writeFileSync(join(cluster.dataDir, "patroni.dynamic.json"), "{}");
    await cluster.start();
    expect(await recoverWell(cluster)).toMatchObject({
      outcome: "caught-up",
      steps: [{ title: expect.stringContaining("Patroni manages") }],
    });
    expect(cluster.log()).not.toContain("SIGHUP");
  });

  it("takes a cluster whose configuration lies elsewhere, as on Debian", async () => {
    const { cluster } = await plainRestore(source);
    const etc = join(cluster.folder, "etc");
    mkdirSync(etc);
    for (const name of ["postgresql.conf", "pg_hba.conf", "pg_ident.conf"])
      renameSync(join(cluster.dataDir, name), join(etc, name));
    writeFileSync(join(etc, "postgresql.conf"), `data_directory = '${cluster.dataDir}'\n`, {
      flag: "a",
    });
    expect(await recoverWell(cluster, "--pgdata", etc)).toMatchObject({ outcome: "open" });
    expect(await rowsOf(cluster)).toBe(ROWS);
  });

  it.runIf(serverAccount)("as root, works from a package that the owner cannot reach", async () => {
    const restoring = await plainRestore(source, { before: 'echo "$(id -u) $HOME" > $work/who' });
    const { cluster } = restoring;
    const config = configOf(cluster);
    const bin = readableWalahead();
    await run("chmod", ["700", join(bin, "../..")]);
    const outcome = await new Child(process.execPath, [bin, ...recoverArguments(cluster)]).outcome;
    expect(outcome).toMatchObject({
      status: 0,
      stderr: "",
    });
    expect(cluster.log()).toContain("fetching WAL ahead");
    expect(await run("cat", [join(restoring.work, "who")])).toMatch(
      new RegExp(`^${serverAccount.uid} (?!/root)`),
    );
    expect(await run("find", [cluster.dataDir, cluster.logFile, "-user", "root"])).toBe("");
    await expectAsFound(restoring, config);
  });

  it("reads the checkpoint's time as pg_controldata does", async () => {
    const [, time] = /Time of latest checkpoint: +(.*)/.exec(
      await source.primary.tool("pg_controldata", [source.base]),
    );
    expect(addon().readControl(source.base).checkpointTime).toBe(Date.parse(`${time} UTC`) / 1000);
  });
});

it.for([
  [{ targetName: "a", targetXid: 5 }, /targetName cannot be given with another target/],
  [{ exclusive: true }, /exclusive needs a target/],
  [{ restoreCommand: "cp /archive/%f ." }, /needs both %f/],
])("recover refuses the options %j", async ([options, complaint]) => {
  await expect(recover({ pgdata: "/nonexistent", ...options })).rejects.toThrow(complaint);
});
