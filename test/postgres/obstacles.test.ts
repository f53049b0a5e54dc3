// Will it start, and open? Each verdict is set beside what the real server then does.

import { appendFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { analyze, stats } from "../../lib/index.js";
import { archiveAll, archivingTo } from "../harness/postgres/archives.js";
import { Cluster, run, type Settings, waitFor } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import {
  makeRowSource,
  Restoring,
  type Source,
  suiteSource,
  withOwnArchive,
} from "../support/restoring.js";
import {
  describeEachServer,
  describeNewestServer,
  disposeAfterTest,
  startCluster,
} from "../support/servers.js";
import { statusOf } from "../support/status.js";

type Change = Settings | ((cluster: Cluster, archive: string) => unknown);

const write =
  (name: string, text = "") =>
  ({ dataDir }: Cluster) =>
    appendFileSync(join(dataDir, name), text);

async function prepare(shared: Source, change: Change) {
  const source = await withOwnArchive(shared);
  const restoring = await Restoring.prepare(source, { plain: true });
  if (typeof change === "function") await change(restoring.cluster, source.archive);
  else restoring.cluster.configure(change);
  return { restoring, cluster: restoring.cluster, archive: source.archive };
}

async function expectObstacle(source: Source, change: Change, code: string, fatal: RegExp) {
  const { restoring, cluster, archive } = await prepare(source, change);
  const { obstacle, remedy, etaSeconds } = await statusOf(cluster, { wal: archive });
  expect({ code: obstacle?.code, remedy, etaSeconds }).toEqual({
    code,
    remedy: obstacle?.message,
    etaSeconds: null,
  });
  await expect(analyze([cluster.dataDir, archive], { policy: "off" })).rejects.toMatchObject({
    code: "WILL_NOT_OPEN",
    message: expect.stringContaining(obstacle.message.slice(0, 40)),
  });

  await cluster.start({ wait: false });
  await waitFor(`${fatal} in the log`, () => fatal.test(cluster.log()), { timeoutMs: 20_000 });
  return { restoring, cluster, archive };
}

describeEachServer(
  "a server will not open",
  (installation) => {
    const source = suiteSource(installation, 2, makeRowSource);

    it("with a setting lower than the primary's", async () => {
      await expectObstacle(
        source,
        { max_locks_per_transaction: 32 },
        "low-setting",
        /max_locks_per_transaction = 32 is a lower/,
      );
    });
  },
  [13, 15, 17],
);

describeNewestServer("a server will not open", (installation) => {
  const source = suiteSource(installation, 4, makeRowSource);
  const beyond = /recovery ended before configured recovery target/;
  const early = /stop point is before consistent/;

  it.each<[string, Change, string, RegExp]>([
    [
      "a left-over recovery.conf",
      write("recovery.conf"),
      "recovery-conf",
      /recovery.conf" is not supported/,
    ],
    [
      "no restore_command",
      { restore_command: "" },
      "no-restore-command",
      /must specify "?restore_command/,
    ],
    [
      "a time in ISO 8601's Z",
      { recovery_target_time: "2031-07-01T12:00:00Z" },
      "bad-setting",
      /invalid value/,
    ],
    [
      "a misspelled name",
      { recovery_taget_time: "2031-07-01" },
      "bad-setting",
      /unrecognized configuration/,
    ],
    [
      "a timeline in capitals",
      { recovery_target_timeline: "LATEST" },
      "bad-setting",
      /timeline 0 does not exist|invalid value/,
    ],
    [
      "a timeline with no history",
      { recovery_target_timeline: 7 },
      "missing-history",
      /timeline 7 does not exist/,
    ],
    [
      "a name that is not in the WAL",
      { recovery_target_name: "row-9" },
      "target-not-reached",
      beyond,
    ],
    [
      "a time after the last commit",
      { recovery_target_time: "2099-01-01 00:00+00" },
      "target-not-reached",
      beyond,
    ],
    ["an LSN beyond the WAL", { recovery_target_lsn: "1/0" }, "target-not-reached", beyond],
    ["an LSN before the backup", { recovery_target_lsn: "0/1000" }, "target-too-early", early],
    [
      "the same, exclusive",
      { recovery_target_lsn: "0/1000", recovery_target_inclusive: false },
      "target-too-early",
      early,
    ],
    [
      "a later timeline that forked before the backup",
      (_, archive) => writeFileSync(join(archive, "00000002.history"), "1\t0/100000\tx\n"),
      "timeline-fork",
      /not a child of this server's history/,
    ],
  ])("with %s", async (_, change, code, fatal) => {
    await expectObstacle(source, change, code, fatal);
  });

  it("though these are in order, and it does", async () => {
    const { restoring, cluster, archive } = await prepare(source, {
      recovery_target_name: "row-3",
    });
    expect(await statusOf(cluster, { wal: archive })).toMatchObject({
      obstacle: null,
      remedy: expect.stringMatching(/^Start the server.*walahead recover --pgdata/),
    });
    const summary = async () =>
      (await analyze([cluster.dataDir, archive], { policy: "off" })).advice.summary;
    expect(await summary()).toContain("pauses at its recovery target after");
    cluster.configure({ recovery_target_action: "promote" });
    expect(await summary()).toContain("The server opens after");
    expect(await restoring.outcomeOfRestart()).toBe(3);
  });

  it("and after its FATAL, status does not say to start it", async () => {
    const { restoring, cluster, archive } = await prepare(source, {
      recovery_target_name: "row-9",
    });
    expect(await restoring.outcomeOfRestart()).toBe("stopped");
    for (const wal of [[], [archive]]) {
      const { remedy, obstacle } = await statusOf(cluster, { wal });
      // A server that was killed leaves the same.
      expect(obstacle !== null).toBe(wal.length > 0);
      expect(remedy).toMatch(
        /will not open.*before recovery_target_name 'row-9'.*last transaction/,
      );
    }
    expect(await runCli(["analyze", cluster.dataDir, archive])).toMatchObject({
      status: 1,
      stdout: "",
    });
  });

  it("with all of an archive that has a gap, which status names", async () => {
    const { cluster, archive } = await prepare(source, (_, archive) =>
      rmSync(join(archive, source.segments[2])),
    );
    const warnings: string[] = [];
    const onWarning = (message: string) => warnings.push(message);
    const { remedy } = await statusOf(cluster, { wal: archive, onWarning });
    expect(warnings.join()).toContain(`there is no segment ${source.segments[2]}`);
    expect(warnings.join()).not.toContain("`end`");
    expect(remedy).toMatch(/there is no segment.*Repair the archive/);
  });

  it("from a backup with no WAL and no signal file", async () => {
    const { restoring, cluster } = await prepare(source, ({ dataDir }) =>
      rmSync(join(dataDir, "recovery.signal")),
    );
    const { advice } = await analyze([cluster.dataDir, source.archive], { policy: "off" });
    expect(advice.summary).toMatch(/^This backup has no recovery.signal/);
    const { obstacle } = await statusOf(cluster);
    expect(obstacle).toEqual({
      code: "no-checkpoint",
      message: expect.stringContaining("create recovery.signal"),
    });
    expect(await restoring.outcomeOfRestart()).toBe("stopped");
  });

  it.runIf(installation.major >= 17)("from an incremental backup", async () => {
    const primary = await startCluster(installation, { settings: { summarize_wal: true } });
    const [full, later] = ["full", "later"].map((name) => join(primary.folder, name));
    const flags = ["--checkpoint=fast", "--no-sync", "--pgdata"];
    await primary.tool("pg_basebackup", [...flags, full]);
    await primary.tool("pg_basebackup", [
      ...flags,
      later,
      "--incremental",
      `${full}/backup_manifest`,
    ]);
    const cluster = disposeAfterTest(Cluster.attach(installation, later));
    expect((await statusOf(cluster)).remedy).toContain("pg_combinebackup");
    await expect(analyze(later)).rejects.toMatchObject({ code: "WILL_NOT_OPEN" });
    await expect(cluster.start()).rejects.toThrow("this is an incremental backup");
  });

  it("on a timeline beyond a missing history file, so the readers end where it does", async () => {
    const own = await withOwnArchive(source);
    const { archive } = own;
    for (const timeline of [2, 3]) {
      const settings = {
        archive_mode: true,
        archive_command: archivingTo(archive).archive_command,
      };
      const branch = await Restoring.start(own, { plain: true, settings });
      await branch.outcome();
      await branch.cluster.sql("insert into t values ($1)", [timeline]);
      await archiveAll(branch.cluster, archive);
      await branch.cluster.stop();
    }
    rmSync(join(archive, "00000002.history"));
    const restoring = await Restoring.prepare(own, { plain: true });
    const warnings: string[] = [];
    const onWarning = (message: string) => warnings.push(message);
    const { byRmgr } = await stats([restoring.cluster.dataDir, archive], { onWarning });
    expect(warnings.join()).toContain("00000002.history is missing");
    const first = await stats([restoring.cluster.dataDir, archive], { timeline: 1 });
    expect(byRmgr).toEqual(first.byRmgr);
    expect(await restoring.outcomeOfRestart()).toBe(4);
  });

  it("but it does from an archive that has another cluster's WAL too, and so do the readers", async () => {
    const { cluster, archive } = await prepare(source, {});
    const { records } = await stats([cluster.dataDir, archive]);
    const other = await startCluster(installation);
    await other.stop();
    const [segment] = readdirSync(other.walDir).sort();
    await run("cp", [join(other.walDir, segment), join(archive, "000000010000000000000001")]);
    await run("cp", [join(other.walDir, segment), join(archive, "000000010000000000000FFF")]);
    expect(await stats(archive, { pgdata: cluster.dataDir })).toMatchObject({ records });
    await expect(stats(archive)).rejects.toMatchObject({ code: "MIXED_CLUSTERS" });
    await expect(stats(other.walDir, { pgdata: cluster.dataDir })).rejects.toMatchObject({
      code: "MIXED_CLUSTERS",
    });
  });
});
