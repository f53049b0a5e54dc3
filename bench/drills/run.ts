// `bench:recovery --drills`: each drill on each disk, at each fetch time.

import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { DISKS, type Disk, type DiskName, withDisk } from "../../test/harness/disks/disks.js";
import { Child, type Installation, run, type Settings } from "../../test/harness/postgres/index.js";
import { segmentNames } from "../../test/harness/postgres/recording.js";
import { AFTER_OPENING_COLUMNS, afterOpening, medianOf } from "../support/real-recovery.js";
import {
  type Column,
  formatCount,
  formatMegabytes,
  formatPercent,
  formatRatio,
  formatSeconds,
  interleave,
  printResults,
  progress,
  type Summary,
  summarize,
} from "../support/report.js";
import { type Backup, backupFor, type DrillName } from "./backups.js";
import { closeStores } from "./object-store.js";
import { type DrillContenderKind, drillContenders, measureRestore } from "./restore.js";

export interface DrillOptions {
  drills: DrillName[];
  disks: DiskName[];
  /** In seconds. */
  fetchTimes: number[];
  restoreWith: DrillContenderKind[];
  /** Stop at a recovery target this many segments on. */
  targetAfter?: number;
  /** Keep every core busy with other work. */
  busy?: boolean;
  sharedBuffers?: string;
  /** Transactions to run once the server is open. */
  thenRun?: number;
  memoryLimit?: number;
  repeat: number;
  json?: boolean;
}

interface Result extends ReturnType<typeof afterOpening> {
  contender: string;
  secondsUntilOpen: Summary;
  reads: number | null;
  readBytes: number | null;
  /** How many times as fast as the best peer with the same archive. */
  speedup: number | null;
}

interface Row extends Result {
  version: string;
  drill: DrillName;
  segments: number;
  disk: DiskName;
  fetchSeconds: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "server", cell: (row) => row.version, align: "left" },
  { title: "drill", cell: (row) => `${row.drill} (${row.segments} segments)`, align: "left" },
  { title: "disk", cell: (row) => row.disk, align: "left" },
  { title: "a fetch waits", cell: (row) => `${row.fetchSeconds} s` },
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "until open, s", cell: (row) => formatSeconds(row.secondsUntilOpen.median) },
  { title: "spread", cell: (row) => formatPercent(row.secondsUntilOpen.spread) },
  { title: "vs best peer", cell: (row) => formatRatio(row.speedup) },
  { title: "reads", cell: (row) => formatCount(row.reads) },
  { title: "MB read", cell: (row) => formatMegabytes(row.readBytes) },
];

function keepCoresBusy(): Child {
  const spin = `new (require("node:worker_threads").Worker)("for (;;);", { eval: true });`;
  return new Child(process.execPath, ["--eval", spin.repeat(availableParallelism())]);
}

/** A time, as is usual: unlike an LSN, it does not tell which segment is the last. */
async function targetAfter(backup: Backup, segments: number): Promise<Settings> {
  const first = /file (\w+)/.exec(readFileSync(join(backup.baseDir, "backup_label"), "utf8"))?.[1];
  const name = segmentNames(backup.walDir).filter((each) => each >= (first ?? ""))[segments - 1];
  if (name === undefined) throw new Error(`the drill has fewer than ${segments} segments`);
  const waldump = join(backup.installation.binDir, "pg_waldump");
  const commits = await run(waldump, ["-r", "Transaction", "-n", "1", join(backup.walDir, name)], {
    env: { TZ: "UTC" },
  });
  const time = /COMMIT (\S+ \S+ UTC)/.exec(commits)?.[1] ?? "";
  return { recovery_target_time: time, recovery_target_action: "promote" };
}

async function compare(
  backup: Backup,
  disk: Disk,
  fetchSeconds: number,
  options: DrillOptions,
): Promise<Result[]> {
  const contenders = [];
  for (const kind of options.restoreWith)
    contenders.push(...(await drillContenders(kind, backup, fetchSeconds)));
  const settings = options.targetAfter ? await targetAfter(backup, options.targetAfter) : {};
  if (options.sharedBuffers) settings.shared_buffers = options.sharedBuffers;
  const companion = options.busy ? keepCoresBusy : undefined;
  const samples = await interleave(contenders, options.repeat, async (contender) => {
    const run = await measureRestore(backup, disk, contender, {
      settings,
      companion,
      thenRuns: options.thenRun,
    });
    progress(
      `  ${contender.name}: ${formatSeconds(run.secondsUntilOpen ?? null)} s, ${formatCount(run.reads)} reads`,
    );
    return run;
  });
  const timed = contenders.map((contender, i) => {
    const runs = samples[i] ?? [];
    return { ...contender, runs, times: summarize(runs.map((run) => run.secondsUntilOpen ?? 0)) };
  });
  return timed.map(({ name, group, runs, times }) => {
    const peers = timed.filter((other) => other.isPeer && other.group === group);
    const best = Math.min(...peers.map((peer) => peer.times.median));
    return {
      contender: name,
      secondsUntilOpen: times,
      ...afterOpening(runs),
      reads: medianOf(runs, "reads"),
      readBytes: medianOf(runs, "readBytes"),
      speedup: peers.length > 0 ? best / times.median : null,
    };
  });
}

export async function runDrills(
  installations: Installation[],
  options: DrillOptions,
): Promise<void> {
  const rows: Row[] = [];
  for (const installation of installations) {
    for (const drill of options.drills) {
      const backup = await backupFor(installation, drill);
      for (const diskName of options.disks) {
        const runFetchTimes = async (disk: Disk) => {
          for (const fetchSeconds of options.fetchTimes) {
            progress(`${drill}, disk ${diskName}, ${fetchSeconds} s a fetch`);
            const where = {
              version: installation.version,
              drill,
              segments: backup.segments,
              disk: diskName,
              fetchSeconds,
            };
            rows.push(
              ...(await compare(backup, disk, fetchSeconds, options)).map((result) => ({
                ...where,
                ...result,
              })),
            );
          }
        };
        await withDisk(DISKS[diskName], runFetchTimes, options.memoryLimit);
      }
    }
  }
  closeStores();
  printResults(rows, options.thenRun ? [...COLUMNS, ...AFTER_OPENING_COLUMNS] : COLUMNS, options);
}
