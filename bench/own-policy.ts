// What a policy in JavaScript costs against the same policy built in.

import { deepStrictEqual } from "node:assert";
import { type OwnPolicy, type PolicyRun, replay } from "../lib/index.js";
import { requireInstallation } from "../test/harness/postgres/index.js";
import type { CaseName } from "./support/cases.js";
import { benchmarkCommand, casesOption, repeatOption, runBenchmark } from "./support/command.js";
import {
  type Column,
  formatCount,
  formatRatio,
  formatSeconds,
  median,
  printResults,
  progress,
} from "./support/report.js";
import { workload } from "./support/workloads.js";

interface Row {
  workload: string;
  policy: string;
  seconds: number;
  /** The medians, over the rounds, against the built-in policy that it copies or varies. */
  ratio: number;
  extraNsPerLookup: number;
  lookupsPerCall: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "warm replay of", cell: (row) => row.workload, align: "left" },
  { title: "policy", cell: (row) => row.policy, align: "left" },
  { title: "seconds", cell: (row) => formatSeconds(row.seconds) },
  { title: "time vs built-in", cell: (row) => formatRatio(row.ratio) },
  { title: "ns more a look-up", cell: (row) => formatCount(row.extraNsPerLookup) },
  { title: "look-ups a call", cell: (row) => row.lookupsPerCall.toFixed(1) },
];

const options = benchmarkCommand(
  "bench:policy",
  "Time policies in JavaScript against built-in ones.",
)
  .addOption(casesOption(["update", "update-indexed", "tpcb", "insert"]))
  .addOption(repeatOption(5))
  .parse()
  .opts<{ cases: CaseName[]; repeat: number; json?: boolean }>();

async function example(name: string): Promise<OwnPolicy> {
  return (await import(`../examples/custom-policy/${name}.mjs`)).default;
}

function counted(own: OwnPolicy, builtIn: string) {
  const tally = { calls: 0, lookups: 0 };
  const create: OwnPolicy["create"] = (capacity) => {
    const memory = own.create(capacity);
    return {
      rememberAll(keys, details) {
        tally.calls++;
        tally.lookups += details.lsns.length;
        return memory.rememberAll(keys, details);
      },
    };
  };
  return { policy: { ...own, create }, builtIn, tally };
}

async function measure(name: CaseName): Promise<Row[]> {
  const { walDir, startLsn, baseDir } = await workload(requireInstallation(), name);
  progress(`warm replays of ${name}`);
  const [window, lru] = [await example("window"), await example("lru")];
  const contenders = [
    counted(window, "window"),
    counted({ ...window, name: "window-fpw-copy", rememberOverwrites: true }, "window-fpw"),
    counted(lru, "window-fpw"),
  ];
  const { policies } = await replay(walDir, {
    start: startLsn,
    pgdata: baseDir,
    policy: ["window", "window-fpw", ...contenders.map(({ policy }) => policy)],
    warmCache: true,
    pipeline: false,
    repeat: options.repeat,
  });
  const runOf = (policy: string) => policies.find((run) => run.policy === policy) as PolicyRun;
  return contenders.map(({ policy, builtIn, tally }) => {
    const [own, base] = [runOf(policy.name), runOf(builtIn)];
    if (policy.name !== lru.name) deepStrictEqual(own.counters, base.counters);
    const against = (compare: (ours: number, theirs: number) => number) =>
      median(own.samples.map((sample, i) => compare(sample, base.samples[i] as number)));
    return {
      workload: name,
      policy: policy.name,
      seconds: own.seconds,
      ratio: against((ours, theirs) => ours / theirs),
      extraNsPerLookup:
        (against((ours, theirs) => ours - theirs) * 1e9 * options.repeat) / tally.lookups,
      lookupsPerCall: tally.lookups / tally.calls,
    };
  });
}

await runBenchmark(async () => {
  const rows: Row[] = [];
  for (const name of options.cases) rows.push(...(await measure(name)));
  printResults(rows, COLUMNS, options);
});
