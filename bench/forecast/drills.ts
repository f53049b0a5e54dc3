// The whole recoveries that forecasts are held against, each with what `analyze` is told of it.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Disk, DiskName } from "../../test/harness/disks/disks.js";
import { throughWalahead } from "../../test/harness/postgres/archives.js";
import { type Installation, run } from "../../test/harness/postgres/index.js";
import { walaheadRestore } from "../../test/harness/walahead-command.js";
import { type Backup, backupFor } from "../drills/backups.js";
import { gunzipCommand, measureRestore } from "../drills/restore.js";
import type { CaseName } from "../support/cases.js";
import { asCrash, asRestore } from "../support/contenders.js";
import { type Measurement, RecoveryBench, type RecoveryOptions } from "../support/real-recovery.js";
import { median } from "../support/report.js";
import { workload as loadWorkload, workloadArguments } from "../support/workloads.js";

/** What is done differently from a server on default settings. */
export interface Treatment extends Pick<RecoveryOptions, "settings" | "companion"> {
  throughWalahead?: boolean;
}

export interface Subject {
  /** The WAL, the cluster and the archive, as arguments of `analyze`. */
  arguments: string[];
  /** The WAL, for `status --wal`, if it is not in pg_wal. */
  archive?: string;
  recover(disk: Disk, treatment: Treatment): Promise<Measurement>;
}

export interface Drill {
  disk: DiskName;
  memoryBytes?: number;
  subject(installation: Installation): Promise<Subject>;
}

const FETCH_SAMPLES = 7;

/** Times the command by hand, as a DBA would. */
async function timeOneFetch(backup: Backup, command: string): Promise<number> {
  const segments = readdirSync(backup.walDir).filter((name) => !name.includes("."));
  const seconds = [];
  for (let i = 0; i < FETCH_SAMPLES; i++) {
    const segment = segments[Math.floor(((i + 0.5) * segments.length) / FETCH_SAMPLES)] as string;
    const target = join(backup.folder, "fetched");
    await run("rm", ["-f", target]);
    const began = performance.now();
    await run("sh", ["-c", command.replace("%f", segment).replace("%p", target)]);
    seconds.push((performance.now() - began) / 1000);
  }
  return median(seconds);
}

/** With no `waitSeconds`, the WAL lies in pg_wal. */
const restore = (waitSeconds?: number): Drill => ({
  disk: "plain",
  async subject(installation) {
    const backup = await backupFor(installation, "restore");
    const command = waitSeconds === undefined ? undefined : gunzipCommand(backup, waitSeconds);
    const fetchTime = command ? ["--fetch-time", `${await timeOneFetch(backup, command)}s`] : [];
    return {
      arguments: [backup.baseDir, backup.walDir, ...fetchTime],
      archive: command && backup.gzipDir,
      recover(disk, treatment) {
        const setting =
          command && treatment.throughWalahead
            ? throughWalahead(walaheadRestore(), command)
            : command;
        const restoreCommand = setting === undefined ? undefined : () => setting;
        const contender = { name: "restore", group: "gzip", isPeer: true, restoreCommand } as const;
        return measureRestore(backup, disk, contender, treatment);
      },
    };
  },
});

/** With `crashed`, it is crash recovery instead of a restore. */
const local = (
  name: CaseName,
  disk: DiskName,
  { memoryBytes, crashed }: { memoryBytes?: number; crashed?: boolean } = {},
): Drill => ({
  disk,
  memoryBytes,
  async subject(installation) {
    const workload = await loadWorkload(installation, name);
    const prepare = crashed ? asCrash : asRestore;
    return {
      arguments: workloadArguments(workload),
      recover: (where, treatment) =>
        RecoveryBench.with(installation, workload, where, (bench) =>
          bench.measure({ prefetch: workload.major >= 15, ...treatment, prepare }),
        ),
    };
  },
});

export const FORECAST_DRILLS = {
  "restore-local": restore(),
  "restore-0s": restore(0),
  "restore-200ms": restore(0.2),
  "restore-1s": restore(1),
  "tpcb-no-images": local("tpcb-no-images", "gp3"),
  tpcb: local("tpcb", "gp3"),
  outgrown: local("outgrown", "fast", { memoryBytes: 256 * 2 ** 20 }),
  "large-sparse": local("large-sparse", "fast"),
  "large-sparse-snapshot": local("large-sparse", "snapshot"),
  update: local("update", "gp3"),
  "random-keys": local("random-keys", "gp3"),
  "many-tables": local("many-tables", "fast"),
  crash: local("tpcb-no-images", "gp3", { crashed: true }),
  "crash-reads-capped": local("random-keys", "500", { crashed: true }),
  "cheap-first": local("cheap-first", "3000", { crashed: true }),
  "cheap-first-gp3": local("cheap-first", "gp3", { crashed: true }),
} satisfies Record<string, Drill>;

export type ForecastDrillName = keyof typeof FORECAST_DRILLS;
