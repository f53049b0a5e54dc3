// What `analyze` predicts, beside what a real server does on the slow-disk rig.

import type { AnalyzeResult } from "../lib/index.js";
import { preload } from "../test/harness/disks/device.js";
import { DISKS, diskArguments, type RigSpec, withDisk } from "../test/harness/disks/disks.js";
import type { Installation } from "../test/harness/postgres/index.js";
import { spawnWalahead } from "../test/harness/walahead-command.js";
import { type CaseName, EIGHT_CASES, OTHER_SHAPES } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  chosenInstallations,
  listOption,
  repeatOption,
  runBenchmark,
  versionsOption,
} from "./support/command.js";
import { Measurements } from "./support/measurements.js";
import { RecoveryBench } from "./support/real-recovery.js";
import { jsonOf } from "./support/replay.js";
import {
  type Column,
  formatCount,
  formatRatio,
  formatSeconds,
  interleave,
  isWithin,
  median,
  printResults,
} from "./support/report.js";
import { workload as loadWorkload, type Workload, workloadArguments } from "./support/workloads.js";

const RIGS: Record<string, RigSpec> = {
  "3000": DISKS["3000"],
  "500": DISKS["500"],
  latency: DISKS.latency,
  // As fast as the rig goes: its caps are out of reach, and a read takes one trip through FUSE.
  nvme: { iops: 200_000, throughput: 2000, latencyMs: 0.1 },
};

const READS_TOLERANCE = 0.25;
const READS_SLACK = 500;
const TIME_TOLERANCE = 0.3;
/** The advice must pick the faster setting where one is this many times as fast as the other. */
const CLEAR_RATIO = 1.5;

interface Options {
  cases: CaseName[];
  disks: string[];
  versions?: number[];
  measurements?: string;
  speed?: boolean;
  repeat: number;
  json?: boolean;
}

interface Comparison {
  reads: number;
  predictedReads: number;
  seconds: number;
  predictedSeconds: number;
  /** By the model, redo waits for the disk more than half of the time. */
  ioBound: boolean;
}

interface Row {
  disk: string;
  case: CaseName;
  off: Comparison;
  on: Comparison;
  advice: string;
  misses: string[];
}

function columnsOf(setting: "off" | "on"): Column<Row>[] {
  return [
    { title: `${setting}: reads`, cell: (row) => formatCount(row[setting].reads) },
    { title: "predicted", cell: (row) => formatCount(row[setting].predictedReads) },
    { title: "seconds", cell: (row) => formatSeconds(row[setting].seconds) },
    {
      title: "predicted",
      cell: ({ [setting]: run }) => {
        const seconds = formatSeconds(run.predictedSeconds);
        return run.ioBound ? seconds : `(${seconds})`;
      },
    },
  ];
}

const COLUMNS: Column<Row>[] = [
  { title: "disk", cell: (row) => row.disk, align: "left" },
  { title: "case", cell: (row) => row.case, align: "left" },
  ...columnsOf("off"),
  ...columnsOf("on"),
  { title: "advice", cell: (row) => row.advice, align: "left" },
  { title: "misses", cell: (row) => row.misses.join(", "), align: "left" },
];

const options = benchmarkCommand("bench:analyze", "Compare predictions with real recoveries.")
  .addOption(casesOption([...EIGHT_CASES, ...OTHER_SHAPES]))
  .addOption(listOption("--disks <list>", Object.keys(RIGS), ["3000", "latency", "nvme"]))
  .addOption(versionsOption("major versions of PostgreSQL (default: the newest installed)"))
  .option("--measurements <file>", "reuse the real recoveries in this file, and add new ones to it")
  .option("--speed", "instead, time analyze against a real recovery with prefetch off")
  .addOption(repeatOption())
  .parse()
  .opts<Options>();

function predict(workload: Workload, rig: RigSpec): Promise<AnalyzeResult> {
  const flags = [...diskArguments(rig), ...(workload.warmCache ? ["--warm-cache"] : [])];
  return jsonOf(spawnWalahead(["analyze", ...workloadArguments(workload), ...flags, "--json"]));
}

