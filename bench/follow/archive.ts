// tpcb-no-images from a slow archive.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Disk } from "../../test/harness/disks/disks.js";
import { prepareForArchive } from "../../test/harness/postgres/archive-recovery.js";
import type { Cluster, Installation } from "../../test/harness/postgres/index.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import { RecoveryBench, type RecoveryOptions } from "../support/real-recovery.js";
import {
  type Column,
  formatCount,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
} from "../support/report.js";
import { workload as loadWorkload, type Workload } from "../support/workloads.js";

interface Options {
  repeat: number;
  json?: boolean;
}

interface Contender {
  name: string;
  prefetch: boolean;
  /** For `follow`, if it takes part. */
  flags?: string[];
}

interface Times {
  redoSeconds: number;
  /** From starting the server until it takes writes. */
  readySeconds: number;
  reads: number;
}

const CONTENDERS: Contender[] = [
  { name: "off", prefetch: false },
  { name: "on", prefetch: true },
  { name: "follow", prefetch: false, flags: [] },
];

const COLUMNS: Column<Times & { contender: string }>[] = [
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "redo, s", cell: (row) => formatSeconds(row.redoSeconds) },
  { title: "until ready, s", cell: (row) => formatSeconds(row.readySeconds) },
  { title: "reads", cell: (row) => formatCount(row.reads || null) },
];

async function measure(
  bench: RecoveryBench,
  { cgroup }: Disk,
  { name, prefetch, flags }: Contender,
  { prepare }: Pick<RecoveryOptions, "prepare">,
): Promise<Times> {
  const args = ["follow", "--pgdata", bench.dataDir, ...(flags ?? [])];
  const companion = flags && (() => spawnWalahead(args, { cgroup }));
  const run = await bench.measure({ prefetch, prepare, companion });
  const { seconds, reads, secondsUntilOpen: readySeconds = Number.NaN } = run;
  progress(`  ${name}: ${formatSeconds(seconds)} s, ready after ${formatSeconds(readySeconds)} s`);
  return { redoSeconds: seconds, readySeconds, reads: reads ?? Number.NaN };
}

async function compare(
  [installation, workload, disk]: [Installation, Workload, Disk],
  contenders: Contender[],
  options: Options & Pick<RecoveryOptions, "prepare">,
): Promise<void> {
  const samples = await RecoveryBench.with(installation, workload, disk, (bench) =>
    interleave(contenders, options.repeat, (contender) => measure(bench, disk, contender, options)),
  );
  const rows = samples.map((runs, index) => ({
    contender: contenders[index]?.name ?? "",
    redoSeconds: median(runs.map((run) => run.redoSeconds)),
    readySeconds: median(runs.map((run) => run.readySeconds)),
    reads: median(runs.map((run) => run.reads)),
  }));
  printResults(rows, COLUMNS, options);
}

export async function benchArchive(installation: Installation, disk: Disk, options: Options) {
  const workload = await loadWorkload(installation, "tpcb-no-images");
  const restoreCommand = `sleep 0.2; cp '${workload.walDir}/%f' %p`;
  const prepare = async (cluster: Cluster) => {
    await prepareForArchive(cluster, workload.walDir);
    cluster.configure({ restore_command: restoreCommand, hot_standby: false });
    writeFileSync(join(cluster.dataDir, "recovery.signal"), "");
  };
  const flags = ["--restore-command", restoreCommand];
  const fetching = { name: "follow --restore-command", prefetch: false, flags };
  await compare([installation, workload, disk], [...CONTENDERS, fetching], { ...options, prepare });
}
