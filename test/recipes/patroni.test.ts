// Three Patroni members with `follow` on each, through a switchover and a reinit.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { pageCache } from "../../lib/index.js";
import { waitFor } from "../harness/postgres/index.js";
import { Following, PAGES, TABLES, TOUCH_EVERY_PAGE } from "../support/following.js";
import { freePort, Host } from "./host.js";
import { adapted, recipes } from "./manual.js";
import { Member, startEtcd } from "./patroni-cluster.js";

const manual = recipes("docs/recipes.md", "Patroni", "follow", "hba", "archive", "off", "reload");
const shared = new Host();
const members = ["db1", "db2", "db3"].map((name) => new Member(name));
const [db1, db2, db3] = members;
const followers = new Map<Member, Following>();
const followerOf = (member: Member) => followers.get(member) as Following;

async function startFollow(member: Member): Promise<Following> {
  const command = adapted(manual.follow, { 9931: await freePort() }).trim();
  return new Following(member, member.host.start(`${command} --status-interval 0`));
}

async function expectCaughtUp(replica: Member, leader: Member): Promise<void> {
  const lsn = await leader.value("select pg_current_wal_lsn()");
  await waitFor(`${replica.name} to catch up`, () =>
    replica.value(`select pg_last_wal_replay_lsn() >= '${lsn}'`),
  );
  const contents = "select md5(string_agg(t::text, '' order by id)) from touched t";
  expect(await replica.value(contents)).toBe(await leader.value(contents));
}

/** Holds up a replica with a cold table, changes that table, and expects its pages to be read. */
async function expectReadsAhead(replica: Member, leader: Member): Promise<void> {
  const following = followerOf(replica);
  await expectCaughtUp(replica, leader);
  await waitFor("it to stream", () =>
    replica.value("select status = 'streaming' from pg_stat_wal_receiver"),
  );
  const file = await leader.value("select pg_relation_filepath('touched')");
  // Patroni would undo pg_wal_replay_pause().
  const startup = await replica.value<number>(
    "select pid from pg_stat_activity where backend_type = 'startup'",
  );
  process.kill(startup, "SIGSTOP");
  try {
    const before = await following.until(
      (s) => s.source === "sql" && s.cause === "frozen" && s.idle,
    );
    await pageCache("evict", join(replica.dataDir, file));
    await leader.value(TOUCH_EVERY_PAGE);
    // The rest may be in shared buffers.
    await following.until((s) => s.blocks >= before.blocks + 0.9 * PAGES && Number(s.lagBytes) > 0);
  } finally {
    process.kill(startup, "SIGCONT");
  }
  await expectCaughtUp(replica, leader);
}

beforeAll(async () => {
  const etcd = await startEtcd(shared);
  const repository = shared.folder("repository");
  const others =
    "    - host all all 127.0.0.1/32 trust\n    - host replication all 127.0.0.1/32 trust";
  for (const member of members) {
    member.configure("hba", manual.hba + others);
    member.configure("archive", manual.archive);
    // As a service would be: before Patroni has made the data directory.
    followers.set(member, await startFollow(member));
  }
  await db1.start(etcd, repository);
  await db1.becomes("leader");
  await db1.host.run("pgbackrest --stanza=main stanza-create");
  for (const statement of TABLES) await db1.value(statement);
  for (const replica of [db2, db3]) await replica.start(etcd, repository);
  for (const replica of [db2, db3]) await replica.becomes("replica");
});

afterAll(async () => {
  await Promise.all(members.map(({ host }) => host.dispose()));
  await shared.dispose();
});

it("idles on the leader, and reads ahead on the replicas", async () => {
  await followerOf(db1).until((s) => s.state === "primary" && s.idle);
  for (const replica of [db2, db3]) await expectReadsAhead(replica, db1);
});

it("turns the prefetcher off on one member alone", async () => {
  db2.configure("off", manual.off);
  await db2.host.run(manual.reload);
  const setting = (member: Member) => member.value("show recovery_prefetch");
  await waitFor("the reload", async () => (await setting(db2)) === "off");
  expect(await setting(db3)).toBe("try");
});

it("goes on through a switchover", async () => {
  await db1.host.run("patronictl switchover --force --leader db1 --candidate db2 main");
  await db2.becomes("leader");
  await followerOf(db2).until((s) => s.state === "primary" && s.idle);
  for (const replica of [db1, db3]) {
    await replica.becomes("replica");
    await expectReadsAhead(replica, db2);
    await followerOf(replica).until((s) => s.timeline === 2);
  }
});

it("goes on through a reinit, and can be started in the middle of one", async () => {
  const old = followerOf(db3);
  await db2.host.run("patronictl reinit --force main db3");
  await old.until((s) => s.timeline === 0);
  expect(old.openFiles()).toEqual([]);
  await waitFor("the copy to begin", () => existsSync(join(db3.dataDir, "backup_label")));
  const started = await startFollow(db3);
  expect(await started.said("failure")).toContain("only part of a data directory");

  await db3.becomes("replica");
  await expectCaughtUp(db3, db2);
  await started.until((s) => s.source === "sql" && s.warnings.length === 0);
  expect((await started.child.stop()).status).toBe(0);
  await expectReadsAhead(db3, db2);
});

it("has a member that was down fetch what it missed through walahead-restore", async () => {
  await db3.stopPatroni();
  for (let round = 0; round < 6; round++) await db2.value(TOUCH_EVERY_PAGE);
  await db2.host.run("pgbackrest --stanza=main check");
  db3.startPatroni();
  await db3.becomes("replica");
  await expectCaughtUp(db3, db2);
  await db3.stopPatroni();
  await waitFor("its summary", () => /supplied \d\d segments/.test(db3.log()));
});

it("has never failed, or had to do without SQL", async () => {
  for (const following of followers.values()) {
    const { status, stderr } = await following.child.stop();
    expect(status).toBe(0);
    expect(stderr).not.toContain("no-connection");
    expect(following.lines().find(({ event }) => event === "exit")).toMatchObject({ failures: 0 });
  }
});
