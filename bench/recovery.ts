// Real recovery until the server opens: alone, tuned, and with `follow` beside it; or, with --drills,
// restores from an archive with and without walahead-restore.

import { duration, listOf, size } from "../lib/core/options.js";
import {
  DISK_NAMES,
  DISKS,
  type Disk,
  type DiskName,
  rigObstacle,
  withDisk,
} from "../test/harness/disks/disks.js";
import type { Installation } from "../test/harness/postgres/index.js";
import type { PrefetchCounters } from "../test/harness/postgres/prefetch-counters.js";
import { DRILLS } from "./drills/backups.js";
import { DRILL_CONTENDERS } from "./drills/restore.js";
import { type DrillOptions, runDrills } from "./drills/run.js";
import { type CaseName, EIGHT_CASES } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  chosenInstallations,
  listOption,
  repeatOption,
  runBenchmark,
  versionsOption,
} from "./support/command.js";
import {
  CONTENDER_KINDS,
  type Contender,
  type ContenderKind,
  contendersOf,
  DEFAULT_CONTENDERS,
  PEERS,
} from "./support/contenders.js";
import { leastIoSeconds } from "./support/least-io.js";
import {
  AFTER_OPENING_COLUMNS,
  afterOpening,
  type Measurement,
  medianOf,
  RecoveryBench,
} from "./support/real-recovery.js";
import { POLICIES } from "./support/replay.js";
import {
  type Column,
  formatCount,
  formatMegabytes,
  formatPercent,
  formatRatio,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
  type Summary,
  summarize,
} from "./support/report.js";
import { workload as loadWorkload } from "./support/workloads.js";

interface Options extends DrillOptions {
  cases: CaseName[];
  versions?: number[];
  contenders: ContenderKind[];
  policies: string[];
  redoOnly?: boolean;
  crash?: boolean;
}

interface Result extends ReturnType<typeof afterOpening> {
  contender: string;
  /** Until the server opens; with --redo-only, and for `replay`, of redo. */
  seconds: Summary;
  redoSeconds: number;
  writes: number | null;
  reads: number | null;
  readBytes: number | null;
  counters: PrefetchCounters | null;
  /** How many times as fast as the best peer. Null for `replay`, which does less. */
  speedup: number | null;
  /** The longer of the time with everything cached and the least I/O at the volume's caps. */
  floorSeconds: number | null;
}

interface Row extends Result {
  version: string;
  disk: DiskName;
  case: CaseName;
}

const COLUMNS: Column<Row>[] = [
  { title: "server", cell: (row) => row.version, align: "left" },
  { title: "disk", cell: (row) => row.disk, align: "left" },
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "seconds", cell: (row) => formatSeconds(row.seconds.median) },
  { title: "spread", cell: (row) => formatPercent(row.seconds.spread) },
  { title: "vs best", cell: (row) => formatRatio(row.speedup) },
  { title: "floor", cell: (row) => formatSeconds(row.floorSeconds) },
  { title: "redo", cell: (row) => formatSeconds(row.redoSeconds) },
  { title: "reads", cell: (row) => formatCount(row.reads) },
  { title: "MB read", cell: (row) => formatMegabytes(row.readBytes) },
  { title: "writes", cell: (row) => formatCount(row.writes) },
  { title: "prefetch", cell: (row) => formatCount(row.counters?.prefetch) },
];

const fetchTimes = (text: string): number[] =>
  listOf(duration)(text, "--fetch-times").map((milliseconds) => milliseconds / 1000);

const memoryLimit = (text: string): number => size(1)(text, "--memory-limit");

const command = benchmarkCommand("bench:recovery", "Compare real recovery with walahead.")
  .addOption(casesOption(EIGHT_CASES))
  .addOption(listOption("--disks <list>", DISK_NAMES, rigObstacle() ? ["plain"] : DISK_NAMES))
  .addOption(versionsOption("major versions of PostgreSQL (default: the newest installed)"))
  .addOption(listOption("--contenders <list>", CONTENDER_KINDS, DEFAULT_CONTENDERS))
  .option("--policies <list>", "for the contender replay", (text) => text.split(","), POLICIES)
  .option("--memory-limit <size>", "for the server and walahead together", memoryLimit)
  .option("--redo-only", "time the redo of a crash recovery, with fsync off")
  .option("--crash", "time a crash recovery on default settings, and not a restore")
  .option("--then-run <n>", "also time the first commit, and this many transactions more", Number)
  .addOption(listOption("--drills <list>", Object.keys(DRILLS), []))
  .addOption(listOption("--restore-with <list>", DRILL_CONTENDERS, ["local", "plain", "walahead"]))
  .option("--fetch-times <list>", "what each fetch of a drill waits first", fetchTimes, [0, 0.2, 1])
  .option("--target-after <n>", "end a drill at a target this many segments on", Number)
  .option("--shared-buffers <size>", "for the server, such as 2GB (default: that of initdb)")
  .option("--busy", "keep every core busy with other work during a drill")
  .addOption(repeatOption())
  .parse();
