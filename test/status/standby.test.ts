// `status` beside a streaming standby, with SQL and without.

import { afterAll, beforeAll, expect, it } from "vitest";
import { probe } from "../../lib/index.js";
import { type Cluster, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import {
  commitSomething,
  Following,
  HELD_BACK,
  makeTemplate,
  touchEveryPage,
} from "../support/following.js";
import {
  describeEachServer,
  describeNewestServer,
  disposeAfterTest,
  startCluster,
} from "../support/servers.js";
import { freeze, processOf, startStandby, statusOf, statusWhen } from "../support/status.js";

/** One role sees wait events, one may only connect, and the last is refused. */
function asEveryone(standby: Cluster, wanted: object) {
  const matches = (status: object) =>
    Object.entries(wanted).every(([name, value]) => status[name] === value);
  return Promise.all(
    ["postgres", "watcher", "nobody"].map((role) =>
      statusWhen(standby, matches, { dsn: standby.dsn.replace("postgres@", `${role}@`) }),
    ),
  );
}

async function holdSnapshot(standby: Cluster, table: string): Promise<number> {
  const reader = await standby.connect();
  await reader.query(`begin isolation level repeatable read; select count(*) from ${table}`);
  return (await reader.query("select pg_backend_pid() as pid")).rows[0].pid;
}

describeEachServer("status of a standby", (installation) => {
  it("tells caught up, a pause, a conflict and a dead receiver apart", async () => {
    const primary = await startCluster(installation, { settings: { autovacuum: false } });
    await primary.execute("create role watcher login", "create table t as select 1 n");
    const standby = await startStandby(primary, { max_standby_streaming_delay: -1 });
    for (const status of await asEveryone(standby, { cause: "caught-up" })) {
      expect(status).toMatchObject({ phase: "redo", lagBytes: 0, etaSeconds: 0 });
    }

    await standby.sql("select pg_wal_replay_pause()");
    await commitSomething(primary);
    await asEveryone(standby, { phase: "paused" });
    await standby.sql("select pg_wal_replay_resume()");

    const reader = await holdSnapshot(standby, "t");
    await primary.execute("delete from t", "vacuum (truncate false) t");
    await commitSomething(primary);
    const [byEvent, byLocks, unnamed] = await asEveryone(standby, { cause: "conflict" });
    for (const status of [byEvent, byLocks]) {
      expect(status).toMatchObject({ culpritPid: reader, closing: false, etaSeconds: null });
      expect(status.lagBytes).toBeGreaterThan(0);
    }
    expect(unnamed.culpritPid).toBeNull();
    await standby.sql(/SELECT .*/.exec(byEvent.remedy)[0]);
    await standby.waitForReplay(await primary.currentLsn());

    await primary.stop();
    for (const status of await asEveryone(standby, { cause: "not-streaming" })) {
      expect(status).toMatchObject({ lagBytes: null, etaSeconds: null });
      expect(status.remedy).toContain("primary_conninfo");
    }
  });
});

describeNewestServer("status of a standby", (installation) => {
  let primary: Cluster;
  beforeAll(async () => {
    primary = await (await makeTemplate(installation)).start();
  });
  afterAll(() => primary.dispose());

  it("gives the lag of one that is delayed or paused, which the probe lets be", async () => {
    const standby = await startStandby(primary, HELD_BACK);
    await touchEveryPage(primary);
    const received = await primary.currentLsn();
    await standby.waitForReceipt(received);
    const replayed = parseLsn(await standby.value("select pg_last_wal_replay_lsn()"));
    const [delayed] = await asEveryone(standby, { cause: "apply-delay" });
    expect(delayed).toMatchObject({ replayLsn: replayed, endKind: "received", closing: false });
    expect(delayed.lagBytes).toBeGreaterThanOrEqual(Number(parseLsn(received) - replayed));

    await standby.sql("select pg_wal_replay_pause()");
    await standby.reload({ recovery_min_apply_delay: 0 });
    const [paused] = await asEveryone(standby, { phase: "paused", cause: "pause" });
    expect(paused).toMatchObject({ whyNoEta: "replay is paused", replayBytesPerSecond: 0 });
    expect(await probe({ pgdata: standby.dataDir })).toMatchObject({ healthy: true });
  });

  it("names the holder of a lock, and not an older query that is in nobody's way", async () => {
    const standby = await startStandby(primary, { max_standby_streaming_delay: -1 });
    await holdSnapshot(standby, "touched");
    await commitSomething(primary);
    const reader = await holdSnapshot(standby, "untouched");
    await primary.sql("begin; lock table untouched; commit");
    await commitSomething(primary);
    const status = await statusWhen(standby, (s) => s.cause === "conflict", { dsn: standby.dsn });
    expect(status.culpritPid).toBe(reader);
  });

  it("does not take a conflict that cancels its own query for a failure to connect", async () => {
    // For this role, asking for the position takes long and locks a table.
    await primary.sql(`
      create role sleeper login superuser;
      alter role sleeper set search_path = public, pg_catalog;
      create table nap as select 4 as seconds;
      create function public.pg_last_wal_receive_lsn() returns pg_lsn language sql
        as 'select pg_sleep(seconds) from nap; select pg_catalog.pg_last_wal_receive_lsn()'`);
    const standby = await startStandby(primary, { max_standby_streaming_delay: 0 });
    const following = new Following(standby, [], { env: { PGUSER: "sleeper" } });
    await waitFor("our query to sleep", () =>
      standby.value<boolean>(
        "select count(*) > 0 from pg_stat_activity where wait_event = 'PgSleep'",
      ),
    );
    await primary.sql("truncate nap");
    await waitFor("the cancellation", () => standby.log().includes("conflict with recovery"));

    await following.until((s) => s.source === "sql" && s.cause === "caught-up");
    expect((await following.child.stop()).stderr).not.toContain("no-connection");
  });

  it("gives follow's metrics a cause, and no lag of 0 while the receiver is stuck", async () => {
    const standby = await startStandby(primary);
    const following = new Following(standby, ["--metrics-port", "0"]);
    const url = /http\S+/.exec(await following.said("metrics"))[0];
    const metrics = async () => (await (await fetch(url)).text()).toLowerCase().split("\n");
    await following.until((s) => s.cause === "caught-up" && s.source === "sql");
    expect(await metrics()).toEqual(
      expect.arrayContaining([
        "walahead_replay_lag_bytes 0",
        "walahead_eta_seconds 0",
        'walahead_phase{phase="redo"} 1',
        'walahead_cause{cause="caught-up"} 1',
      ]),
    );

    freeze(await processOf(standby, "walreceiver"));
    await following.until((s) => s.cause === "not-streaming");
    expect(await metrics()).toEqual(
      expect.arrayContaining([
        "walahead_replay_lag_bytes nan",
        "walahead_eta_seconds nan",
        'walahead_cause{cause="caught-up"} 0',
        'walahead_cause{cause="not-streaming"} 1',
      ]),
    );
  });

  it("needs no hot standby", async () => {
    const standby = disposeAfterTest(await primary.standby({ settings: { hot_standby: false } }));
    await standby.start();
    await statusWhen(standby, (s) => s.cause === "caught-up");
    expect(await statusOf(standby)).toMatchObject({ source: "process", acceptsConnections: false });
    expect(standby.log()).not.toContain("FATAL");
  });
});
