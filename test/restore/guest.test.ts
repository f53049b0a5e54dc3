// walahead-restore takes no more than the host can spare, and leaves nothing in anyone's way.

import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { canThrottle, createCgroup } from "../harness/disks/cgroup.js";
import { signalRecovery, throughWalahead } from "../harness/postgres/archives.js";
import { run, serverAccount, waitFor } from "../harness/postgres/index.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import {
  killHard,
  makeRowSource,
  Restoring,
  suiteSource,
  withAndWithout,
} from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { crc32c } from "../support/wal.js";

describeNewestServer("walahead-restore", (installation) => {
  const source = suiteSource(installation, 40, makeRowSource);
  const atRow = (row: number) => ({
    recovery_target_name: `row-${row}`,
    recovery_target_action: "promote",
    recovery_prefetch: false,
  });

  it.runIf(serverAccount && canThrottle())(
    "fits in 512 MB with fetches that take their memory late",
    async () => {
      const before = "sleep 0.2; dd if=/dev/zero bs=60M count=1 2>/dev/null | sleep 0.1";
      const { ours, plain } = await withAndWithout(async (plain) => {
        const cgroup = createCgroup({ memoryBytes: 512 << 20 });
        onTestFinished(cgroup.remove);
        const restoring = await Restoring.prepare(source, { before, plain, settings: atRow(12) });
        await restoring.cluster.start({ cgroup: cgroup.folders, wait: false });
        const rows = await restoring.outcome();
        await restoring.expectNothingLeft();
        return { rows, most: Math.max(...restoring.runs().map(({ company }) => company)) };
      });
      expect([ours.rows, plain.rows]).toEqual([12, 12]);
      expect(ours.most).toBeLessThanOrEqual(2);
    },
  );

  it("says once what it leaves undone for a version that it does not know", async () => {
    const restoring = await Restoring.prepare(source, { settings: atRow(3) });
    const { cluster, work, command } = restoring;
    const control = readFileSync(join(cluster.dataDir, "global/pg_control"));
    const crcAt = [288, 292, 308].find(
      (at) => crc32c(control.subarray(0, at)) === control.readUInt32LE(at),
    );
    control.writeUInt32LE(209901011, 12);
    control.writeUInt32LE(crc32c(control.subarray(0, crcAt)), crcAt);
    writeFileSync(join(work, "future"), control);
    // The server has read its own file already, and finds it there again after each call.
    const wrapped = throughWalahead(walaheadRestore(), command);
    cluster.configure({
      restore_command: `mv global/pg_control ${work}/own; cp ${work}/future global/pg_control; ${wrapped}; status=$?; mv ${work}/own global/pg_control; exit $status`,
    });
    await cluster.start({ wait: false });
    expect(await restoring.outcome()).toBe(3);
    expect(restoring.runs().filter(({ ahead }) => ahead)).toEqual([]);
    expect(restoring.said()).toEqual([
      expect.stringMatching(/209901011.*only runs your command.*fetches nothing ahead/),
    ]);
  });

  it("starts no fetch once it has the target, and lets none hold up the server", async () => {
    const target = source.segments[12];
    const before = `[ ! $name \\> ${target} ] || [ \${#name} != 24 ] || { sleep 1000 & wait; }; sleep 0.05`;
    const { ours, plain } = await withAndWithout(async (plain) => {
      const restoring = await Restoring.start(source, {
        before,
        plain,
        settings: atRow(12),
        flags: "--jobs 4",
      });
      const rows = await restoring.outcome();
      const beyond = restoring.runs().filter(({ name }) => name.length === 24 && name > target);
      await restoring.expectNothingLeft();
      return { rows, beyond };
    });
    expect([ours.rows, plain.rows]).toEqual([12, 12]);
    expect(ours.beyond.length).toBeLessThan(4);
    expect(ours.beyond.filter(({ status }) => status !== undefined)).toEqual([]);
  });

  it("leaves the volume soon after a stop, though the archive hangs", async () => {
    const before = `[ $name \\< ${source.segments[8]} -o ! -e $file ] || { trap '' TERM; sleep 1000; }; sleep 0.1`;
    await withAndWithout(async (plain) => {
      const hanging = plain
        ? before.replace("trap '' TERM;", "")
        : before.replace("{ trap", "{ [ $ahead = 0 ] || trap");
      const restoring = await Restoring.start(source, { before: hanging, plain, standby: true });
      const isHung = () =>
        restoring.runs().some(({ name }) => name >= source.segments[8] && name.length === 24);
      await waitFor("the archive to hang", isHung);
      await restoring.cluster.stop();
      await waitFor("the volume", () => restoring.processes().length === 0, { timeoutMs: 5000 });
    });
  });

  it("leaves nothing that pg_rewind cannot remove, when it is killed with its server", async () => {
    const rows = await withAndWithout(async (plain) => {
      const diverged = await Restoring.start(source, { plain: true, settings: atRow(2) });
      await diverged.outcome();
      await diverged.cluster.sql("checkpoint");

      const before = `[ $name != ${source.segments[8]} ] || sleep 1000`;
      const options = {
        before,
        plain,
        standby: true,
        holdAt: source.segments[6],
        settings: { recovery_prefetch: false },
      };
      const restoring = await Restoring.start(source, options);
      const { cluster } = restoring;
      await waitFor("the hold", () => cluster.log().includes(`file "${source.segments[5]}"`));
      if (!plain)
        await waitFor("the spool", () => restoring.spooled().includes(source.segments[7]));
      await cluster.waitUntilReady();
      restoring.background().forEach(killHard);
      await cluster.stop();
      restoring.processes().forEach(killHard);
      expect(readdirSync(cluster.walDir).includes("walahead-spool")).toBe(!plain);

      cluster.configure({ restore_command: `cp ${source.archive}/%f %p` });
      await cluster.tool("pg_rewind", [
        "-c",
        "--no-sync",
        "-D",
        cluster.dataDir,
        "--source-server",
        diverged.cluster.dsn,
      ]);
      expect(readdirSync(cluster.walDir)).not.toContain("walahead-spool");
      signalRecovery(cluster, "standby");
      cluster.configure({ recovery_target_name: "", primary_conninfo: diverged.cluster.dsn });
      await cluster.start();
      return cluster.value("select count(*)::int from t");
    });
    expect(rows).toEqual({ ours: 2, plain: 2 });
  });

  const NEXT = "next=$(ls $(dirname $file) | grep -A1 -x $name | tail -1)";

  it.each([
    [
      // As WAL-G does when envdir has undone our setting.
      "fetches ahead beside %p in the background",
      `${NEXT}; to=$(dirname $path)/.wal-g/prefetch; (sleep 0.05; mkdir -p $to; cp $(dirname $file)/$next $to) >/dev/null 2>&1 &
       sleep 0.03`,
      "the command fetches ahead by itself",
    ],
    [
      // As pg_probackup does with --batch-size, and Spilo's script.
      "needs %p to be in pg_wal",
      "[ -d $(dirname $path)/archive_status ] || exit 1",
      "the command works only when it is run for the server",
    ],
  ])("passes through a command that %s, and says so once", async (_, before, reason) => {
    const { ours, plain } = await withAndWithout(async (plain) => {
      const restoring = await Restoring.start(source, { before, plain });
      const rows = await restoring.outcome();
      await restoring.expectNothingLeft();
      const folders = await run("find", [".", "-type", "d"], { cwd: restoring.cluster.walDir });
      return { rows, folders: folders.split("\n").sort(), said: restoring.said() };
    });
    expect([ours.rows, plain.rows]).toEqual([40, 40]);
    expect(ours.folders).toEqual(plain.folders);
    expect(ours.said.filter((line) => line.includes("nothing is fetched"))).toEqual([
      expect.stringContaining(reason),
    ]);
  });

  it("is complete with a command whose runs share one file", async () => {
    const shared = join(tempFolder(), "shared");
    const rows = await withAndWithout(async (plain) => {
      writeFileSync(`${shared}-${plain}`, "");
      chmodSync(`${shared}-${plain}`, 0o666);
      const before = `cp $file ${shared}-${plain} || exit; sleep 0.02; cp ${shared}-${plain} $path; exit`;
      return (await Restoring.start(source, { before, plain })).outcome();
    });
    expect(rows).toEqual({ ours: 40, plain: 40 });
  });
});
