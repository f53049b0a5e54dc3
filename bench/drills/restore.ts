// Whole restores on default settings, timed from the server's start until it takes writes.

import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { benchDir } from "../../test/harness/disks/bench-dir.js";
import { evict, preload } from "../../test/harness/disks/device.js";
import type { Disk } from "../../test/harness/disks/disks.js";
import { signalRecovery, throughWalahead } from "../../test/harness/postgres/archives.js";
import {
  Cluster,
  copyForServer,
  giveToServer,
  run,
  type Settings,
  temporaryFolder,
} from "../../test/harness/postgres/index.js";
import { spawnWalahead, walaheadRestore } from "../../test/harness/walahead-command.js";
import { TUNED } from "../support/contenders.js";
import { mirror } from "../support/mirror.js";
import { type Measurement, type RecoveryOptions, timeRecovery } from "../support/real-recovery.js";
import { byHand, byRecover, type Starter } from "../support/starters.js";
import { type Backup, CONTENTS, repositoryFor } from "./backups.js";
import { type CloudClient, cloudCommand, storeOf } from "./object-store.js";

export const DRILL_CONTENDERS = [
  "local",
  "plain",
  "walahead",
  "no-warm",
  "follow",
  "recover",
  "by-hand",
  "pgbackrest",
  "aws",
  "barman-cloud",
] as const;
export type DrillContenderKind = (typeof DRILL_CONTENDERS)[number];

export interface DrillContender {
  name: string;
  /** Those of one group are compared with the fastest of its peers. */
  group: "gzip" | "pgbackrest" | CloudClient;
  isPeer: boolean;
  /** Undefined if the WAL is in pg_wal already. */
  restoreCommand?(cluster: Cluster): string;
  /** `walahead follow` runs beside the server. */
  isFollowed?: boolean;
  starter?: Starter;
  settings?: Settings;
}

/** pgBackRest's `process-max`; its queue is as large as the spool may be. */
const PROCESS_COUNTS = [1, 2, 4, 8];

export const gunzipCommand = (backup: Backup, waitSeconds: number): string =>
  `${waitSeconds > 0 ? `sleep ${waitSeconds}; ` : ""}gzip -dc ${backup.gzipDir}/%f.gz > %p`;

export async function drillContenders(
  kind: DrillContenderKind,
  backup: Backup,
  fetchSeconds: number,
): Promise<DrillContender[]> {
  const ours = (command: string, flags?: string) =>
    throughWalahead(walaheadRestore(), command, flags);
  const gunzip = gunzipCommand(backup, fetchSeconds);
  const one = (command: string): DrillContender[] => [
    {
      name: kind,
      group: "gzip",
      isPeer: kind === "plain",
      isFollowed: kind === "follow",
      restoreCommand: () => command,
    },
  ];
  switch (kind) {
    case "local":
      return [{ name: kind, group: "gzip", isPeer: false }];
    case "plain":
      return one(gunzip);
    case "recover":
      return one(gunzip).map((each) => ({ ...each, starter: byRecover() }));
    case "by-hand":
      return Object.entries({
        "hand-off": { recovery_prefetch: false },
        "hand-tuned": TUNED,
      }).flatMap(([name, settings]) =>
        one(gunzip).map((each) => ({ ...each, name, settings, isPeer: true, starter: byHand })),
      );
    case "walahead":
      return one(ours(gunzip));
    case "no-warm":
    case "follow":
      return one(ours(gunzip, "--no-warm"));
    case "aws":
    case "barman-cloud": {
      if (fetchSeconds > 0) return [];
      const command = cloudCommand(await storeOf(backup), kind);
      return [
        { name: kind, group: kind, isPeer: true, restoreCommand: () => command },
        {
          name: `walahead + ${kind}`,
          group: kind,
          isPeer: false,
          restoreCommand: () => ours(command),
        },
      ];
    }
    case "pgbackrest": {
      // Its own processes read the repository, so no delay can be put before each fetch.
      if (fetchSeconds > 0) return [];
      const repository = await repositoryFor(backup);
      const peer = (name: string, flags: string): DrillContender => ({
        name,
        group: kind,
        isPeer: true,
        restoreCommand: (cluster) => repository.restoreCommand(cluster, flags),
      });
      return [
        peer("pgbackrest", ""),
        ...PROCESS_COUNTS.map((count) =>
          peer(
            `pgbackrest async, ${count}`,
            `--archive-async --archive-get-queue-max=1GiB --process-max=${count}`,
          ),
        ),
        {
          name: "walahead + pgbackrest",
          group: kind,
          isPeer: false,
          restoreCommand: (cluster) => ours(repository.restoreCommand(cluster)),
        },
      ];
    }
  }
}

/** The data directory is on `disk` and cold. The archive is cached, and pg_wal is on the plain disk. */
async function prepare(
  cluster: Cluster,
  backup: Backup,
  walDir: string,
  contender: DrillContender,
  settings: Settings,
): Promise<void> {
  rmSync(cluster.walDir, { force: true });
  mirror(backup.baseDir, cluster.dataDir);
  rmSync(cluster.walDir, { recursive: true });
  if (contender.restoreCommand) mkdirSync(walDir);
  else await copyForServer(backup.walDir, walDir);
  giveToServer(walDir);
  symlinkSync(walDir, cluster.walDir);
  cluster.configure({
    fsync: true,
    log_line_prefix: "%n ",
    restore_command: contender.restoreCommand?.(cluster) ?? "false",
    ...contender.settings,
    ...settings,
  });
  cluster.expectOutsideStart();
  signalRecovery(cluster, "recovery");
  await run("sync", ["--file-system", walDir]);
  await evict(cluster.dataDir);
  await preload(backup.gzipDir, walDir);
}

export async function measureRestore(
  backup: Backup,
  disk: Disk,
  contender: DrillContender,
  {
    settings = {},
    companion,
    thenRuns = 0,
  }: Pick<RecoveryOptions, "settings" | "companion" | "thenRuns"> = {},
): Promise<Measurement> {
  const wal = temporaryFolder("wal", benchDir());
  const cluster = Cluster.attach(backup.installation, join(disk.path, "data"));
  try {
    const walDir = join(wal.path, "pg_wal");
    await disk.atFullSpeed(() => prepare(cluster, backup, walDir, contender, settings));
    const follow = () =>
      spawnWalahead(["follow", "--pgdata", cluster.dataDir], { cgroup: disk.cgroup });
    const run = await timeRecovery(cluster, disk, {
      companion: contender.isFollowed ? follow : companion,
      starter: contender.starter,
      thenRuns,
    });
    const contents = await disk.atFullSpeed(() => cluster.value(CONTENTS));
    const hasTarget = settings.recovery_target_action !== undefined;
    // Later transactions change the sum, and add to the count.
    const isWhole =
      thenRuns > 0
        ? Number.parseInt(contents, 10) === Number.parseInt(backup.contents, 10) + thenRuns
        : contents === backup.contents;
    if (!hasTarget && !isWhole)
      throw new Error(`${contender.name} restored "${contents}", not "${backup.contents}"`);
    return { ...run, counters: null };
  } finally {
    await cluster.dispose();
    wal.remove();
  }
}
