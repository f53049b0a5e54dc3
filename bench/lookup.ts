// Whether many recent blocks can be remembered as cheaply as four: in C++, in a whole replay, and
// from JavaScript.

import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { replay } from "../lib/index.js";
import { requireInstallation } from "../test/harness/postgres/index.js";
import { type CallCost, measureCalls } from "./lookup/from-javascript.js";
import { type Row, renderChart, renderStructures } from "./lookup/structures.js";
import type { CaseName } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  listOption,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import { buildHarness } from "./support/harness.js";
import {
  type Column,
  describeMachine,
  formatCount,
  formatPercent,
  formatRatio,
  machine,
  median,
  progress,
  renderTable,
  summarize,
} from "./support/report.js";
import { workload as loadWorkload } from "./support/workloads.js";

/** The powers of two from 4 to 65,536. */
const CAPACITIES = Array.from({ length: 15 }, (_, i) => String(4 << i));
const DEFAULT_CAPACITIES = ["4", "8", "16", "32", "64", "256", "1024", "4096", "16384", "65536"];

interface Input {
  name: string;
  wal: string[];
  start?: string;
  pgdata?: string;
}

interface ReplayRow {
  trace: string;
  policy: string;
  seconds: number;
  spread: number;
  /** The median, over the rounds, of this policy's time over that of `window-fpw`. */
  vsWindow: number;
  prefetches: number;
}

const REPLAY_COLUMNS: Column<ReplayRow>[] = [
  { title: "warm replay of", cell: (row) => row.trace, align: "left" },
  { title: "policy", cell: (row) => row.policy, align: "left" },
  { title: "seconds", cell: (row) => row.seconds.toFixed(4) },
  { title: "spread", cell: (row) => formatPercent(row.spread) },
  { title: "time vs window-fpw", cell: (row) => formatRatio(row.vsWindow) },
  { title: "prefetches", cell: (row) => formatCount(row.prefetches) },
];

const CALL_COLUMNS: Column<CallCost>[] = [
  { title: "from JavaScript", cell: (row) => `${row.structure}:${row.capacity}`, align: "left" },
  { title: "ns, one call each", cell: (row) => row.nsPerCall.toFixed(1) },
  { title: "ns, in a batch", cell: (row) => row.nsPerBatchedLookup.toFixed(1) },
];

const command = benchmarkCommand("bench:lookup", "Compare ways to remember recent blocks.")
  .argument("[wal...]", "WAL to use instead of the cases; needs no PostgreSQL")
  .option("--start <lsn>", "where to start in that WAL")
  .addOption(casesOption(["update", "update-indexed", "tpcb"]))
  .addOption(listOption("--capacities <list>", CAPACITIES, DEFAULT_CAPACITIES))
  .addOption(repeatOption(7))
  .option("--chart <file>", "where to write the SVG chart", "build-bench/lookup.svg")
  .parse();
const options = command.opts<{
  start?: string;
  cases: CaseName[];
  capacities: string[];
  repeat: number;
  chart: string;
  json?: boolean;
}>();

async function caseInput(name: CaseName): Promise<Input> {
  const { walDir, startLsn, baseDir } = await loadWorkload(requireInstallation(), name);
  return { name, wal: [walDir], start: startLsn, pgdata: baseDir };
}

async function measureStructures(inputs: Input[]): Promise<Row[]> {
  type Line = Omit<Row, "trace" | "nsPerLookup" | "spread"> & { samples: number[] };
  const harness = await buildHarness<Line>("lookup_bench");
  const traces = [
    ...inputs.map(({ name, wal, start = "-" }) => ({ trace: name, args: [start, ...wal] })),
    ...["all-hit", "all-miss"].map((trace) => ({ trace, args: [trace] })),
  ];
  const rows: Row[] = [];
  for (const { trace, args } of traces) {
    progress(trace);
    const lines = await harness([options.repeat, options.capacities.join(), ...args]);
    for (const { samples, ...line } of lines) {
      const { median: nsPerLookup, spread } = summarize(samples);
      rows.push({ trace, ...line, nsPerLookup, spread });
    }
  }
  return rows;
}

/** On one thread, as the server replays, so that no look-up can hide behind the decoder. */
async function measureReplays({ name, wal, start, pgdata }: Input): Promise<ReplayRow[]> {
  progress(`warm replays of ${name}`);
  const { policies } = await replay(wal, {
    start,
    pgdata,
    policy: ["window-fpw", "hash", "off"],
    warmCache: true,
    pipeline: false,
    repeat: options.repeat,
  });
  const windowSamples = policies[0]?.samples ?? [];
  return policies.map(({ policy, seconds, samples, counters }) => ({
    trace: name,
    policy,
    seconds,
    spread: summarize(samples).spread,
    vsWindow: median(samples.map((sample, i) => sample / (windowSamples[i] as number))),
    prefetches: counters.prefetch,
  }));
}

await runBenchmark(async () => {
  // npm runs a script in the package's folder, not in the caller's.
  const wal = command.args.map((path) => resolve(process.env.INIT_CWD ?? ".", path));
  const given =
    wal.length > 0 ? { name: command.args.join(" "), wal, start: options.start } : undefined;
  const inputs: Input[] = given ? [given] : [];
  for (const name of given ? [] : options.cases) inputs.push(await caseInput(name));
  const first = inputs[0] as Input;

  const rows = await measureStructures(inputs);
  writeFileSync(options.chart, renderChart(rows));
  progress(`the chart is in ${options.chart}`);
  const replays = await measureReplays(given ?? (await caseInput("tpcb-cached")));
  const javascript = await measureCalls(first.wal, first.start, options.repeat);

  if (options.json) {
    console.log(JSON.stringify({ machine: machine(), rows, replays, javascript }, null, 2));
  } else {
    const whole = [renderTable(replays, REPLAY_COLUMNS), renderTable(javascript, CALL_COLUMNS)];
    console.log([...renderStructures(rows), ...whole, describeMachine()].join("\n\n"));
  }
});
