// walahead-restore around the real backup tools, with the lines that docs/restore.md gives.

import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Repository } from "../harness/pgbackrest.js";
import { Cluster, serverAccount } from "../harness/postgres/index.js";
import { Restoring, suiteSource, withAndWithout } from "../support/restoring.js";
import { describeNewestServer, describeServer, disposeAfterTest } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";

describeServer(15, "pgBackRest", (installation) => {
  const source = suiteSource(installation);

  itWith("pgbackrest").each(["", "--archive-async --process-max=2"])(
    "restores completely with archive-get %s",
    async (flags) => {
      const repository = new Repository(join(tempFolder(), "repository"));
      const base = disposeAfterTest(Cluster.attach(installation, source.base));
      await repository.fill(base, source.archive);
      const restoring = await Restoring.start(source, {
        command: (cluster) => repository.restoreCommand(cluster, flags),
      });
      await restoring.expectRestored(source.contents);
      expect(restoring.cluster.log()).toMatch(/supplied \d\d segments/);
      expect(restoring.said().join().includes("a queue of its own")).toBe(flags !== "");
    },
  );

  itWith("pgbackrest")(
    "passes calls through where our settings do not suit its flags",
    async () => {
      const repository = new Repository(join(tempFolder(), "repository"), "archive-async=y");
      const base = disposeAfterTest(Cluster.attach(installation, source.base));
      await repository.fill(base, source.archive, "--no-archive-async");
      const { ours } = await withAndWithout(async (plain) => {
        const command = (cluster) =>
          repository.restoreCommand(cluster, `--spool-path=${cluster.folder}/spool`);
        const restoring = await Restoring.start(source, { command, plain });
        await restoring.expectRestored(source.contents);
        return restoring.said();
      });
      expect(ours.filter((line) => line.includes("nothing is fetched ahead"))).toHaveLength(1);
    },
  );
});

describeNewestServer("Barman", (installation) => {
  const source = suiteSource(installation, 2);

  /** A real Barman catalog, reached through an `ssh` that runs its command here. */
  function barmanFolder(): string {
    const folder = tempFolder();
    for (const name of source.segments) {
      const wals = join(folder, "home/main/wals", name.slice(0, 16));
      mkdirSync(wals, { recursive: true });
      copyFileSync(join(source.archive, name), join(wals, name));
    }
    const config = [
      "[barman]",
      `barman_home = ${folder}/home`,
      `barman_user = ${execFileSync("id", ["-un"], { ...serverAccount, encoding: "utf8" }).trim()}`,
      `log_file = ${folder}/barman.log`,
      "[main]",
      "conninfo = host=/nonexistent",
      "backup_method = postgres",
      "archiver = on",
    ];
    writeFileSync(join(folder, "barman.conf"), `${config.join("\n")}\n`);
    writeFileSync(join(folder, "ssh"), '#!/bin/sh\nshift 3\nexec sh -c "$*"\n', { mode: 0o755 });
    if (serverAccount) spawnSync("chown", ["-R", String(serverAccount.uid), folder]);
    return folder;
  }

  itWith("barman-wal-restore").each(["", "--parallel 3"])(
    "restores completely with barman-wal-restore %s",
    async (flags) => {
      const folder = barmanFolder();
      const command = () =>
        `PATH=${folder}:/usr/bin:/bin barman-wal-restore ${flags} --spool-dir ${folder}/spool -c ${folder}/barman.conf localhost main %f %p`;
      const settings = { recovery_target_name: "middle", recovery_target_action: "promote" };
      const restoring = await Restoring.start(source, { command, settings });
      await restoring.expectRestored(source.contentsInMiddle);
      expect(restoring.cluster.log()).toMatch(/supplied \d+ segments/);
      expect(restoring.said().join().includes("a queue of its own")).toBe(flags !== "");
    },
  );
});
