// What `status` says of a standby is something to fail over on, and its advice helps.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { type Cluster, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { runCli } from "../support/cli.js";
import { commitSomething, Following, HELD_BACK } from "../support/following.js";
import { describeNewestServer, startCluster } from "../support/servers.js";
import { freeze, processOf, startStandby, statusOf, statusWhen } from "../support/status.js";

async function writeSegments(primary: Cluster, count: number): Promise<void> {
  for (let i = 0; i < count; i++)
    await primary.sql("select pg_logical_emit_message(true, 'x', ''), pg_switch_wal()");
}

describeNewestServer("status of a standby", (installation) => {
  it("gives the lag behind the primary and its age, and none without a stream", async () => {
    const primary = await startCluster(installation, { settings: { wal_keep_size: "1GB" } });
    const standby = await startStandby(primary, HELD_BACK);
    await writeSegments(primary, 2);
    const end = await primary.currentLsn();
    await standby.waitForReceipt(end);
    const thaw = freeze(await processOf(primary, "walsender"));
    const silent = await statusOf(standby, { dsn: standby.dsn });
    thaw();
    expect(silent).toMatchObject({
      streaming: true,
      lagBytes: Number(silent.primaryLsn - silent.replayLsn),
    });
    expect(silent.primaryLsn).toBeGreaterThanOrEqual(parseLsn(end));
    expect(silent.lagAgeSeconds).toBeGreaterThan(1);

    // It asks for no stream until it has replayed the WAL that it has.
    await standby.stop();
    await writeSegments(primary, 10);
    await standby.start();
    const unknown = { streaming: false, lagBytes: null, endLsn: null, etaSeconds: null };
    const following = new Following(standby, ["--metrics-port", "0"], {
      env: { PGUSER: "postgres" },
    });
    const [status, text] = await Promise.all([
      statusOf(standby, { dsn: standby.dsn }),
      runCli(["status", "--pgdata", standby.dataDir]),
    ]);
    expect(status).toMatchObject(unknown);
    expect(text.stdout).toMatch(/Streaming: +no\nLag: +unknown/);
    expect(await following.until((s) => s.source === "sql" && s.cause !== null)).toMatchObject(
      unknown,
    );
    const metrics = await (await fetch(/http\S+/.exec(await following.said("metrics"))[0])).text();
    expect(metrics).toMatch(/^walahead_replay_lag_bytes Nan$.*^walahead_streaming 0$/ims);
  });

  it.runIf(installation.major >= 14)(
    "names a setting that the primary has raised, and never says to resume",
    async () => {
      const primary = await startCluster(installation);
      const standby = await startStandby(primary, { wal_retrieve_retry_interval: 100 });
      primary.configure({ max_connections: 150 });
      await primary.restart();
      await waitFor("the pause", () => standby.log().includes("recovery has paused"));
      const expectNamed = async (dsn?: string) => {
        const { obstacle, remedy } = await statusWhen(standby, (s) => s.cause === "pause", { dsn });
        expect(obstacle.code).toBe("low-setting");
        expect(remedy).toMatch(
          /100 here and 150 on the primary. Set max_connections = 150.*restart/,
        );
        expect(remedy).not.toContain("pg_wal_replay_resume");
      };
      await expectNamed(standby.dsn.replace("postgres@", "nobody@"));
      // The file alone does not help.
      standby.configure({ max_connections: 150 });
      await expectNamed(standby.dsn);
    },
  );

  it("says to clone it if the primary has removed its WAL", async () => {
    const primary = await startCluster(installation);
    const standby = await startStandby(primary);
    await standby.stop();
    for (const _ of [1, 2]) await writeSegments(primary, 3).then(() => primary.sql("checkpoint"));
    await standby.start();
    await waitFor("the refusal", () => standby.log().includes("has already been removed"));
    const { remedy } = await statusWhen(standby, (s) => s.cause === "not-streaming");
    expect(remedy).toMatch(/^The primary has removed.*new clone/);
  });

  it("says to rewind it if its timeline has forked", async () => {
    const primary = await startCluster(installation, { settings: { wal_keep_size: "1GB" } });
    const [leader, standby] = [await startStandby(primary), await startStandby(primary)];
    await leader.promote();
    await writeSegments(primary, 1);
    await commitSomething(primary);
    await standby.waitForReplay(await primary.currentLsn());
    await standby.reload({ primary_conninfo: leader.dsn });
    await waitFor("the refusal", () => standby.log().includes("forked off"));
    // The WAL and the history show it, wherever the log goes.
    rmSync(standby.logFile);
    const options = { dsn: standby.dsn };
    const { obstacle } = await statusWhen(standby, (s) => s.cause === "not-streaming", options);
    expect(obstacle).toEqual({
      code: "timeline-fork",
      message: expect.stringContaining("pg_rewind"),
    });
    rmSync(join(standby.walDir, "00000002.history"));
    expect((await statusOf(standby, options)).remedy).toContain("pg_rewind");
  });
});
