// A restore by `recover` ends exactly where the server alone ends it.

import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { formatLsn, recover } from "../../lib/index.js";
import { waitUntilOpen } from "../harness/postgres/archives.js";
import { run, type Settings, waitFor } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import {
  configOf,
  expectAsFound,
  factsOf,
  hasWaitedForCheckpoint,
  plainRestore,
  recoverArguments,
  recoverWell,
  rowsOf,
  startRecover,
  tryRecover,
} from "../support/recovering.js";
import { makeRowSource, suiteSource, withOwnArchive } from "../support/restoring.js";
import { describeEachServer, OLDEST_AND_NEWEST } from "../support/servers.js";
import { itWith } from "../support/tools.js";
import { asSetting, readAll } from "../support/wal.js";

const ROWS = 8;

describeEachServer(
  "recover",
  (installation) => {
    const source = suiteSource(installation, ROWS, makeRowSource);
    const targets: Record<string, string> = { name: "row-5" };
    beforeAll(async () => {
      const [{ xid }] = await source.primary.sql("select xmin::text as xid from t where n = 5");
      const [{ lsn, transaction }] = await readAll(source.archive, { xid, rmgr: "Transaction" });
      // Just after the commit: at one, the server's own time of the last transaction leaves it out.
      Object.assign(targets, { xid, lsn: formatLsn(lsn + 1n), time: asSetting(transaction.time) });
    });

    async function alone(settings: Settings = {}) {
      const { cluster } = await plainRestore(source, { settings });
      await cluster.start({ wait: false });
      if (settings.recovery_target_action === "pause")
        await waitFor("the pause", () => cluster.log().includes("pausing at the end"));
      else await waitUntilOpen(cluster);
      return factsOf(cluster);
    }

    async function expectAsAlone(given: Settings, { skips = true, oracle = given } = {}) {
      const restoring = await plainRestore(source, {
        settings: { log_checkpoints: true, ...given },
      });
      const { cluster } = restoring;
      const config = configOf(cluster);
      const [result, expected] = await Promise.all([recoverWell(cluster), alone(oracle)]);
      const { endLsn, lastCommitTime, timeline, inRecovery } = expected;
      expect(result).toMatchObject({
        outcome: inRecovery ? "paused" : "open",
        endLsn,
        lastCommitTime,
        timeline,
      });
      expect(await factsOf(cluster)).toEqual(expected);
      if (!inRecovery) expect(hasWaitedForCheckpoint(cluster)).toBe(!skips);
      if (inRecovery) expect(configOf(cluster)).toEqual(config);
      else await expectAsFound(restoring, config);
      return restoring;
    }

    it("opens at the end of the archive, and then behaves as usual", async () => {
      const { cluster } = await expectAsAlone({});
      expect(await rowsOf(cluster)).toBe(ROWS);
      expect(cluster.log()).toContain("walahead-restore: fetching WAL ahead");
      const pending = await cluster.sql("select name from pg_settings where pending_restart");
      expect(pending).toEqual(installation.major > 13 ? [] : [{ name: "restore_command" }]);
      await cluster.tool("pg_ctl", ["restart", "-D", cluster.dataDir, "-l", cluster.logFile]);
      await cluster.sql("insert into t values (0)");
      expect(readFileSync(join(cluster.dataDir, "postmaster.opts"), "utf8")).not.toContain('"-c"');
      expect(await cluster.value("show restore_command")).not.toContain("walahead-restore ");
    });

    it.for(
      ["name", "xid", "lsn", "time"].flatMap((kind) => [
        [kind, "promote"],
        [kind, "pause"],
      ]),
    )("with a target by %s, and the action %s", async ([kind, action]) => {
      const settings = {
        [`recovery_target_${kind}`]: targets[kind],
        recovery_target_action: action,
      };
      const { cluster } = await expectAsAlone(settings);
      expect(await rowsOf(cluster)).toBe(5);
    });

    it.for(["name", "xid", "lsn", "time"])(
      "shuts down at a target by %s, and then opens there",
      async (kind) => {
        const target = { [`recovery_target_${kind}`]: targets[kind] };
        const restoring = await plainRestore(source, {
          settings: { ...target, recovery_target_action: "shutdown" },
        });
        const { cluster } = restoring;
        const config = configOf(cluster);
        const [result, expected] = await Promise.all([
          recoverWell(cluster),
          alone({ ...target, recovery_target_action: "promote" }),
        ]);
        expect(result).toMatchObject({
          outcome: "paused",
          isRunning: false,
          endLsn: expected.endLsn,
          next: expect.stringContaining("--target-action promote"),
        });
        await expectAsFound(restoring, config);
        expect(await recoverWell(cluster, "--target-action", "promote")).toMatchObject({
          outcome: "open",
          endLsn: expected.endLsn,
          timeline: 2,
        });
        expect(await rowsOf(cluster)).toBe(5);
        await expectAsFound(restoring, config);
      },
    );

    it("with the target immediate", async () => {
      await expectAsAlone({ recovery_target: "immediate", recovery_target_action: "promote" });
    });

    it("with hot_standby off", async () => {
      await expectAsAlone({ hot_standby: false });
      await expectAsAlone({
        hot_standby: false,
        recovery_target_name: "row-5",
        recovery_target_action: "promote",
      });
    });

    it("with primary_conninfo and an apply delay left in the backup", async () => {
      const primary_conninfo = `host=${source.primary.folder} user=postgres password=hush`;
      await source.primary.sql("select pg_logical_emit_message(true, 'not archived', '')");
      const { cluster } = await expectAsAlone(
        { primary_conninfo, recovery_min_apply_delay: "1h" },
        { oracle: { primary_conninfo } },
      );
      expect(cluster.log()).not.toMatch(/streaming|hush/);
    });

    it("waits through an outage", async () => {
      const before = `[ $name = ${source.segments[4]} ] && first && touch $work/down; [ -e $work/down ] && exit 1`;
      const { cluster, work } = await plainRestore(source, { before });
      const run = startRecover(cluster);
      await waitFor("word of the outage", () => run.stderr.includes("The archive is down"));
      rmSync(join(work, "down"));
      expect(await run.outcome).toMatchObject({
        status: 0,
        stdout: expect.stringMatching(/The server is open.*Last commit: +20.*Timeline: +2/s),
      });
      expect(await rowsOf(cluster)).toBe(ROWS);
    });

    it("stops at a gap, and goes on once that is repaired", async () => {
      const own = await withOwnArchive(source);
      const segment = join(own.archive, source.segments[4]);
      renameSync(segment, `${segment}.lost`);
      const restoring = await plainRestore(own);
      const { cluster } = restoring;
      const config = configOf(cluster);
      const { status, stdout, stderr } = await tryRecover(cluster);
      expect(status, stdout + stderr + cluster.log()).toBe(1);
      expect(stderr).toMatch(
        new RegExp(
          `${source.segments[4]} is missing.*the server has stopped.*FATAL.*run walahead recover again`,
          "s",
        ),
      );
      expect(cluster.log()).not.toContain("selected new timeline");
      await expectAsFound(restoring, config);
      expect(readFileSync(join(cluster.dataDir, "recovery.signal"), "utf8")).toBe("");
      renameSync(`${segment}.lost`, segment);
      expect(await recoverWell(cluster)).toMatchObject({ outcome: "open", timeline: 2 });
      expect(await rowsOf(cluster)).toBe(ROWS);
    });

    itWith("strace")(
      "does not take a backup's pg_control for a sign that the server is open",
      async () => {
        const { cluster } = await plainRestore(source, {
          settings: { recovery_target_name: "row-5", recovery_target_action: "pause" },
        });
        // The server becomes a hot standby between our look at pg_control and that at this file.
        const slowly = [
          "-o",
          "/dev/null",
          "-f",
          "-b",
          "execve",
          "-P",
          join(cluster.dataDir, "postmaster.pid"),
          "-e",
          "inject=openat:delay_enter=200ms",
        ];
        const command = [process.execPath, WALAHEAD_BIN, ...recoverArguments(cluster, "--json")];
        expect(JSON.parse(await run("strace", [...slowly, ...command])).outcome).toBe("paused");
      },
    );

    it("makes a restore of a bare backup, also as a library", async () => {
      const restoring = await plainRestore(source, {
        settings: { restore_command: "", recovery_target_name: "row-2" },
      });
      const { cluster, command: restoreCommand } = restoring;
      rmSync(join(cluster.dataDir, "recovery.signal"));
      // With no last line break.
      writeFileSync(join(cluster.dataDir, "postgresql.auto.conf"), configOf(cluster)[1].trimEnd());
      const config = configOf(cluster);
      const steps = [];
      const places = { pgdata: cluster.dataDir, bindir: installation.binDir, log: cluster.logFile };
      const targetTime = targets.time.replace(" ", "T").replace("+00", "Z");
      const result = await recover({
        ...places,
        restoreCommand,
        targetTime,
        exclusive: true,
        onStep: (step) => steps.push(step),
      });
      const facts = await factsOf(cluster);
      expect(facts).toMatchObject({
        rows: 4,
        inRecovery: false,
        endLsn: formatLsn(result.endLsn),
        lastCommitTime: result.lastCommitTime,
      });
      expect(result.steps).toEqual(steps);
      expect(JSON.stringify(steps)).not.toContain(restoring.work);
      await expectAsFound(restoring, config);
    });

    it("keeps the flags' restore through a pause and a later target, until it opens", async () => {
      const restoring = await plainRestore(source, {
        settings: { restore_command: "", log_checkpoints: true },
      });
      const { cluster, command } = restoring;
      rmSync(join(cluster.dataDir, "recovery.signal"));
      const config = configOf(cluster);
      const paused = await recoverWell(
        cluster,
        "--restore-command",
        command,
        "--target-name",
        "row-2",
        "--target-action",
        "pause",
      );
      expect([paused.outcome, await rowsOf(cluster)]).toEqual(["paused", 2]);
      expect((await tryRecover(cluster, "--target-name", "row-6")).stderr).toContain(
        "Stop it first",
      );
      await cluster.stop();
      expect([
        (await recoverWell(cluster, "--target-xid", targets.xid)).outcome,
        await rowsOf(cluster),
      ]).toEqual(["paused", 5]);
      expect(await recoverWell(cluster, "--target-action", "promote")).toMatchObject({
        outcome: "open",
        timeline: 2,
      });
      expect([await rowsOf(cluster), hasWaitedForCheckpoint(cluster)]).toEqual([5, false]);
      expect(existsSync(join(cluster.dataDir, "recovery.signal"))).toBe(false);
      await expectAsFound(restoring, config);
    });

    // No apply delay reaches commits that are a year old.
    const aYearLater = `--import=data:text/javascript,${encodeURIComponent("const { now } = Date; Date.now = () => now() + 3e10")}`;
    const env = { ...process.env, NODE_OPTIONS: aYearLater, PGUSER: "postgres" };

    it("skips the checkpoint for an old backup too, with a target or as it joins", async () => {
      const settings = {
        log_checkpoints: true,
        recovery_target_name: "row-7",
        recovery_target_action: "promote",
      };
      for (const joins of [false, true]) {
        const restoring = await plainRestore(source, { settings, before: "sleep 0.2" });
        const { cluster } = restoring;
        // Its prefetcher would fetch all of these few records before it takes a connection.
        if (joins && installation.major >= 15) cluster.configure({ recovery_prefetch: false });
        const config = configOf(cluster);
        if (joins) await cluster.start();
        expect((await runCli(recoverArguments(cluster, "--json"), { env })).json()).toMatchObject({
          outcome: "open",
        });
        expect([await rowsOf(cluster), hasWaitedForCheckpoint(cluster)]).toEqual([7, false]);
        expect(cluster.log()).not.toContain("recovery_min_apply_delay");
        await expectAsFound(restoring, config);
      }
    });

    it("joins a restore that is running", async () => {
      const before = `[ $name = ${source.segments[3]} ] && touch $work/held && until [ -e $work/go ]; do sleep 0.02; done`;
      const restoring = await plainRestore(source, { before, settings: { log_checkpoints: true } });
      const { cluster } = restoring;
      const config = configOf(cluster);
      await cluster.start({ wait: false });
      await waitFor("the fetch", () => existsSync(join(restoring.work, "held")));
      const run = startRecover(cluster);
      await waitFor(
        "the request to promote",
        () =>
          existsSync(join(cluster.dataDir, "promote")) || cluster.log().includes("promote request"),
      );
      restoring.allow("go");
      expect(await run.outcome).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("Join the recovery"),
      });
      expect(await factsOf(cluster)).toEqual(await alone());
      expect(hasWaitedForCheckpoint(cluster)).toBe(false);
      expect(cluster.log().includes("fetching WAL ahead")).toBe(installation.major > 13);
      await expectAsFound(restoring, config);
    });
  },
  OLDEST_AND_NEWEST,
);
