// The same recoveries on several builds of PostgreSQL, such as one with a patch and one without.

import { resolve } from "node:path";
import { Option } from "commander";
import {
  DISK_NAMES,
  DISKS,
  type DiskName,
  rigObstacle,
  withDisk,
} from "../test/harness/disks/disks.js";
import { type Installation, installationIn } from "../test/harness/postgres/index.js";
import {
  COUNTER_NAMES,
  FIRST_MAJOR_WITH_PREFETCH,
  type PrefetchCounters,
} from "../test/harness/postgres/prefetch-counters.js";
import { type CaseName, EIGHT_CASES } from "./support/cases.js";
import { benchmarkCommand, casesOption, repeatOption, runBenchmark } from "./support/command.js";
import { type Measurement, RecoveryBench } from "./support/real-recovery.js";
import { measureReplay } from "./support/replay.js";
import {
  type Column,
  formatCount,
  formatPercent,
  formatSeconds,
  interleave,
  printResults,
  progress,
  type Summary,
  summarize,
} from "./support/report.js";
import { type Workload, withNewWorkload } from "./support/workloads.js";

interface BuildResult extends Installation {
  seconds: Summary;
  counters: PrefetchCounters;
  /** The most that any of the six counters, in any run, differs from that of `replay`. */
  offReplay: number;
}

interface Row {
  case: CaseName;
  disk: DiskName;
  /** The first build with recovery_prefetch off. */
  off: Summary;
  builds: BuildResult[];
  /** Under the policy window, which is the unpatched server's. */
  replay: PrefetchCounters;
}

const command = benchmarkCommand("bench:builds", "Compare the redo of builds of PostgreSQL.")
  .argument("<bin...>", "the bin folder of each build; the first also makes the workloads")
  .addOption(casesOption(EIGHT_CASES))
  .addOption(
    new Option("--disk <name>", "the disk under the data files")
      .choices(DISK_NAMES)
      .default(rigObstacle() ? "plain" : "500"),
  )
  .option("--assume-version <major>", "for a development build with the WAL of that version")
  .addOption(repeatOption())
  .parse();
const options = command.opts<{
  cases: CaseName[];
  disk: DiskName;
  assumeVersion?: string;
  repeat: number;
  json?: boolean;
}>();

function buildsIn(folders: string[]): Installation[] {
  // npm runs a script in the project's folder.
  const builds = folders.map((folder) =>
    installationIn(resolve(process.env.INIT_CWD ?? "", folder)),
  );
  const first = builds[0];
  return builds.map((build, i) => {
    if (!build)
      throw new Error(`${folders[i]} has no program postgres. Give a build's bin folder.`);
    if (build.major === first?.major && build.major >= FIRST_MAJOR_WITH_PREFETCH) return build;
    throw new Error(
      `${folders[i]} has PostgreSQL ${build.version}. Give builds of one major version, ${FIRST_MAJOR_WITH_PREFETCH} or later.`,
    );
  });
}

const countersOf = ({ counters }: Measurement): PrefetchCounters => counters as PrefetchCounters;

async function compare(builds: Installation[], workload: Workload): Promise<Row> {
  const first = builds[0] as Installation;
  const flags = options.assumeVersion ? ["--assume-version", options.assumeVersion] : [];
  // No counter depends on the disk.
  const replay = countersOf(
    await withDisk(undefined, (disk) =>
      measureReplay({ ...workload, warmCache: true }, disk, "window", flags),
    ),
  );
  const contenders = [
    { prefetch: false },
    ...builds.map((installation) => ({ prefetch: true, installation })),
  ];
  const [off = [], ...on] = await withDisk(DISKS[options.disk], (disk) =>
    RecoveryBench.with(first, workload, disk, (bench) =>
      interleave(contenders, options.repeat, (each) => bench.measure(each)),
    ),
  );
  const secondsOf = (runs: Measurement[]): Summary => summarize(runs.map(({ seconds }) => seconds));
  const results = on.map((runs, i) => ({
    ...(builds[i] as Installation),
    seconds: secondsOf(runs),
    counters: countersOf(runs[0] as Measurement),
    offReplay: Math.max(
      ...runs.flatMap((run) =>
        COUNTER_NAMES.map((name) => Math.abs(countersOf(run)[name] - replay[name])),
      ),
    ),
  }));
  return { case: workload.name, disk: options.disk, off: secondsOf(off), builds: results, replay };
}

const letterOf = (index: number): string => String.fromCharCode(65 + index);
const withSpread = ({ median, spread }: Summary): string =>
  `${formatSeconds(median)} (${formatPercent(spread)})`;

function columnsFor(builds: Installation[]): Column<Row>[] {
  const forEach = (title: string, cell: (build: BuildResult) => string): Column<Row>[] =>
    builds.map((_, i) => ({
      title: `${i === 0 ? `${title}: ` : ""}${letterOf(i)}`,
      cell: (row) => cell(row.builds[i] as BuildResult),
    }));
  return [
    { title: "case", cell: (row) => row.case, align: "left" },
    { title: "redo s: off", cell: (row) => withSpread(row.off) },
    ...forEach("on", ({ seconds }) => withSpread(seconds)),
    ...forEach("prefetches", ({ counters }) => formatCount(counters.prefetch)),
    { title: "replay", cell: (row) => formatCount(row.replay.prefetch) },
    ...forEach("counters off replay's by", ({ offReplay }) => formatCount(offReplay)),
  ];
}

await runBenchmark(async () => {
  const builds = buildsIn(command.args);
  const rows: Row[] = [];
  for (const name of options.cases) {
    progress(`case ${name}, disk ${options.disk}`);
    rows.push(
      await withNewWorkload(builds[0] as Installation, name, (workload) =>
        compare(builds, workload),
      ),
    );
  }
  printResults(rows, columnsFor(builds), options);
  if (options.json) return;
  for (const [i, { version, binDir }] of builds.entries())
    console.log(`${letterOf(i)}: PostgreSQL ${version} in ${binDir}`);
  console.log(
    `Medians of ${options.repeat} on the disk ${options.disk}, with the spread in brackets.`,
  );
});