function missesOf(setting: string, run: Comparison): string[] {
  const readsFit = isWithin(run.predictedReads, run.reads, READS_TOLERANCE, READS_SLACK);
  const timeFits = !run.ioBound || isWithin(run.predictedSeconds, run.seconds, TIME_TOLERANCE);
  return [...(readsFit ? [] : [`${setting} reads`]), ...(timeFits ? [] : [`${setting} time`])];
}

async function compare(disk: string, workload: Workload, real: Measurements): Promise<Row> {
  const { policies, advice } = await predict(workload, RIGS[disk] as RigSpec);
  const comparisonOf = (policy: string): Comparison => {
    const predicted = policies.find((each) => each.policy === policy);
    if (!predicted) throw new Error(`analyze predicted nothing for ${policy}`);
    const runs = real.of(disk, workload, policy !== "off");
    return {
      reads: median(runs.flatMap((run) => run.reads ?? [])),
      predictedReads: predicted.reads,
      seconds: median(runs.map((run) => run.seconds)),
      predictedSeconds: predicted.seconds,
      ioBound: predicted.waitSeconds > predicted.seconds / 2,
    };
  };
  const runs = { off: comparisonOf("off"), on: comparisonOf("window") };
  const misses = [...missesOf("off", runs.off), ...missesOf("on", runs.on)];
  const fastest = Math.min(runs.off.seconds, runs.on.seconds);
  if (runs[advice.recoveryPrefetch].seconds > fastest * CLEAR_RATIO) misses.push("advice");
  const verdict = advice.matters ? advice.recoveryPrefetch : `(${advice.recoveryPrefetch})`;
  return { disk, case: workload.name, ...runs, advice: verdict, misses };
}

async function compareAll(installation: Installation, workloads: Workload[]): Promise<void> {
  const real = new Measurements(installation, options.measurements);
  const rows: Row[] = [];
  for (const disk of options.disks) {
    await real.complete(disk, RIGS[disk] as RigSpec, workloads, options.repeat);
    for (const workload of workloads) rows.push(await compare(disk, workload, real));
  }
  printResults(rows, COLUMNS, options);
  if (rows.some((row) => row.misses.length > 0)) process.exitCode = 1;
}

/** The whole command, start of Node included, against redo alone on the plain disk. */
async function raceRecovery(installation: Installation, workload: Workload) {
  const timeAnalyze = async () => {
    await preload(workload.walDir);
    const began = performance.now();
    await predict(workload, DISKS["3000"]);
    return (performance.now() - began) / 1000;
  };
  const [analyze = [], redo = []] = await withDisk(undefined, (disk) =>
    RecoveryBench.with(installation, workload, disk, (bench) => {
      const timeRedo = async () => (await bench.measure({ prefetch: false })).seconds;
      return interleave([timeAnalyze, timeRedo], options.repeat, (time) => time());
    }),
  );
  return { case: workload.name, analyze: median(analyze), redo: median(redo) };
}

async function raceAll(installation: Installation, workloads: Workload[]): Promise<void> {
  const rows = [];
  for (const workload of workloads) rows.push(await raceRecovery(installation, workload));
  const columns: Column<(typeof rows)[number]>[] = [
    { title: "case", cell: (row) => row.case, align: "left" },
    { title: "analyze, s", cell: (row) => formatSeconds(row.analyze) },
    { title: "real redo, s", cell: (row) => formatSeconds(row.redo) },
    { title: "speed", cell: (row) => formatRatio(row.redo / row.analyze) },
  ];
  printResults(rows, columns, options);
}

await runBenchmark(async () => {
  for (const installation of chosenInstallations(options.versions)) {
    const workloads: Workload[] = [];
    for (const name of options.cases) workloads.push(await loadWorkload(installation, name));
    await (options.speed ? raceAll : compareAll)(installation, workloads);
  }
});
