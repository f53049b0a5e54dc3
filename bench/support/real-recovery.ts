// Measures a real server's recovery of a workload, as often as wanted.

import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { benchDir } from "../../test/harness/disks/bench-dir.js";
import { deviceReads, evict, preload, readsSince } from "../../test/harness/disks/device.js";
import type { Disk } from "../../test/harness/disks/disks.js";
import {
  type Child,
  Cluster,
  type Installation,
  type Settings,
  temporaryFolder,
} from "../../test/harness/postgres/index.js";
import {
  FIRST_MAJOR_WITH_PREFETCH,
  type PrefetchCounters,
  prefetchCounters,
} from "../../test/harness/postgres/prefetch-counters.js";
import { supplyWal } from "../../test/harness/postgres/recording.js";
import { transactions } from "./cases.js";
import { mirror } from "./mirror.js";
import { type Column, formatMegabytes, formatSeconds, median } from "./report.js";
import { asItIs, type Starter } from "./starters.js";
import type { Workload } from "./workloads.js";

export interface Measurement {
  /** For a server, from "redo starts" to "redo done". */
  seconds: number;
  /** From starting the server until it takes writes. Only a server has it. */
  secondsUntilOpen?: number;
  /** With `thenRuns`: until the first commit, and until that many more transactions are done. */
  secondsUntilCommit?: number;
  secondsUntilBusy?: number;
  /** Of `walahead recover` itself. */
  peakBytes?: number;
  /** The part of that before redo starts. */
  startUpSeconds?: number;
  writes?: number;
  writeBytes?: number;
  /** Null where there is no block device to ask. */
  reads: number | null;
  readBytes: number | null;
  /** Null before version 15. */
  counters: PrefetchCounters | null;
}

export function medianOf(
  runs: Measurement[],
  field: Exclude<keyof Measurement, "counters">,
): number | null {
  const known = runs.flatMap((run) => run[field] ?? []);
  return known.length > 0 ? median(known) : null;
}

/** For the rows of a result. */
export const afterOpening = (runs: Measurement[]) => ({
  secondsUntilCommit: medianOf(runs, "secondsUntilCommit"),
  secondsUntilBusy: medianOf(runs, "secondsUntilBusy"),
  peakBytes: medianOf(runs, "peakBytes"),
});

export const AFTER_OPENING_COLUMNS: Column<ReturnType<typeof afterOpening>>[] = [
  { title: "first commit", cell: (row) => formatSeconds(row.secondsUntilCommit) },
  { title: "then done", cell: (row) => formatSeconds(row.secondsUntilBusy) },
  { title: "our MB", cell: (row) => formatMegabytes(row.peakBytes) },
];

export interface RecoveryOptions {
  /** recovery_prefetch. Before version 15 it can only be off. */
  prefetch: boolean;
  /** Another build of the same major version. */
  installation?: Installation;
  settings?: Settings;
  /** Has the data files in the page cache, whatever the workload says. */
  cached?: boolean;
  /** Changes the stopped cluster after the reset and before the eviction. */
  prepare?(cluster: Cluster): void | Promise<void>;
  /** Starts a process along with the server. It gets SIGTERM when recovery is over. */
  companion?(cluster: Cluster): Child | undefined;
  starter?: Starter;
  /** TPC-B transactions to run once it is open. */
  thenRuns?: number;
}

/** In seconds since 1970. Needs a log_line_prefix of "%n ". */
function loggedAt(cluster: Cluster, message: string): number {
  const log = cluster.log();
  const time = new RegExp(`^([\\d.]+) LOG: +${message}`, "m").exec(log)?.[1];
  if (!time) throw new Error(`the server did not log "${message}":\n${log.slice(-2000)}`);
  return Number(time);
}

export const openedAt = (cluster: Cluster): number =>
  loggedAt(cluster, "database system is ready to accept connections");

/** A companion that failed helped nobody, and its run must not pass for a result. */
export async function stopCompanion(companion: Child): Promise<void> {
  const { status, stderr } = await companion.stop("SIGTERM");
  if (status) throw new Error(`the server's companion ended with status ${status}:\n${stderr}`);
}

