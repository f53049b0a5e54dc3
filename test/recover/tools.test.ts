// `recover` on what real backup tools restore.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Barman } from "../harness/barman.js";
import { Repository } from "../harness/pgbackrest.js";
import { Cluster, giveToServer, waitFor } from "../harness/postgres/index.js";
import { configOf, hasWaitedForCheckpoint, recoverWell, rowsOf } from "../support/recovering.js";
import { describeServer, disposeAfterTest, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";

// Debian 12's tools know no later version.
describeServer(15, "recover", (installation) => {
  /** Three rows, with a restore point after the second. */
  async function work(primary: Cluster): Promise<void> {
    await primary.execute(
      "create table t as values (1), (2)",
      "select pg_create_restore_point('two')",
      "insert into t values (3)",
    );
    const last = await primary.value("select pg_walfile_name(pg_switch_wal())");
    await waitFor("the archiver", () =>
      primary.value("select last_archived_wal >= $1 from pg_stat_archiver", [last]),
    );
  }

  function emptyCluster(): Cluster {
    const dataDir = join(tempFolder(), "data");
    mkdirSync(dataDir, { mode: 0o700 });
    giveToServer(dataDir);
    return disposeAfterTest(Cluster.attach(installation, dataDir));
  }

  async function expectRecovered(cluster: Cluster, rows: number): Promise<void> {
    cluster.configure({ archive_mode: false });
    cluster.expectOutsideStart();
    const config = configOf(cluster);
    expect(await recoverWell(cluster)).toMatchObject({ outcome: "open", timeline: 2 });
    expect([await rowsOf(cluster), hasWaitedForCheckpoint(cluster)]).toEqual([rows, false]);
    expect(configOf(cluster)).toEqual(config);
  }

  itWith("pgbackrest")("opens pgBackRest's restores", async () => {
    const repository = new Repository(join(tempFolder(), "repository"));
    const primary = await startCluster(installation);
    await primary.stop();
    await repository.create(primary);
    primary.configure({ archive_mode: true, archive_command: repository.archiveCommand(primary) });
    await repository.run(await primary.start(), "--start-fast", "--type=full", "backup");
    await work(primary);
    const toTarget = ["--type=name", "--target=two", "--target-action=promote"];
    for (const [rows, flags] of [
      [3, []],
      [2, toTarget],
    ] as const) {
      const cluster = emptyCluster();
      await repository.run(cluster, ...flags, "restore");
      await expectRecovered(cluster, rows);
    }
  });

  itWith("barman", "rsync")("opens Barman's restore", async () => {
    const barman = new Barman(tempFolder());
    const primary = await startCluster(installation, { settings: barman.archiving });
    await barman.backUp(primary);
    await work(primary);
    await barman.run("archive-wal", "main");
    const cluster = emptyCluster();
    await barman.run(
      "recover",
      "--target-name",
      "two",
      "--target-action",
      "promote",
      "main",
      "latest",
      cluster.dataDir,
    );
    await expectRecovered(cluster, 2);
  });
});
