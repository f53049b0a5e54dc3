// A real Barman that streams from a primary until that crashes, restored from over SSH.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { Cluster, waitFor } from "../harness/postgres/index.js";
import { contentsOf, makeTemplate } from "../support/following.js";
import { disposeAfterTest } from "../support/servers.js";
import { Host, installation } from "./host.js";
import { adapted, recipes, restoreSetting } from "./manual.js";
import { expectFetchedAhead, recover, work } from "./restores.js";
import { serveSsh } from "./ssh.js";

const manual = recipes("docs/recipes.md", "Barman", "recover", "setting");
const host = new Host();
/** At the end of the last whole segment, and at the crash. */
let archived: string;
let streamed: string;

beforeAll(async () => {
  const primary = await (await makeTemplate(installation)).start();
  const conninfo = `host=${primary.folder} port=${primary.port} user=postgres dbname=postgres`;
  host.write(
    ".barman.conf",
    "[barman]",
    `barman_home = ${host.folder("barman")}`,
    `barman_user = ${await host.run("id -un")}`,
    `log_file = ${host.home}/barman.log`,
    "compression = gzip",
    "[main]",
    `conninfo = ${conninfo}`,
    "backup_method = postgres",
    "immediate_checkpoint = on",
    "streaming_archiver = on",
    "slot_name = barman",
    "create_slot = auto",
  );
  await primary.reload({ synchronous_standby_names: "barman_receive_wal" });
  const receiver = host.start("barman receive-wal main");
  await waitFor("Barman to stream", () =>
    primary.value("select count(*) = 1 from pg_stat_replication where sync_state = 'sync'"),
  );
  await primary.sql("update untouched set n = 1 where id = 1");
  await host.run("barman switch-wal --force --archive main; barman backup --wait main");
  archived = await work(primary);
  await primary.execute("select pg_switch_wal()", "update touched set n = -1 where id = 1");
  streamed = await contentsOf(primary);
  await primary.dispose();
  await receiver.outcome;
  await host.run("barman archive-wal main");
});
afterAll(() => host.dispose());

/** Runs `barman recover`, through an sshd that lasts for the test. */
async function recovered(...sshdSettings: string[]) {
  const sshd = await serveSsh(host, ...sshdSettings);
  onTestFinished(async () => void (await sshd.stop()));
  host.env.PGDATA = join(host.home, "restored");
  await host.run(`rm -rf "$PGDATA"; ${manual.recover}`);
  return { sshd, restored: disposeAfterTest(Cluster.attach(installation, host.env.PGDATA)) };
}

it("restores every transaction, those of the partial segment too", async () => {
  const { restored } = await recovered();
  await host.run(manual.setting);
  expect(await recover(host, restored)).toBe(streamed);
  await expectFetchedAhead(restored);
});

it("restores every transaction with the line of docs/restore.md, though sshd refuses logins", async () => {
  const { restored, sshd } = await recovered("MaxStartups 1");
  appendFileSync(join(restored.dataDir, "postgresql.auto.conf"), restoreSetting("Barman"));
  expect(await recover(host, restored)).toBe(streamed);
  expect(sshd.stderr).toContain("past MaxStartups");
});

it("opens without the last transaction if -P is left out, as the manual warns", async () => {
  const { restored } = await recovered();
  await host.run(adapted(manual.setting, { " -P ": " " }));
  expect(await recover(host, restored)).toBe(archived);
});