/** Starts a stopped cluster, and times it until it opens. Needs a log_line_prefix of "%n ". */
export async function timeRecovery(
  cluster: Cluster,
  disk: Disk,
  {
    companion: startCompanion,
    starter = asItIs,
    thenRuns,
  }: Pick<RecoveryOptions, "companion" | "starter" | "thenRuns">,
): Promise<Omit<Measurement, "counters">> {
  const before = deviceReads(cluster.dataDir);
  const startedAt = Date.now() / 1000;
  const companion = startCompanion?.(cluster);
  const elapsed = () => Date.now() / 1000 - startedAt;
  const more: Partial<Measurement> = {};
  try {
    const { ended } = await starter(cluster, disk);
    if (thenRuns) {
      await cluster.sql("select pg_logical_emit_message(true, 'first', '')");
      more.secondsUntilCommit = elapsed();
      if (await cluster.value("select to_regclass('pgbench_accounts')")) {
        await transactions(cluster, "-t", String(thenRuns / 8));
        more.secondsUntilBusy = elapsed();
      }
    }
    if (companion) await stopCompanion(companion);
    Object.assign(more, await ended?.());
  } finally {
    await companion?.stop("SIGKILL");
  }
  // Without `thenRuns`, before anyone connects, which reads catalogs.
  const device = await readsSince(cluster.dataDir, before, { shared: !disk.spec });
  const redoStartedAt = loggedAt(cluster, "redo starts at");
  return {
    seconds: loggedAt(cluster, "redo done at") - redoStartedAt,
    secondsUntilOpen: openedAt(cluster) - startedAt,
    startUpSeconds: redoStartedAt - startedAt,
    reads: null,
    readBytes: null,
    ...device,
    ...more,
  };
}

/** A working copy of a workload on a disk. Its WAL stays on the plain disk, cached. */
export class RecoveryBench {
  readonly dataDir: string;
  readonly #installation: Installation;
  readonly #workload: Workload;
  readonly #disk: Disk;
  readonly #dataFolder;
  readonly #walFolder = temporaryFolder("wal", benchDir());

  private constructor(installation: Installation, workload: Workload, disk: Disk) {
    this.#installation = installation;
    this.#workload = workload;
    this.#disk = disk;
    this.#dataFolder = temporaryFolder("data", disk.path);
    this.dataDir = this.#dataFolder.path;
  }

  /** Lends a bench to `use`, and removes its files afterwards. */
  static async with<T>(
    installation: Installation,
    workload: Workload,
    disk: Disk,
    use: (bench: RecoveryBench) => Promise<T>,
  ): Promise<T> {
    const bench = new RecoveryBench(installation, workload, disk);
    try {
      return await use(bench);
    } finally {
      bench.#dataFolder.remove();
      bench.#walFolder.remove();
    }
  }

  /** Resets the copy, recovers it, and checks that redo reached the end of the WAL. */
  async measure(options: RecoveryOptions): Promise<Measurement> {
    const hasPrefetch = this.#installation.major >= FIRST_MAJOR_WITH_PREFETCH;
    if (options.prefetch && !hasPrefetch) throw new Error("recovery_prefetch needs version 15");
    await this.#disk.atFullSpeed(async () => this.#resetFiles());
    const cluster = Cluster.attach(options.installation ?? this.#installation, this.dataDir);
    try {
      const prefetch: Settings = hasPrefetch ? { recovery_prefetch: options.prefetch } : {};
      cluster.configure({ ...prefetch, ...options.settings, log_line_prefix: "%n " });
      cluster.expectOutsideStart();
      await options.prepare?.(cluster);
      await this.#disk.atFullSpeed(() => this.#resetCache(options.cached));
      const run = await timeRecovery(cluster, this.#disk, options);
      await this.#checkReplayedAll(cluster);
      return { ...run, counters: hasPrefetch ? await prefetchCounters(cluster) : null };
    } finally {
      await cluster.dispose();
    }
  }

  #resetFiles(): void {
    const walLink = join(this.dataDir, "pg_wal");
    const walDir = join(this.#walFolder.path, "pg_wal");
    for (const path of [walLink, walDir]) rmSync(path, { recursive: true, force: true });
    mirror(this.#workload.baseDir, this.dataDir);
    supplyWal(this.#workload.walDir, walDir);
    rmSync(walLink, { recursive: true });
    symlinkSync(walDir, walLink);
  }

  async #resetCache(cached = this.#workload.warmCache): Promise<void> {
    // Even for a warm run, so that no write-back of the copy runs beside it. pg_xact goes too:
    // the first commit reads it, and so waits behind every prefetch that is still queued.
    await evict(this.dataDir);
    await preload(this.#walFolder.path, ...(cached ? [this.dataDir] : []));
  }

  async #checkReplayedAll(cluster: Cluster): Promise<void> {
    const { endLsn } = this.#workload;
    const reached = await cluster.value("select pg_last_wal_replay_lsn()");
    if (reached !== endLsn) throw new Error(`recovery ended at ${reached}, not at ${endLsn}`);
  }
}
