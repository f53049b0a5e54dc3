// A real pgBackRest backup and archive, restored as the manual says.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Cluster, waitFor } from "../harness/postgres/index.js";
import { Following, makeTemplate, PAGES } from "../support/following.js";
import { disposeAfterTest } from "../support/servers.js";
import { Host, installation } from "./host.js";
import { adapted, recipes, restoreSetting } from "./manual.js";
import { configurePgBackRest } from "./pgbackrest-config.js";
import { expectFetchedAhead, recover, work } from "./restores.js";

const manual = recipes("docs/recipes.md", "pgBackRest", "restore", "config", "folder", "command");
const host = new Host();
const repository = host.folder("repository");
let dataDir: string;
let contents: string;

function configure({ dataDir, folder: socketFolder, port }: Cluster, more?: string): void {
  configurePgBackRest(host, { repository, dataDir, socketFolder, port }, more);
  host.env.PGDATA = dataDir;
}

/** Each test restores over what the one before has left, or into an empty folder. */
function target(more?: string): Cluster {
  const cluster = disposeAfterTest(Cluster.attach(installation, dataDir));
  configure(cluster, more);
  host.env.PGBACKREST_DELTA = "y";
  return cluster;
}

beforeAll(async () => {
  const primary = await makeTemplate(installation);
  configure(primary);
  const archive_command = "pgbackrest --stanza=main archive-push %p";
  primary.configure({ archive_mode: true, archive_command });
  await primary.start({ env: host.env });
  await host.run("pgbackrest --stanza=main stanza-create; pgbackrest --stanza=main backup");
  contents = await work(primary);
  // It switches segments, and waits until the last is in the repository.
  await host.run("pgbackrest --stanza=main check");
  await primary.dispose();
  dataDir = host.folder("restored");
});
afterAll(() => host.dispose());

it.each(["", "[global]\narchive-async=y\nprocess-max=2"])(
  "restores every transaction with --recovery-option, given %j",
  async (settings) => {
    const restored = target(settings);
    await host.run(manual.restore);
    expect(await recover(host, restored)).toBe(contents);
    await expectFetchedAhead(restored);
  },
);

it("restores every transaction with the option in pgbackrest.conf", async () => {
  const restored = target(manual.config);
  await host.run("pgbackrest --stanza=main restore");
  expect(await recover(host, restored)).toBe(contents);
  await expectFetchedAhead(restored);
});

it("restores every transaction with the line of docs/restore.md", async () => {
  const restored = target();
  await host.run("pgbackrest --stanza=main restore");
  appendFileSync(join(dataDir, "postgresql.auto.conf"), restoreSetting("pgBackRest"));
  expect(await recover(host, restored)).toBe(contents);
  await expectFetchedAhead(restored);
});

it("restores again over a restore that crashed with segments in its spool", async () => {
  const crashed = target();
  await host.run(manual.restore);
  await crashed.start({ wait: false, env: host.env });
  await waitFor("a segment", () => crashed.log().includes("redo starts"));
  await crashed.kill();

  const restored = target();
  await host.run(manual.restore);
  expect(await recover(host, restored)).toBe(contents);
});

it.each([
  ["a folder", adapted(manual.folder, { "/var/lib/pgbackrest": repository })],
  ["a command", manual.command],
])("follow, started before the restore, reads the repository as %s", async (_, recipe) => {
  await host.run(`rm -r ${dataDir}`);
  const restored = target("[global]\narchive-async=y");
  const following = new Following(restored, host.start(`${recipe.trim()} --status-interval 0`));
  await following.said("failure");
  await host.run("pgbackrest --stanza=main restore");
  await following.until((s) => s.blocks + s.cachedBlocks >= PAGES);
  expect(await recover(host, restored)).toBe(contents);
  await following.until((s) => s.state === "primary" && s.failures === 0);
  expect((await following.child.stop()).status).toBe(0);
});
