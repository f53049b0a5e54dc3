// Reading cached WAL: stats, dump, capture and readWal beside pg_waldump and cat.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { capture, readWal, readWalBatches, stats } from "../lib/index.js";
import { requireInstallation, temporaryFolder } from "../test/harness/postgres/index.js";
import { WALAHEAD_BIN } from "../test/harness/walahead-command.js";
import type { CaseName } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  listOption,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import {
  type Column,
  formatCount,
  formatRatio,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
} from "./support/report.js";
import { workload as loadWorkload, type Workload } from "./support/workloads.js";

const JOBS = ["stats", "dump", "library"] as const;

interface Contender {
  job: (typeof JOBS)[number];
  name: string;
  /** Whose time this one's is compared with. */
  peer?: string;
  /** Gives the seconds, and perhaps a remark. */
  run(): Promise<[seconds: number, note?: string]>;
}

interface Row {
  case: CaseName;
  name: string;
  seconds: number;
  megabytesPerSecond: number;
  refsPerSecond: number;
  speedUp: number | null;
  note: string;
}

const COLUMNS: Column<Row>[] = [
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "reader", cell: (row) => row.name, align: "left" },
  { title: "seconds", cell: (row) => formatSeconds(row.seconds) },
  { title: "MB/s", cell: (row) => formatCount(row.megabytesPerSecond) },
  { title: "million refs/s", cell: (row) => (row.refsPerSecond / 1e6).toFixed(1) },
  { title: "against pg_waldump", cell: (row) => formatRatio(row.speedUp) },
  { title: "note", cell: (row) => row.note, align: "left" },
];

const options = benchmarkCommand(
  "bench:decode",
  "Time stats, dump and readWal beside pg_waldump and cat.",
)
  .addOption(casesOption(["insert", "update-indexed"]))
  .addOption(listOption("--jobs <list>", JOBS, JOBS))
  .addOption(repeatOption(5))
  .parse()
  .opts<{ cases: CaseName[]; jobs: string[]; repeat: number; json?: boolean }>();

async function timed(work: () => unknown): Promise<[number, string?]> {
  const began = performance.now();
  const note = await work();
  return [(performance.now() - began) / 1000, typeof note === "string" ? note : undefined];
}

/** Times a whole process, whose output is thrown away. */
function command(program: string, ...args: string[]): Contender["run"] {
  return () =>
    timed(() => {
      const { status, stderr } = spawnSync(program, args, { stdio: ["ignore", "ignore", "pipe"] });
      if (status !== 0) throw new Error(`${program} failed: ${stderr}`);
    });
}

function contendersFor(workload: Workload, binDir: string, output: string): Contender[] {
  const { walDir, baseDir, startLsn: start, endLsn: end, walBytes } = workload;
  const range = { start, end };
  const waldump = [join(binDir, "pg_waldump"), "-p", walDir, "-s", start, "-e", end] as const;
  const files = readdirSync(walDir).map((name) => join(walDir, name));
  const dump = [WALAHEAD_BIN, "dump", walDir, "--start", start, "--end", end];
  const inBatches = async () => {
    let sum = 0;
    for await (const { blocks } of readWalBatches(walDir, range)) {
      for (let i = 0; i < blocks.block.length; i++) sum += blocks.block[i] as number;
    }
    return sum;
  };
  const oneByOne = async () => {
    let sum = 0;
    for await (const record of readWal(walDir, range)) sum += record.blocks.length;
    return sum;
  };
  const toTrace = async () => {
    const { bytes } = await capture(walDir, { ...range, output, pgdata: baseDir });
    return `the trace is ${((100 * bytes) / walBytes).toFixed(2)}% of the WAL`;
  };
  return [
    { job: "stats", name: "cat", run: command("cat", ...files), peer: "pg_waldump --stats" },
    { job: "stats", name: "pg_waldump --stats", run: command(...waldump, "--stats") },
    {
      job: "stats",
      name: "stats, without process start",
      run: () => timed(() => stats(walDir, range)),
      peer: "pg_waldump --stats",
    },
    { job: "dump", name: "pg_waldump", run: command(...waldump) },
    {
      job: "dump",
      name: "walahead dump",
      run: command(process.execPath, ...dump),
      peer: "pg_waldump",
    },
    { job: "library", name: "readWalBatches", run: () => timed(inBatches) },
    { job: "library", name: "readWal", run: () => timed(oneByOne) },
    { job: "library", name: "capture", run: () => timed(toTrace) },
    { job: "library", name: "stats of that trace", run: () => timed(() => stats(output)) },
  ];
}

async function measure(workload: Workload, contenders: Contender[]): Promise<Row[]> {
  // This also brings the WAL into the cache.
  const { blockRefs } = await stats(workload.walDir, {
    start: workload.startLsn,
    end: workload.endLsn,
  });
  const samples = await interleave(contenders, options.repeat, (contender) => contender.run());
  const samplesOf = (name: string) =>
    samples[contenders.findIndex((each) => each.name === name)] ?? [];
  const secondsOf = (name: string) => median(samplesOf(name).map(([seconds]) => seconds));
  return contenders.map(({ name, peer }) => ({
    case: workload.name,
    name,
    seconds: secondsOf(name),
    megabytesPerSecond: workload.walBytes / 2 ** 20 / secondsOf(name),
    refsPerSecond: blockRefs / secondsOf(name),
    speedUp: peer ? secondsOf(peer) / secondsOf(name) : null,
    note: samplesOf(name)[0]?.[1] ?? "",
  }));
}

await runBenchmark(async () => {
  const installation = requireInstallation();
  const folder = temporaryFolder("decode");
  const rows: Row[] = [];
  for (const name of options.cases) {
    const workload = await loadWorkload(installation, name);
    progress(`case ${name}`);
    const all = contendersFor(workload, installation.binDir, join(folder.path, "wal.trace"));
    const chosen = all.filter(({ job }) => options.jobs.includes(job));
    rows.push(...(await measure(workload, chosen)));
  }
  folder.remove();
  printResults(rows, COLUMNS, options);
});