const options = command.opts<Options>();

const timeOf = ({ seconds, secondsUntilOpen = seconds }: Measurement): number =>
  options.redoOnly ? seconds : secondsUntilOpen;

function compare(
  contenders: Contender[],
  samples: Measurement[][],
  leastIo: { all: number; reads: number },
): Result[] {
  const entries = contenders.map(({ kind, name }, index) => {
    const runs = samples[index] ?? [];
    return { kind, name, runs, seconds: summarize(runs.map(timeOf)) };
  });
  const baselines = entries.filter(({ kind }) => PEERS.some((peer) => peer === kind));
  const floorOf = (kind: ContenderKind): number | null => {
    const skipsCheckpoint = kind.startsWith("hand-") || (kind === "recover" && !options.crash);
    const cached = entries.find(
      (each) => each.kind === (skipsCheckpoint ? "hand-cached" : "cached"),
    );
    return cached
      ? Math.max(cached.seconds.median, skipsCheckpoint ? leastIo.reads : leastIo.all)
      : null;
  };
  const best = Math.min(...baselines.map(({ seconds }) => seconds.median));
  return entries.map(({ kind, name, runs, seconds }) => ({
    contender: name,
    seconds,
    redoSeconds: median(runs.map((run) => run.seconds)),
    floorSeconds: floorOf(kind),
    ...afterOpening(runs),
    writes: medianOf(runs, "writes"),
    reads: medianOf(runs, "reads"),
    readBytes: medianOf(runs, "readBytes"),
    counters: runs[0]?.counters ?? null,
    speedup: kind === "replay" || baselines.length === 0 ? null : best / seconds.median,
  }));
}

async function runCase(installation: Installation, name: CaseName, disk: Disk): Promise<Result[]> {
  const workload = await loadWorkload(installation, name);
  const { policies, redoOnly = false, crash, sharedBuffers, thenRun: thenRuns } = options;
  const common = {
    thenRuns,
    settings: sharedBuffers ? { shared_buffers: sharedBuffers } : undefined,
  };
  return RecoveryBench.with(installation, workload, disk, async (bench) => {
    const arena = { bench, workload, disk, redoOnly, crash, common, policies };
    const contenders = options.contenders.flatMap((kind) => contendersOf(kind, arena));
    const samples = await interleave(contenders, options.repeat, async (contender) => {
      const run = await contender.measure();
      progress(
        `  ${contender.name}: ${formatSeconds(timeOf(run))} s, redo ${formatSeconds(run.seconds)} s, ` +
          `${formatCount(run.reads)} reads of ${formatMegabytes(run.readBytes)} MB, ${formatCount(run.writes)} writes`,
      );
      return run;
    });
    const least = async (withWrites: boolean) =>
      disk.spec ? leastIoSeconds(workload, disk.spec, { withWrites }) : 0;
    return compare(contenders, samples, { all: await least(true), reads: await least(false) });
  });
}

await runBenchmark(async () => {
  if (options.drills.length > 0) {
    const disks =
      command.getOptionValueSource("disks") === "default" ? ["plain" as const] : options.disks;
    return runDrills(chosenInstallations(options.versions), { ...options, disks });
  }
  const obstacle = rigObstacle();
  if (obstacle) progress(`The slow-disk rig is not available: ${obstacle}.`);
  const rows: Row[] = [];
  for (const installation of chosenInstallations(options.versions)) {
    for (const diskName of options.disks) {
      const runCases = async (disk: Disk) => {
        for (const name of options.cases) {
          progress(`PostgreSQL ${installation.version}, disk ${diskName}, case ${name}`);
          const where = { version: installation.version, disk: diskName, case: name };
          const results = await runCase(installation, name, disk);
          rows.push(...results.map((result) => ({ ...where, ...result })));
        }
      };
      await withDisk(DISKS[diskName], runCases, options.memoryLimit);
    }
  }
  printResults(rows, options.thenRun ? [...COLUMNS, ...AFTER_OPENING_COLUMNS] : COLUMNS, options);
});
