// `recover` or its server dies at an awkward moment.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { Cluster, waitFor } from "../harness/postgres/index.js";
import {
  configOf,
  expectAsFound,
  plainRestore,
  recoverWell,
  rowsOf,
  startRecover,
  tryRecover,
} from "../support/recovering.js";
import { makeRowSource, suiteSource } from "../support/restoring.js";
import { describeEachServer, disposeAfterTest, OLDEST_AND_NEWEST } from "../support/servers.js";

const ROWS = 6;

describeEachServer(
  "recover",
  (installation) => {
    const source = suiteSource(installation, ROWS, makeRowSource);
    const heldAt = (segment: number) =>
      `[ $name = ${source.segments[segment]} ] && touch $work/held && until [ -e $work/go ]; do sleep 0.02; done`;

    const has = (name: string) => (cluster: Cluster) => existsSync(join(cluster.dataDir, name));
    const logs = (text: string) => (cluster: Cluster) => cluster.log().includes(text);
    const MOMENTS: Record<string, (cluster: Cluster) => boolean> = {
      "it has begun its journal": has("walahead-recover"),
      "it has written its settings": (cluster) => configOf(cluster)[1].includes("temporary"),
      "it has started the server": has("postmaster.pid"),
      "redo starts": logs("redo starts"),
      "redo is done": logs("redo done"),
      "the server is open": logs("ready to accept connections"),
    };

    it.for(
      Object.keys(MOMENTS).flatMap((moment) => [
        [moment, "no target"],
        [moment, "flags"],
      ]),
    )("is killed when %s, with %s, and run again", async ([moment, kind]) => {
      const restoring = await plainRestore(source, {
        settings: kind === "flags" ? { restore_command: "" } : {},
      });
      const { cluster, command } = restoring;
      const flags =
        kind === "flags" ? ["--restore-command", command, "--target-name", "row-4"] : [];
      if (kind === "flags") rmSync(join(cluster.dataDir, "recovery.signal"));
      const config = configOf(cluster);
      const run = startRecover(cluster, ...flags);
      await waitFor(moment, () => MOMENTS[moment](cluster) || !run.running, { intervalMs: 0 });
      await run.stop("SIGKILL");
      expect(await recoverWell(cluster, ...flags)).toMatchObject({ outcome: "open", timeline: 2 });
      expect(await rowsOf(cluster)).toBe(kind === "flags" ? 4 : ROWS);
      await expectAsFound(restoring, config);
    });

    it("after Ctrl-C the server opens by itself, and ALTER SYSTEM does not hide what is left", async () => {
      const restoring = await plainRestore(source, { before: heldAt(3) });
      const { cluster } = restoring;
      const run = startRecover(cluster);
      await waitFor(
        "the fetch",
        () => existsSync(join(restoring.work, "held")) && has("promote")(cluster),
      );
      expect((await tryRecover(cluster)).stderr).toContain("another walahead recover");
      expect(await run.stop("SIGINT")).toMatchObject({
        status: 130,
        stderr: expect.stringContaining("Run this again"),
      });
      restoring.allow("go");
      await waitFor("the server to open", () => logs("ready to accept connections")(cluster));
      await cluster.sql("alter system set work_mem = '5MB'");
      expect(await recoverWell(cluster)).toMatchObject({ outcome: "open", timeline: 2 });
      const [, settings] = configOf(cluster);
      expect(settings).toMatch(/restore_command.*\nwork_mem = '5MB'\n$/s);
      expect(settings).not.toMatch(/walahead-restore |recovery_prefetch|syncfs/);
      expect(await rowsOf(cluster)).toBe(ROWS);
    });

    it("dies with its server, which then starts alone and stays unpromoted", async () => {
      const restoring = await plainRestore(source, { before: heldAt(3) });
      const { cluster } = restoring;
      const config = configOf(cluster);
      const run = startRecover(cluster);
      await waitFor("the fetch", () => existsSync(join(restoring.work, "held")));
      await run.stop("SIGKILL");
      await cluster.kill();
      restoring.allow("go");
      await cluster.start();
      await waitFor("all rows", async () => (await rowsOf(cluster)) === ROWS);
      await sleep(300);
      expect(await cluster.value("select pg_is_in_recovery()")).toBe(true);
      expect(await recoverWell(cluster)).toMatchObject({ outcome: "open", timeline: 2 });
      await expectAsFound(restoring, config);
    });

    it("never promotes a standby that was cloned with what a killed run had left", async () => {
      const restoring = await plainRestore(source, { before: heldAt(3) });
      const { cluster } = restoring;
      const run = startRecover(cluster);
      await waitFor("the request to promote", () => has("promote")(cluster));
      await run.stop("SIGKILL");
      restoring.allow("go");
      await waitFor("the server to open", () => logs("ready to accept connections")(cluster));
      const standby = await disposeAfterTest(await cluster.standby()).start();
      expect(has("walahead-recover")(standby)).toBe(true);
      expect(await recoverWell(standby)).toMatchObject({ outcome: "caught-up" });
      expect([
        await standby.value("select pg_is_in_recovery()"),
        has("promote")(standby),
        has("walahead-recover")(standby),
      ]).toEqual([true, false, false]);
    });

    it("the server crashes just after it opens, and keeps every row", async () => {
      const { cluster } = await plainRestore(source, { settings: { fsync: true } });
      await recoverWell(cluster);
      await cluster.sql("insert into t values (0)");
      await cluster.kill();
      expect(await recoverWell(cluster)).toMatchObject({ outcome: "open", timeline: 2 });
      expect(await rowsOf(cluster)).toBe(ROWS + 1);
    });

    it("pg_rewind works from it at once", async () => {
      const settings = { wal_keep_size: "1GB", checkpoint_timeout: "1h" };
      const { cluster } = await plainRestore(source, { settings });
      await recoverWell(cluster, "--target-name", "row-3");
      await source.primary.sql("checkpoint");
      const old = disposeAfterTest(await Cluster.copyOf(installation, source.primary.dataDir));
      old.configure({ archive_mode: false, restore_command: `cp ${source.archive}/%f %p` });
      await (await old.start()).stop();
      await old.tool("pg_rewind", [
        "-D",
        old.dataDir,
        "--source-server",
        cluster.dsn,
        "--restore-target-wal",
        "--write-recovery-conf",
        "--no-sync",
      ]);
      await old.start();
      await cluster.sql("insert into t values (0)");
      await old.waitForReplay(await cluster.currentLsn());
      expect(await rowsOf(old)).toBe(4);
    });
  },
  OLDEST_AND_NEWEST,
);
