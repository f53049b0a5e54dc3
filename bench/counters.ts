// The six counters of a real server's prefetcher, beside those of the policy that imitates it.

import { withDisk } from "../test/harness/disks/disks.js";
import {
  type Installation,
  installations,
  missingServerMessage,
} from "../test/harness/postgres/index.js";
import {
  COUNTER_NAMES,
  FIRST_MAJOR_WITH_PREFETCH,
  type PrefetchCounters,
} from "../test/harness/postgres/prefetch-counters.js";
import { type CaseName, EIGHT_CASES } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  chosenInstallations,
  runBenchmark,
  versionsOption,
} from "./support/command.js";
import { RecoveryBench } from "./support/real-recovery.js";
import { measureReplay } from "./support/replay.js";
import { type Column, formatCount, isWithin, printResults, progress } from "./support/report.js";
import {
  workload as keptWorkload,
  type Workload,
  withPassingWorkload,
} from "./support/workloads.js";

interface Row {
  version: string;
  case: CaseName;
  server: PrefetchCounters;
  window: PrefetchCounters;
  agrees: boolean;
}

const TOLERANCE = 0.005;
const SLACK = 25;

function counterCell(row: Row, name: keyof PrefetchCounters): string {
  const difference = row.window[name] - row.server[name];
  const deviation =
    difference === 0 ? "" : ` (${difference > 0 ? "+" : ""}${formatCount(difference)})`;
  return formatCount(row.server[name]) + deviation;
}

const COLUMNS: Column<Row>[] = [
  { title: "server", cell: (row) => row.version, align: "left" },
  { title: "case", cell: (row) => row.case, align: "left" },
  ...COUNTER_NAMES.map((name) => ({ title: name, cell: (row: Row) => counterCell(row, name) })),
  { title: "within 0.5% or 25", cell: (row) => (row.agrees ? "yes" : "NO"), align: "left" },
];

const options = benchmarkCommand(
  "bench:counters",
  "Print a real server's prefetch counters, and in brackets how far the policy window is off.",
)
  .addOption(casesOption([...EIGHT_CASES, "ddl"]))
  .addOption(versionsOption("major versions of PostgreSQL (default: all installed from 15 on)"))
  .option("--discard", "save disk space: remove each newly built workload after use")
  .parse()
  .opts<{ cases: CaseName[]; versions?: number[]; discard?: boolean; json?: boolean }>();

function compare(installation: Installation, workload: Workload): Promise<Row> {
  // No counter depends on the kernel's cache, so both sides take the quick way.
  const warm = { ...workload, warmCache: true };
  return withDisk(undefined, async (disk) => {
    const { counters: server } = await RecoveryBench.with(installation, warm, disk, (bench) =>
      bench.measure({ prefetch: true }),
    );
    const { counters: window } = await measureReplay(warm, disk, "window");
    if (!server || !window) throw new Error(`case ${workload.name} gave no counters`);
    const agrees = COUNTER_NAMES.every((name) =>
      isWithin(window[name], server[name], TOLERANCE, SLACK),
    );
    return { version: installation.version, case: workload.name, server, window, agrees };
  });
}

await runBenchmark(async () => {
  const servers = options.versions
    ? chosenInstallations(options.versions)
    : installations().filter(({ major }) => major >= FIRST_MAJOR_WITH_PREFETCH);
  if (servers.length === 0) throw new Error(missingServerMessage(18));
  const rows: Row[] = [];
  for (const installation of servers) {
    for (const name of options.cases) {
      progress(`PostgreSQL ${installation.version}, case ${name}`);
      const use = (workload: Workload) => compare(installation, workload);
      rows.push(
        options.discard
          ? await withPassingWorkload(installation, name, use)
          : await use(await keptWorkload(installation, name)),
      );
    }
  }
  printResults(rows, COLUMNS, options);
  if (rows.some((row) => !row.agrees)) process.exitCode = 1;
});
