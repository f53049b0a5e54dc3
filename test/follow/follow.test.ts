// `follow` beside a live streaming standby.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { parseLsn } from "../../lib/core/lsn.js";
import { analyze, type FollowStatus, follow } from "../../lib/index.js";
import { createCgroup } from "../harness/disks/cgroup.js";
import { rigObstacle } from "../harness/disks/disks.js";
import {
  type Cluster,
  run,
  type Settings,
  serverAccount,
  waitFor,
} from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import {
  cachedBytes,
  canHideProcesses,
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
import { describeEachServer, describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { statusOf } from "../support/status.js";
import { diskFolder } from "../support/temp.js";

/** A running standby that has stopped at a commit, with a cold table changed beyond it. */
async function laggingStandby(primary: Cluster, settings: Settings = {}) {
  const file = await fileOf(primary, "touched");
  const standby = disposeAfterTest(
    await primary.standby({ settings: { ...HELD_BACK, ...settings } }),
  );
  await evictFile(standby, file);
  await commitSomething(primary);
  // Out of reach of the server's own prefetcher.
  await primary.sql("select pg_logical_emit_message(true, 'pad', repeat('x', 600000))");
  await touchEveryPage(primary);
  await standby.start();
  return { standby, file };
}

async function expectCatchesUp(standby: Cluster, primary: Cluster): Promise<void> {
  await standby.reload({ recovery_min_apply_delay: 0 });
  await standby.waitForReplay(await primary.currentLsn());
  expect(await contentsOf(standby)).toBe(await contentsOf(primary));
  expect(standby.log()).not.toMatch(/PANIC|invalid page|terminated by signal/);
}

describeEachServer("follow", (installation) => {
  it("warms what a lagging standby will need, and nothing else", async () => {
    const primary = await disposeAfterTest(await makeTemplate(installation)).start();
    const { standby, file } = await laggingStandby(primary);
    const other = await fileOf(primary, "untouched");
    await evictFile(standby, other);

    const following = new Following(standby);
    const status = await following.until((s) => s.source === "sql" && s.blocks >= PAGES && s.idle);
    expect(await cachedBytes(standby, file)).toBe(TABLE_BYTES);
    expect(await cachedBytes(standby, other)).toBe(0);
    expect(status.reads).toBeLessThan(PAGES / 4);
    // The replay position, and not the receive position.
    expect(status.replayLsn).toBe(await standby.value("select pg_last_wal_replay_lsn()"));
    expect(status.lagBytes).toBeGreaterThan(0);

    await expectCatchesUp(standby, primary);
    expect(await following.child.stop("SIGTERM")).toMatchObject({ status: 0, stderr: "" });
  });
});

describeNewestServer("follow", (installation) => {
  let primary: Cluster;
  beforeAll(async () => {
    primary = await (await makeTemplate(installation)).start();
  });
  afterAll(() => primary.dispose());

  it("outlives a lost connection, a restart and a promotion, and lets go of files", async () => {
    const { standby, file } = await laggingStandby(primary, { cluster_name: "18/main" });
    const following = new Following(standby);
    await following.until((s) => s.source === "sql" && s.blocks >= PAGES);

    const ours = "from pg_stat_activity where application_name = 'walahead'";
    const backend = await standby.value<number>(`select pid ${ours}`);
    const saidBefore = following.child.stdout.length;
    await standby.sql("select pg_terminate_backend($1)", [backend]);
    await waitFor("a new connection", () =>
      standby.value<boolean>(`select count(*) = 1 ${ours} and pid <> $1`, [backend]),
    );
    const saidSince = () => following.child.stdout.slice(saidBefore);
    await waitFor("SQL to be used again", () => saidSince().includes("comes from SQL"));
    expect(saidSince()).toMatch(/comes from the startup process.*comes from SQL/s);

    // A smart shutdown, which waits for every client to leave.
    await standby.sql("select pg_terminate_backend(pg_backend_pid())").catch(() => {});
    await standby.tool("pg_ctl", ["stop", "--mode=smart", "-D", standby.dataDir]);
    const before = await following.until((s) => s.state === "stopped");
    await waitFor("files to be closed", () => following.openFiles().length === 0);

    await evictFile(standby, file);
    await standby.start();
    await following.until((s) => s.source === "sql" && s.blocks >= before.blocks + PAGES);
    await expectCatchesUp(standby, primary);

    await standby.promote();
    await following.until((s) => s.state === "primary" && s.idle);
    await waitFor("it to leave", () => standby.value<boolean>(`select count(*) = 0 ${ours}`));
    await waitFor("files to be closed", () => following.openFiles().length === 0);
    expect(await contentsOf(standby)).toBe(await contentsOf(primary));
    expect(standby.log()).not.toMatch(/the database system is (starting up|not yet accepting)/);
  });

  it("holds no file of a dropped table, and can be killed in mid-run", async () => {
    await primary.sql("create table doomed with (fillfactor = 10) as table touched");
    const doomed = await fileOf(primary, "doomed");
    const { standby } = await laggingStandby(primary);
    await evictFile(standby, doomed);
    await primary.execute("update doomed set n = n + 1", "drop table doomed");
    await touchEveryPage(primary);

    const slowly = ["--max-iops", "20"];
    const killed = new Following(standby, slowly);
    await killed.until((s) => s.blocks > 0 && s.pendingBlocks > 0);
    await killed.child.stop("SIGKILL");

    const following = new Following(standby, slowly);
    await following.until((s) => s.blocks > 0 && s.pendingBlocks > 0);
    await expectCatchesUp(standby, primary);
    expect(existsSync(join(standby.dataDir, doomed))).toBe(false);
    // Replay has overtaken it, so it drops its backlog.
    await following.until((s) => s.idle && s.pendingBlocks === 0 && s.lagBytes === 0);
    expect(following.openFiles().filter((path) => !path.includes("pg_wal"))).toEqual([]);
  });

  it("refuses the primary and a sibling, and shows no password", async () => {
    const { standby } = await laggingStandby(primary);
    const sibling = await disposeAfterTest(await primary.standby()).start();
    for (const [other, why] of [
      [primary, "it is a primary"],
      [sibling, "not children of postmaster"],
    ] as const) {
      const dsn = other.dsn.replace("postgres@", "watcher:hush@");
      const following = new Following(standby, ["--dsn", dsn]);
      expect(await following.said("no-connection")).toContain(why);
      await following.until((s) => s.source === "process" && s.aheadBytes > 0);
      const { stdout, stderr } = await following.child.stop();
      expect(stdout + stderr).not.toMatch(/hush|comes from SQL/);
    }
  });

  it("goes on, and stops when told, while its query hangs", async () => {
    const { standby } = await laggingStandby(primary);
    const following = new Following(standby);
    await following.until((s) => s.source === "sql");
    const backend = await standby.value<number>(
      "select pid from pg_stat_activity where application_name = 'walahead'",
    );
    process.kill(backend, "SIGSTOP");
    try {
      await expectCatchesUp(standby, primary);
      await following.until((s) => s.source === "sql" && s.lagBytes === 0);
      expect((await following.child.stop()).status).toBe(0);
    } finally {
      process.kill(backend, "SIGCONT");
    }
  });

  it("reads the position from open files, and leaves a closed server's log alone", async () => {
    const settings = { hot_standby: false, update_process_title: false };
    const { standby, file } = await laggingStandby(primary, settings);
    const following = new Following(standby);
    await following.until((s) => s.source === "process" && s.blocks >= PAGES && s.idle);
    expect(await cachedBytes(standby, file)).toBe(TABLE_BYTES);
    expect(standby.log()).not.toContain("FATAL");
  });

  it.runIf(serverAccount)("works for a user who may only read through the group", async () => {
    const { standby, file } = await laggingStandby(primary);
    // Held back in the WAL that it has, it will not stream after a restart.
    await standby.waitForReceipt(await primary.value("select pg_current_wal_flush_lsn()"));
    await standby.stop();
    await run("chmod", ["-R", "g+rX", standby.dataDir]);
    await evictFile(standby, file);
    await standby.start();
    const account = { uid: 65_533, gid: serverAccount?.gid ?? 0 };
    const following = new Following(standby, [], { account });
    await following.said("unknown-residency");
    await following.until((s) => s.source === "sql" && s.blocks >= PAGES && s.idle);
    expect(await cachedBytes(standby, file)).toBe(TABLE_BYTES);
  });

  it("follows a standby onto its promoted sibling's timeline", async () => {
    const file = await fileOf(primary, "touched");
    const leader = disposeAfterTest(await primary.standby());
    const settings = { ...HELD_BACK, primary_conninfo: leader.dsn };
    const standby = disposeAfterTest(await leader.copy({ settings }));
    await leader.start();
    await evictFile(standby, file);
    await standby.start();
    const following = new Following(standby);
    await following.until((s) => s.source === "sql" && s.timeline === 1 && s.idle);

    await leader.promote();
    await commitSomething(leader);
    await touchEveryPage(leader);
    await following.until((s) => s.blocks + s.cachedBlocks >= PAGES && s.idle);
    expect(await cachedBytes(standby, file)).toBe(TABLE_BYTES);
    await expectCatchesUp(standby, leader);
    await following.until((s) => s.timeline === 2);
  });

  it("keeps to --max-cache, warns that it is too small, and serves metrics", async () => {
    const { standby, file } = await laggingStandby(primary);
    const following = new Following(standby, ["--max-cache", "2MB", "--metrics-port", "0"]);
    expect(await following.said("small-horizon")).toContain("--max-cache");
    const status = await following.until((s) => s.source === "sql" && s.blocks > 0 && s.idle);
    expect(await cachedBytes(standby, file)).toBeLessThan(TABLE_BYTES / 4);

    const url = new URL(/http\S+/.exec(await following.said("metrics"))?.[0] ?? "");
    expect(url.hostname).toBe("127.0.0.1");
    const metrics = (await (await fetch(url)).text()).split("\n");
    expect(metrics).toContain(`walahead_warmed_blocks_total ${status.blocks}`);
    expect(metrics).toContain(`walahead_replay_lsn_bytes ${parseLsn(status.replayLsn)}`);
    expect(metrics).toContain('walahead_server_state{state="recovering"} 1');
    expect(metrics).toContain('walahead_warning{kind="small-horizon"} 1');

    const second = await runCli([
      "follow",
      "--pgdata",
      standby.dataDir,
      "--metrics-port",
      url.port,
    ]);
    expect(second.status).toBe(1);
    expect(second.stderr).toContain("--metrics-port");
  });

  it.skipIf(rigObstacle())(
    "takes nothing from a full cache while replay stands still",
    // A kernel that reclaims idle pages by itself may leave the cache with room again.
    { retry: 2 },
    async () => {
      const { standby, file } = await laggingStandby(primary);
      const cgroup = createCgroup({ memoryBytes: 256 << 20 });
      onTestFinished(cgroup.remove);
      // What queries have read, and more, so that the cache is full.
      const queried = join(diskFolder(), "queried");
      const fill = ["if=/dev/zero", `of=${queried}`, "bs=1M", "count=300", "conv=fsync"];
      await run("dd", fill, { cgroup: cgroup.folders });

      const following = new Following(standby, [], { cgroup: cgroup.folders });
      await following.until((s) => s.source === "sql" && s.cause === "apply-delay" && s.idle);
      expect(await cachedBytes(standby, file)).toBe(0);
      rmSync(queried);
      await following.until((s) => s.blocks >= PAGES / 2);
      await following.child.stop();
    },
  );

  it("is not advised by analyze where it runs already", async () => {
    const { standby } = await laggingStandby(primary);
    const advice = async () =>
      (await analyze(standby.dataDir, { latency: "20ms", iops: 100 })).advice;
    await standby.waitForReceipt(await primary.currentLsn());
    expect((await advice()).steps[0].action).toBe("follow");
    await new Following(standby).until((s) => s.idle);
    expect((await advice()).steps.map(({ action }) => action)).not.toContain("follow");
  });

  it("notices that warmed pages were evicted, and reads them again", async () => {
    const { standby, file } = await laggingStandby(primary);
    const following = new Following(standby);
    const before = await following.until((s) => s.source === "sql" && s.blocks >= PAGES && s.idle);
    await evictFile(standby, file);
    await following.said("evictions");
    const after = await following.until((s) => s.reads > before.reads && s.idle);
    expect(after.horizonBytes).toBeLessThan(before.horizonBytes);
    expect(await cachedBytes(standby, file)).toBeGreaterThan(0);
  });

  it.runIf(canHideProcesses)(
    "works from a container that cannot see the server's processes",
    async () => {
      const { standby, file } = await laggingStandby(primary);
      const following = new Following(standby, [], { hideProcesses: true });
      await following.until((s) => s.source === "sql" && s.blocks >= PAGES && s.idle);
      expect(await cachedBytes(standby, file)).toBe(TABLE_BYTES);

      // The pid file gives the time only to the second.
      const started = Math.floor(Date.now() / 1000);
      const sibling = disposeAfterTest(await primary.standby());
      await waitFor("the next second", () => Date.now() / 1000 > started + 1);
      await sibling.start();
      const misled = new Following(sibling, ["--dsn", standby.dsn], { hideProcesses: true });
      expect(await misled.said("no-connection")).toContain("started at another time");

      await expectCatchesUp(standby, primary);
      await standby.promote();
      await following.until((s) => s.state === "primary");
    },
  );

  it.runIf(installation.major >= 16)("warns of direct I/O, and reads no more", async () => {
    const { standby } = await laggingStandby(primary, { debug_io_direct: "data" });
    const following = new Following(standby);
    expect(await following.said("direct-io")).toContain("debug_io_direct");
    await following.until((s) => s.source === "sql" && s.idle && s.aheadBytes === 0);
  });

  it("as a library, resolves when aborted and rejects with what a callback throws", async () => {
    const pgdata = primary.dataDir;
    const controller = new AbortController();
    const onStatus = (_: FollowStatus) => controller.abort();
    const last = await follow({ pgdata, signal: controller.signal, onStatus });
    expect(last).toMatchObject({ state: "primary", blocks: 0, idle: true });

    const onEvent = () => {
      throw new Error("from the caller");
    };
    await expect(follow({ pgdata, onEvent })).rejects.toThrow("from the caller");
  });

  it("status tells a delay, a pause, a conflict and a lack of WAL apart", async () => {
    const { standby } = await laggingStandby(primary, { max_standby_streaming_delay: -1 });
    const expectCause = async (cause: string) => {
      // One role sees the wait event. The other has to work it out.
      const checks = ["postgres", "watcher"].map(async (role) => {
        const dsn = standby.dsn.replace("postgres@", `${role}@`);
        return statusOf(standby, { dsn });
      });
      for (const result of await Promise.all(checks)) {
        expect(result).toMatchObject({ cause });
      }
    };
    const waitsFor = (event: string) =>
      waitFor(event, () =>
        standby.value<boolean>(
          "select wait_event ~* $1 from pg_stat_activity where backend_type = 'startup'",
          [event],
        ),
      );

    await waitsFor("ApplyDelay");
    await expectCause("apply-delay");
    await expectCatchesUp(standby, primary);
    await expectCause("caught-up");

    await standby.sql("select pg_wal_replay_pause()");
    await expectCause("pause");
    await standby.sql("select pg_wal_replay_resume()");

    const reader = await standby.connect();
    await reader.query("begin; select count(*) from untouched");
    await primary.sql("begin; lock table untouched; commit");
    await commitSomething(primary);
    await waitsFor("relation");
    await waitFor("the title to say so", async () => {
      const pid = await standby.value(
        "select pid from pg_stat_activity where wait_event = 'relation'",
      );
      return /waiting\0/.test(await run("cat", [`/proc/${pid}/cmdline`]));
    });
    await expectCause("conflict");
    await reader.end();
  });

  it("reads ahead alone: the older of two waits, and takes over again", async () => {
    const { standby, file } = await laggingStandby(primary);
    const older = new Following(standby);
    await older.until((s) => s.blocks >= PAGES && s.idle);
    const newer = new Following(standby);
    await older.said("other-reader");
    await newer.until((s) => s.cachedBlocks >= PAGES && s.idle);
    await newer.child.stop("SIGKILL");
    await evictFile(standby, file);
    await older.until(
      (s) => s.blocks + s.cachedBlocks >= 2 * PAGES && !s.warnings.includes("other-reader"),
    );
  });

  it("works without libpq, and names the package", async () => {
    const { standby } = await laggingStandby(primary);
    const env = { WALAHEAD_LIBPQ: "/nonexistent/libpq.so.5" };
    const following = new Following(standby, [], { env });
    expect(await following.said("no-connection")).toContain("Install libpq5");
    await following.until((s) => s.source === "process" && s.aheadBytes > 0);
    const asked = await runCli(["analyze", "--dsn", standby.dsn], { env });
    expect(asked).toMatchObject({ status: 1, stderr: expect.stringContaining("Install libpq5") });
  });

  it("--verbose says where the position comes from, and why it waits", async () => {
    const { standby } = await laggingStandby(primary);
    const following = new Following(standby, ["--verbose"]);
    const said = () =>
      following
        .lines()
        .flatMap((line) => (line.event === "verbose" ? line.message : []))
        .join("\n");
    await waitFor("it to go idle with SQL", () =>
      /pg_last_wal_replay_lsn.*no more WAL can be seen|no more WAL can be seen.*pg_last_wal_replay_lsn/s.test(
        said(),
      ),
    );
    expect(said()).toContain(`opened ${standby.walDir}/`);
    expect(said()).toMatch(/the position is the segment that the startup process \(\d+\) reads/);
    expect(said()).toContain("a quarter of free memory");
  });

  it.runIf(installation.major >= 15)(
    "warns when the server's prefetcher wastes reads",
    async () => {
      const file = await fileOf(primary, "touched");
      const standby = disposeAfterTest(await primary.standby({ settings: HELD_BACK }));
      await evictFile(standby, file);
      await standby.start();
      const following = new Following(standby);
      await following.until((s) => s.source === "sql");

      // Each page gets an image, and then a second change that the server prefetches for.
      await primary.reload({ full_page_writes: true });
      await primary.execute("checkpoint", "vacuum (truncate false) untouched", "checkpoint");
      await commitSomething(primary);
      await primary.sql(`do $$ begin for page in 0..${PAGES - 1} loop for twice in 1..2 loop
      update touched set n = n + 1
       where ctid >= format('(%s,0)', page)::tid and ctid < format('(%s,0)', page + 1)::tid;
      end loop; end loop; end $$`);
      await primary.reload({ full_page_writes: false });

      // While replay is held back: what it has passed is not counted.
      const advice = await following.said("prefetch-waste");
      expect(advice).toMatch(/SET recovery_prefetch = off.*RESET recovery_prefetch/);
      await expectCatchesUp(standby, primary);
      await following.until((s) => s.lagBytes === 0 && s.warnings.includes("prefetch-waste"));
      await standby.reload({ recovery_prefetch: "off" });
      await following.until((s) => !s.warnings.includes("prefetch-waste"));
      expect((await following.child.stop()).stdout).toContain("turn it back on");
    },
  );
});
