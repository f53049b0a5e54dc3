// How much a decoding thread buys: one thread, a naive queue and the pipeline, with a warm cache.

import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { addon } from "../lib/core/addon.js";
import { benchDir } from "../test/harness/disks/bench-dir.js";
import { preload } from "../test/harness/disks/device.js";
import { requireInstallation, run, temporaryFolder } from "../test/harness/postgres/index.js";
import type { CaseName } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  listOption,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import { buildHarness, type Harness } from "./support/harness.js";
import {
  type Column,
  formatMegabytes,
  formatPercent,
  formatRatio,
  formatSeconds,
  median,
  printResults,
  progress,
  summarize,
} from "./support/report.js";
import { workload as loadWorkload, type Workload } from "./support/workloads.js";

const INPUTS = ["plain", "zstd"];
const OTHER_CORES = ["free", "busy"];
const CONTENDERS = ["one-thread", "naive", "pipeline"];
/** 1GB. */
const SHARED_BUFFERS = 131072;

interface Run {
  contender: string;
  seconds: number;
  cpuSeconds: number;
  producerBusySeconds: number;
  producerWaitSeconds: number;
  consumerBusySeconds: number;
  consumerWaitSeconds: number;
  /** In each tenth of the WAL. */
  bytesPerSecond: number[];
  digest: string;
  counters: number[];
}

/** The run with the median time. */
interface Row extends Run {
  case: CaseName;
  input: string;
  otherCores: string;
  samples: number[];
  /** The median, over the rounds, of one thread's time over this contender's. */
  speedup: number;
}

const busyAndWaiting = (...seconds: number[]) => seconds.map(formatSeconds).join(" / ");

const COLUMNS: Column<Row>[] = [
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "WAL", cell: (row) => row.input, align: "left" },
  { title: "other cores", cell: (row) => row.otherCores, align: "left" },
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "wall s", cell: (row) => row.seconds.toFixed(3) },
  { title: "spread", cell: (row) => formatPercent(summarize(row.samples).spread) },
  { title: "speed-up", cell: (row) => formatRatio(row.speedup) },
  { title: "CPU s", cell: (row) => row.cpuSeconds.toFixed(3) },
  {
    title: "producer\nbusy / waiting",
    cell: (row) => busyAndWaiting(row.producerBusySeconds, row.producerWaitSeconds),
  },
  {
    title: "consumer\nbusy / waiting",
    cell: (row) => busyAndWaiting(row.consumerBusySeconds, row.consumerWaitSeconds),
  },
  {
    title: "MB/s in each tenth of the WAL",
    cell: (row) => row.bytesPerSecond.map(formatMegabytes).join(" "),
  },
];

const options = benchmarkCommand("bench:pipeline", "Compare the replay pipeline with one thread.")
  .addOption(casesOption(["insert", "update-indexed", "update-indexed-x10"]))
  .addOption(listOption("--inputs <list>", INPUTS, INPUTS))
  .addOption(listOption("--other-cores <list>", OTHER_CORES, OTHER_CORES))
  .option("--policy <name>", "the policy to replay with", "hash")
  .addOption(repeatOption(5))
  .parse()
  .opts<{
    cases: CaseName[];
    inputs: string[];
    otherCores: string[];
    policy: string;
    repeat: number;
    json?: boolean;
  }>();

/** Compresses each segment into `folder`, as an archive_command would. */
async function archive(walDir: string, folder: string): Promise<string> {
  const segments = readdirSync(walDir).map((name) => join(walDir, name));
  try {
    await run("zstd", ["-1", "-T0", "--quiet", "--output-dir-flat", folder, ...segments]);
  } catch (cause) {
    const remedy = "Install zstd, or add --inputs plain.";
    throw new Error(`the WAL could not be compressed. ${remedy}\n${(cause as Error).message}`);
  }
  return folder;
}

function toRows(runs: Run[], facts: Pick<Row, "case" | "input" | "otherCores">): Row[] {
  if (new Set(runs.map(({ digest, counters }) => `${digest} ${counters}`)).size > 1) {
    throw new Error(`the runs of case ${facts.case} differ in their digests or counters`);
  }
  const runsOf = (contender: string) => runs.filter((each) => each.contender === contender);
  return CONTENDERS.map((contender) => {
    const own = runsOf(contender);
    const samples = own.map((each) => each.seconds);
    const ratios = runsOf("one-thread").map((alone, i) => alone.seconds / (samples[i] as number));
    const middle = own.toSorted((a, b) => a.seconds - b.seconds)[(own.length - 1) >> 1] as Run;
    return { ...facts, ...middle, samples, speedup: median(ratios) };
  });
}

/** Runs `work` beside a spinning process for each core but one. */
async function besideRivals<T>(work: () => Promise<T>): Promise<T> {
  // Each ends by itself if this process is killed.
  const spin = "while kill -0 $PPID; do :; done";
  const rivals = Array.from({ length: addon().availableCores() - 1 }, () =>
    spawn("sh", ["-c", spin], { stdio: "ignore" }),
  );
  try {
    return await work();
  } finally {
    for (const rival of rivals) rival.kill();
  }
}

async function measure(harness: Harness<Run>, workload: Workload, input: string): Promise<Row[]> {
  progress(`case ${workload.name}, ${input}`);
  const scratch = temporaryFolder("pipeline", benchDir());
  try {
    const wal = input === "plain" ? workload.walDir : await archive(workload.walDir, scratch.path);
    await preload(wal);
    const settings = [options.repeat, options.policy, SHARED_BUFFERS, scratch.path];
    const replay = () => harness([...settings, workload.baseDir, workload.startLsn, wal]);
    const rows: Row[] = [];
    for (const otherCores of options.otherCores) {
      const runs = await (otherCores === "busy" ? besideRivals(replay) : replay());
      rows.push(...toRows(runs, { case: workload.name, input, otherCores }));
    }
    return rows;
  } finally {
    scratch.remove();
  }
}

await runBenchmark(async () => {
  const installation = requireInstallation();
  const harness = await buildHarness<Run>("pipeline_bench");
  const rows: Row[] = [];
  for (const name of options.cases) {
    const workload = await loadWorkload(installation, name);
    for (const input of options.inputs) rows.push(...(await measure(harness, workload, input)));
  }
  printResults(rows, COLUMNS, options);
});
