import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { analyze, stats, warm } from "../../lib/index.js";
import { Repository } from "../harness/pgbackrest.js";
import { waitUntilOpen } from "../harness/postgres/archives.js";
import { Cluster, giveToServer, run, waitFor } from "../harness/postgres/index.js";
import { parseLsn } from "../harness/postgres/recording.js";
import { contentsOf, makeTemplate, touchEveryPage } from "../support/following.js";
import { suiteSource } from "../support/restoring.js";
import { describeServer, disposeAfterTest } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";
import { attempt } from "../support/wal.js";

const totals = async (wal: string) => ({ ...(await stats(wal)), seconds: 0 });

describeServer(15, "backup tools", (installation) => {
  const source = suiteSource(installation, 1);
  const base = () => disposeAfterTest(Cluster.attach(installation, source.base));

  itWith("pgbackrest").each(["none", "gz", "bz2", "lz4", "zst"])(
    "pgBackRest's archive with %s gives the same stats",
    async (codec) => {
      const folder = join(tempFolder(), "repository");
      await new Repository(folder).fill(base(), source.archive, `--compress-type=${codec}`);
      expect(await totals(folder)).toEqual(await totals(source.archive));
    },
  );

  const filters = {
    gzip: [],
    pigz: ["pigz"],
    bzip2: ["bzip2"],
    pygzip: [],
    pybzip2: [],
    custom: ["xz"],
  };
  for (const [codec, programs] of Object.entries(filters)) {
    itWith("barman", ...programs)(
      `Barman's archive with ${codec} gives the same stats`,
      async () => {
        const folder = tempFolder();
        const config = [
          ...["[barman]", `barman_home = ${folder}`, `barman_user = ${userInfo().username}`],
          ...[
            `log_file = ${folder}/log`,
            "[main]",
            "conninfo = host=/nonexistent",
            "archiver = on",
          ],
          "backup_method = postgres",
          `compression = ${codec}`,
          ...["custom_compression_filter = xz -0 -c", "custom_decompression_filter = xz -dc"],
        ];
        writeFileSync(join(folder, "barman.conf"), `${config.join("\n")}\n`);
        const incoming = join(folder, "main/incoming");
        cpSync(source.archive, incoming, { recursive: true });
        await run("barman", ["-c", join(folder, "barman.conf"), "archive-wal", "main"]);
        expect(readdirSync(incoming)).toEqual([]);
        expect(await totals(join(folder, "main"))).toEqual(await totals(source.archive));
      },
    );
  }

  itWith("pgbackrest")(
    "an encrypted repository is called so, and read through its command",
    async () => {
      const folder = join(tempFolder(), "repository");
      const repository = new Repository(
        folder,
        "repo1-cipher-type=aes-256-cbc",
        "repo1-cipher-pass=hush",
      );
      const cluster = base();
      await repository.fill(cluster, source.archive);
      expect((await attempt(folder)).error?.message).toContain("is encrypted");
      const copy = disposeAfterTest(await Cluster.copyOf(installation, source.base));
      copy.configure({ restore_command: repository.restoreCommand(copy) });
      writeFileSync(join(copy.dataDir, "recovery.signal"), "");
      expect((await stats(copy.dataDir, { clusterRestoreCommand: true })).endLsn).toBe(
        (await stats(source.archive)).endLsn,
      );
    },
  );

  itWith("pgbackrest")(
    "a point-in-time restore is covered exactly, given only its data directory",
    async () => {
      const folder = join(tempFolder(), "repository");
      const repository = new Repository(folder);
      const primary = disposeAfterTest(await makeTemplate(installation));
      await repository.create(primary);
      const archiving = (cluster: Cluster) => ({
        archive_mode: true,
        archive_command: repository.archiveCommand(cluster),
      });
      primary.configure({ ...archiving(primary), shared_buffers: "48MB" });
      await repository.run(await primary.start(), "--start-fast", "--type=full", "backup");
      // pgBackRest picks the backup by whole seconds.
      await primary.sql("select pg_sleep(1)");
      const work = async (cluster: Cluster) => {
        await touchEveryPage(cluster);
        const mark = {
          contents: await contentsOf(cluster),
          time: await cluster.value("select now()::text"),
        };
        await touchEveryPage(cluster);
        const last = await cluster.value("select pg_walfile_name(pg_switch_wal())");
        await waitFor("the archiver", () =>
          cluster.value("select last_archived_wal >= $1 from pg_stat_archiver", [last]),
        );
        return mark;
      };
      const restore = async (time: string, ...flags: string[]) => {
        const dataDir = join(tempFolder(), "data");
        mkdirSync(dataDir, { mode: 0o700 });
        giveToServer(dataDir);
        const cluster = disposeAfterTest(Cluster.attach(installation, dataDir));
        await repository.run(cluster, "--type=time", `--target=${time}`, ...flags, "restore");
        return cluster;
      };
      const [early, late] = [await work(primary), await work(primary)];
      await primary.stop();

      // A trial restore leaves a later timeline in the repository, which branches before the target.
      const trial = await restore(early.time, "--target-action=promote");
      trial.configure(archiving(trial));
      await waitUntilOpen(await trial.start({ wait: false }));
      await work(trial);
      await trial.stop();

      const cluster = await restore(late.time, "--target-timeline=current", "--archive-mode=off");
      const pgdata = cluster.dataDir;
      const warmed = await warm({ pgdata, clusterRestoreCommand: true });
      const analyses = await Promise.all([
        analyze(pgdata, { clusterRestoreCommand: true, policy: "window" }),
        analyze([pgdata, folder], { policy: "window" }),
        analyze(folder, { pgdata, policy: "window" }),
      ]);
      expect(readdirSync(cluster.walDir).filter((name) => name !== "archive_status")).toEqual([]);

      await cluster.start();
      await waitFor("the pause", () => cluster.log().includes("pausing at the end of recovery"));
      expect(await contentsOf(cluster)).toBe(late.contents);
      const startLsn = parseLsn(/redo starts at (\S+)/.exec(cluster.log())[1]);
      const endLsn = parseLsn(await cluster.value("select pg_last_wal_replay_lsn()"));
      expect(warmed).toMatchObject({ startLsn, endLsn, complete: true });
      expect(warmed.assumptions.join()).toMatch(
        /backup_label.*timeline 1.*recovery_target_time.*restore_command/,
      );
      for (const analysis of analyses) {
        expect(analysis).toMatchObject({
          startLsn,
          endLsn,
          conditions: { sharedBuffers: 48 << 20 },
        });
        expect(analysis.policies).toEqual(analyses[0].policies);
      }
    },
  );
});
