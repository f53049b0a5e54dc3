// Builds workloads ahead of the benchmarks, and says where they are.

import { dirname } from "node:path";
import { type CaseName, EIGHT_CASES, OTHER_SHAPES } from "./support/cases.js";
import {
  benchmarkCommand,
  casesOption,
  chosenInstallations,
  runBenchmark,
  versionsOption,
} from "./support/command.js";
import { formatMegabytes, printResults } from "./support/report.js";
import { type Workload, workload } from "./support/workloads.js";

const options = benchmarkCommand("bench:workloads", "Build the workloads and list them.")
  .addOption(casesOption([...EIGHT_CASES, ...OTHER_SHAPES]))
  .addOption(versionsOption("major versions of PostgreSQL (default: the newest installed)"))
  .parse()
  .opts<{ cases: CaseName[]; versions?: number[]; json?: boolean }>();

await runBenchmark(async () => {
  const built: Workload[] = [];
  for (const installation of chosenInstallations(options.versions)) {
    for (const name of options.cases) built.push(await workload(installation, name));
  }
  printResults(
    built,
    [
      { title: "case", cell: (row) => row.name, align: "left" },
      { title: "load", cell: (row) => row.title, align: "left" },
      { title: "WAL MB", cell: (row) => formatMegabytes(row.walBytes) },
      { title: "redo point", cell: (row) => row.startLsn },
      { title: "folder", cell: (row) => dirname(row.walDir), align: "left" },
    ],
    options,
  );
});
