// Peak memory must not grow with the WAL: update-indexed, and the same load ten times over.

import { withDisk } from "../test/harness/disks/disks.js";
import { requireInstallation } from "../test/harness/postgres/index.js";
import type { CaseName } from "./support/cases.js";
import { benchmarkCommand, casesOption, runBenchmark } from "./support/command.js";
import { peakResidentBytes } from "./support/peak-memory.js";
import { POLICIES } from "./support/replay.js";
import { type Column, formatMegabytes, printResults, progress } from "./support/report.js";
import { workload as loadWorkload, type Workload, workloadArguments } from "./support/workloads.js";

interface Row {
  case: CaseName;
  walBytes: number;
  command: string;
  peakBytes: number;
  limitBytes: number;
}

const MB = 2 ** 20;
const POOL_MB = 128;
/** For all but the pool. The largest record is allowed on top, but here that is a few pages. */
const ALLOWANCE_MB = 150;

const isUnderLimit = (row: Row) => row.peakBytes < row.limitBytes;

const COLUMNS: Column<Row>[] = [
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "WAL MB", cell: (row) => formatMegabytes(row.walBytes) },
  { title: "command", cell: (row) => row.command, align: "left" },
  { title: "peak MB", cell: (row) => formatMegabytes(row.peakBytes) },
  { title: "limit MB", cell: (row) => formatMegabytes(row.limitBytes) },
  { title: "under it", cell: (row) => (isUnderLimit(row) ? "yes" : "NO"), align: "left" },
];

const options = benchmarkCommand("bench:memory", "Measure the peak memory of stats and replay.")
  .addOption(casesOption(["update-indexed", "update-indexed-x10"]))
  .option("--policies <list>", "for replay", (text) => text.split(","), POLICIES)
  .parse()
  .opts<{ cases: CaseName[]; policies: string[]; json?: boolean }>();

async function measure(workload: Workload, scratch: string): Promise<Row[]> {
  const replay = ["replay", ...workloadArguments(workload), "--scratch", scratch];
  const commands = [
    { command: "stats", poolMb: 0, args: ["stats", workload.walDir, "--start", workload.startLsn] },
    ...options.policies.map((policy) => ({
      command: `replay ${policy}`,
      poolMb: POOL_MB,
      args: [...replay, "--shared-buffers", `${POOL_MB}MB`, "--policy", policy],
    })),
  ];
  const rows: Row[] = [];
  for (const { command, poolMb, args } of commands) {
    progress(`case ${workload.name}, ${command}`);
    const peakBytes = await peakResidentBytes(args);
    const limitBytes = (poolMb + ALLOWANCE_MB) * MB;
    rows.push({ case: workload.name, walBytes: workload.walBytes, command, peakBytes, limitBytes });
  }
  return rows;
}

await runBenchmark(async () => {
  const rows: Row[] = [];
  for (const name of options.cases) {
    const workload = await loadWorkload(requireInstallation(), name);
    rows.push(...(await withDisk(undefined, (disk) => measure(workload, disk.path))));
  }
  printResults(rows, COLUMNS, options);
  if (!rows.every(isUnderLimit)) process.exitCode = 1;
});
