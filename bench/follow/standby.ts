// How far a cold streaming standby falls behind a primary under a steady pgbench load.

import { setTimeout as sleep } from "node:timers/promises";
import { benchDir } from "../../test/harness/disks/bench-dir.js";
import { evict } from "../../test/harness/disks/device.js";
import type { Disk } from "../../test/harness/disks/disks.js";
import { type Child, Cluster, type Installation } from "../../test/harness/postgres/index.js";
import { parseLsn } from "../../test/harness/postgres/recording.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { stopCompanion } from "../support/real-recovery.js";
import {
  type Column,
  formatCount,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
} from "../support/report.js";

interface Options {
  repeat: number;
  seconds: number;
  rate: number;
  pageImages?: boolean;
  json?: boolean;
}

/** Lag in seconds is the age of the oldest WAL that the standby has not replayed. */
interface Lag {
  transactionsPerSecond: number;
  peakSeconds: number;
  finalSeconds: number;
  finalBytes: number;
}

const CONTENDERS = ["off", "on", "follow"] as const;
type Contender = (typeof CONTENDERS)[number];
const SAMPLE_MS = 100;

const COLUMNS: Column<Lag & { contender: string }>[] = [
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "primary's tps", cell: (row) => formatCount(row.transactionsPerSecond) },
  { title: "peak lag, s", cell: (row) => formatSeconds(row.peakSeconds) },
  { title: "final lag, s", cell: (row) => formatSeconds(row.finalSeconds) },
  { title: "final lag, kB", cell: (row) => formatCount(row.finalBytes / 1024) },
];

async function lagUnderLoad(primary: Cluster, standby: Cluster, options: Options): Promise<Lag> {
  const replayed = async () => parseLsn(await standby.value("select pg_last_wal_replay_lsn()"));
  // Connecting reads catalogs, which should not have to queue behind redo.
  await replayed();
  const pace = ["-R", String(options.rate), "-T", String(options.seconds)];
  const load = primary.spawnTool("pgbench", ["-n", "-M", "prepared", "-c", "4", ...pace]);
  const written: { at: number; lsn: bigint }[] = [];
  const lag = { peakSeconds: 0, finalSeconds: 0, finalBytes: 0 };
  while (load.running) {
    const now = { at: performance.now(), lsn: parseLsn(await primary.currentLsn()) };
    written.push(now);
    const position = await replayed();
    lag.finalSeconds = (now.at - (written.find(({ lsn }) => lsn > position) ?? now).at) / 1000;
    lag.finalBytes = Math.max(0, Number(now.lsn - position));
    lag.peakSeconds = Math.max(lag.peakSeconds, lag.finalSeconds);
    await sleep(SAMPLE_MS);
  }
  const { status, stdout, stderr } = await load.outcome;
  if (status !== 0) throw new Error(`pgbench failed:\n${stderr}`);
  return { ...lag, transactionsPerSecond: Number(/^tps = ([\d.]+)/m.exec(stdout)?.[1]) };
}

async function measure(primary: Cluster, disk: Disk, contender: Contender, options: Options) {
  const settings = { recovery_prefetch: contender === "on" };
  const standby = await primary.standby({ parent: disk.path, settings });
  const { cgroup } = disk;
  let companion: Child | undefined;
  try {
    await evict(standby.dataDir);
    await standby.start({ cgroup });
    if (contender === "follow") {
      const args = ["follow", "--pgdata", standby.dataDir, "--dsn", standby.dsn];
      companion = spawnWalahead(args, { cgroup });
    }
    const lag = await lagUnderLoad(primary, standby, options);
    if (companion) await stopCompanion(companion);
    const [final, peak] = [lag.finalSeconds, lag.peakSeconds].map(formatSeconds);
    progress(`  ${contender}: ${final} s behind, at most ${peak} s`);
    return lag;
  } finally {
    await companion?.stop("SIGKILL");
    await standby.dispose();
  }
}

export async function benchStandby(installation: Installation, disk: Disk, options: Options) {
  const settings = { full_page_writes: options.pageImages ?? false, autovacuum: false };
  const primary = await Cluster.create(installation, { parent: benchDir(), settings });
  try {
    await primary.start();
    await primary.tool("pgbench", ["-i", "-q", "-s", "25"]);
    const samples = await interleave(CONTENDERS, options.repeat, (contender) =>
      measure(primary, disk, contender, options),
    );
    const rows = samples.map((runs, index) => {
      const middle = (field: keyof Lag) => median(runs.map((run) => run[field]));
      return {
        contender: CONTENDERS[index] ?? "",
        transactionsPerSecond: middle("transactionsPerSecond"),
        peakSeconds: middle("peakSeconds"),
        finalSeconds: middle("finalSeconds"),
        finalBytes: middle("finalBytes"),
      };
    });
    printResults(rows, COLUMNS, options);
  } finally {
    await primary.dispose();
  }
}
