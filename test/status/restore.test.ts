// `status` during a restore from an archive: where it will end, and when that cannot be known.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { probe } from "../../lib/index.js";
import { archiveAll, waitUntilOpen } from "../harness/postgres/archives.js";
import { type Settings, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { touchEveryPage } from "../support/following.js";
import { Restoring, suiteSource } from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";
import { statusOf, statusWhen } from "../support/status.js";

describeNewestServer("status of a restore", (installation) => {
  const source = suiteSource(installation, 2);
  const marks = { time: "", xid: "", lsn: "", end: 0n };
  beforeAll(async () => {
    const { primary, archive } = source;
    await touchEveryPage(primary);
    marks.xid = await primary.value("select pg_current_xact_id()::text");
    marks.time = await primary.value("select (now() at time zone 'Asia/Kolkata')::text");
    marks.lsn = await primary.value("select pg_logical_emit_message(true, 'mark', '')");
    await touchEveryPage(primary);
    await archiveAll(primary, archive);
    marks.end = parseLsn(await primary.currentLsn());
  });

  /** A restore with a plain command, which hangs at the fourth segment until "go" is allowed. */
  async function heldRestore(settings: Settings = {}): Promise<Restoring> {
    const gate = "touch $work/held; until [ -e $work/go ]; do sleep 0.05; done";
    const before = `[ $name != ${source.segments[3]} ] || { ${gate}; }`;
    const restoring = await Restoring.prepare(source, { before });
    restoring.cluster.configure({ restore_command: restoring.command, ...settings });
    await restoring.cluster.start({ wait: false });
    await waitFor("the fetch that hangs", () => existsSync(join(restoring.work, "held")));
    return restoring;
  }

  it("does not guess the end of an archive, and finds it given --wal", async () => {
    const restoring = await heldRestore({ hot_standby: false });
    const { cluster } = restoring;
    const [blind, seeing] = await Promise.all([
      statusOf(cluster),
      statusOf(cluster, { wal: source.archive }),
    ]);
    expect(blind).toMatchObject({
      cause: "archive",
      endLsn: null,
      percent: null,
      etaSeconds: null,
    });
    expect(blind.whyNoEta).toContain("`wal`");
    expect(blind.remedy).toContain("Put walahead-restore around");
    expect(seeing).toMatchObject({ phase: "redo", endKind: "wal", source: "process" });
    expect(marks.end - seeing.endLsn).toBeLessThan(1n << 20n);
    expect(seeing.etaSeconds).toBeGreaterThan(0);
    expect(seeing.percent).toBeGreaterThan(0);

    restoring.allow("go");
    await waitUntilOpen(cluster);
    const lastRecord = parseLsn(/redo done at (\S+)/.exec(cluster.log())[1]);
    expect(seeing.endLsn).toBeGreaterThan(lastRecord);
  });

  it.each<[string, () => Settings]>([
    ["name", () => ({ recovery_target_name: "middle" })],
    ["xid", () => ({ recovery_target_xid: marks.xid })],
    ["lsn", () => ({ recovery_target_lsn: marks.lsn })],
    ["time", () => ({ recovery_target_time: `${marks.time}+05:30` })],
    ["time in a named zone", () => ({ recovery_target_time: `${marks.time} Asia/Kolkata` })],
  ])("foretells where a target by %s pauses it", async (_, target) => {
    const restoring = await heldRestore(target());
    const { cluster } = restoring;
    const options = { wal: source.archive, dsn: cluster.dsn };
    const { endLsn, endKind } = await statusOf(cluster, options);
    expect(endKind).toBe("target");

    restoring.allow("go");
    await waitFor("the pause", () => cluster.log().includes("pausing at the end of recovery"));
    const stop = parseLsn(await cluster.value("select pg_last_wal_replay_lsn()"));
    // They may differ by the record at the target.
    expect(Math.abs(Number(endLsn - stop))).toBeLessThan(128);
    const paused = await statusOf(cluster, options);
    expect(paused).toMatchObject({ phase: "paused", percent: 100, etaSeconds: 0 });
    expect(paused.remedy).toContain("reached its recovery target");
    const unconnected = await statusOf(cluster, {
      dsn: cluster.dsn.replace("postgres@", "nobody@"),
    });
    expect(unconnected).toMatchObject({ source: "process", endLsn, remedy: paused.remedy });
  });

  it("says so if the target is not in the WAL", async () => {
    const { cluster } = await heldRestore({ recovery_target_name: "mistyped" });
    const status = await statusOf(cluster, { wal: source.archive });
    expect(status).toMatchObject({ endLsn: null, etaSeconds: null });
    expect(status.obstacle.message).toMatch(
      /will not open.*before recovery_target_name 'mistyped'/,
    );
  });

  it("takes a standby that has used up its archive to be waiting for it", async () => {
    const restoring = await Restoring.prepare(source, { standby: true });
    const { cluster } = restoring;
    cluster.configure({ restore_command: restoring.command });
    await cluster.start();
    await cluster.waitForReplay(marks.lsn);
    const status = await statusWhen(cluster, (s) => s.cause === "archive", { dsn: cluster.dsn });
    expect(status.lagBytes).toBeNull();
    expect(status.remedy).toContain("standby.signal keeps it from opening");
    expect(await probe({ pgdata: cluster.dataDir })).toMatchObject({ healthy: true });
  });

  it("takes no spool's end for the end, and lets the probe wait for a fetch ahead", async () => {
    const gate = "touch $work/held; until [ -e $work/go ]; do sleep 0.05; done";
    const hang = `if first; then mkfifo $work/never; touch $work/held; read _ < $work/never; else ${gate}; fi`;
    const restoring = await Restoring.start(source, {
      before: `[ $name != ${source.segments[5]} ] || { ${hang}; }`,
    });
    const { cluster } = restoring;
    await waitFor("the fetch that hangs", () => cluster.log().includes(`"${source.segments[3]}"`));
    const status = await statusWhen(cluster, (s) => s.cause === "archive");
    expect(status).toMatchObject({ endLsn: null, percent: null, etaSeconds: null });
    expect(status.remedy).toContain("walahead-restore is at work");
    expect(await probe({ pgdata: cluster.dataDir, stuckAfter: "1ms" })).toMatchObject({
      healthy: true,
    });
  });

  it("--probe sees a fetch that downloads into memory", async () => {
    const download = `python3 -c 'import socket, threading, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
def serve(peer):
    while peer.send(b"x"): time.sleep(0.2)
threading.Thread(target=serve, args=server.accept()[:1]).start()
open("'$work'/held", "w")
while client.recv(1): pass'`;
    const before = `[ $name != ${source.segments[3]} ] || ${download}`;
    const { cluster, work } = await Restoring.start(source, { before, plain: true });
    await waitFor("the download", () => existsSync(join(work, "held")));
    expect(await probe({ pgdata: cluster.dataDir, stuckAfter: "1ms" })).toMatchObject({
      healthy: true,
    });
  });

  it("--probe lets a restore wait out an outage", async () => {
    const before = `[ $name \\< ${source.segments[4]} ] || touch $work/down; [ ! -e $work/down ] || exit 1`;
    const restoring = await Restoring.start(source, { before, flags: "--jobs 1" });
    await waitFor("the wait", () => restoring.said().join().includes("Trying again"));
    const verdict = await probe({ pgdata: restoring.cluster.dataDir, stuckAfter: "1ms" });
    expect(verdict).toMatchObject({ healthy: true });
  });

  it("--probe waits for a slow fetch, and gives up on a silent one", async () => {
    const before = `[ $name != ${source.segments[3]} ] || { touch $work/held
      until [ -e $work/silent ]; do cat $work/fetch >/dev/null; sleep 0.05; done
      touch $work/quiet; exec sleep 60; }`;
    const restoring = await Restoring.prepare(source, { before });
    const { cluster, work } = restoring;
    cluster.configure({ restore_command: restoring.command });
    await cluster.start({ wait: false });
    await waitFor("the slow fetch", () => existsSync(join(work, "held")));
    const ask = (stuckAfter: string) => probe({ pgdata: cluster.dataDir, stuckAfter });
    expect(await ask("1ms")).toMatchObject({ healthy: true });

    writeFileSync(join(work, "silent"), "");
    await waitFor("it to fall silent", () => existsSync(join(work, "quiet")));
    expect(await ask("1h")).toMatchObject({ healthy: true });
    const stuck = await waitFor("a bad verdict", async () => {
      const verdict = await ask("1ms");
      return !verdict.healthy && verdict;
    });
    expect(stuck.reason).toMatch(/restore_command \(process \d+\) has run for .* no data/);
  });
});
