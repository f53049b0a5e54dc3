// verify on a gzip archive beside gunzip and pg_waldump, and targets beside stats. All are whole
// processes, on cached files.

import { copyFileSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { requireInstallation, run, temporaryFolder } from "../test/harness/postgres/index.js";
import { segmentNames } from "../test/harness/postgres/recording.js";
import { WALAHEAD_BIN } from "../test/harness/walahead-command.js";
import type { CaseName } from "./support/cases.js";
import { benchmarkCommand, casesOption, repeatOption, runBenchmark } from "./support/command.js";
import { peakResidentBytes } from "./support/peak-memory.js";
import {
  type Column,
  formatMegabytes,
  formatRatio,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
} from "./support/report.js";
import { buildOnce, workload as loadWorkload, type Workload } from "./support/workloads.js";

interface Row {
  case: CaseName;
  walBytes: number;
  peerSeconds: number;
  verifySeconds: number;
  verifyBytes: number;
  statsSeconds: number;
  targetsSeconds: number;
  targetsBytes: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "WAL, MB", cell: (row) => formatMegabytes(row.walBytes) },
  { title: "gunzip, pg_waldump", cell: (row) => formatSeconds(row.peerSeconds) },
  { title: "verify", cell: (row) => formatSeconds(row.verifySeconds) },
  { title: "faster by", cell: (row) => formatRatio(row.peerSeconds / row.verifySeconds) },
  { title: "MB", cell: (row) => formatMegabytes(row.verifyBytes) },
  { title: "stats", cell: (row) => formatSeconds(row.statsSeconds) },
  { title: "targets", cell: (row) => formatSeconds(row.targetsSeconds) },
  { title: "of stats", cell: (row) => formatRatio(row.targetsSeconds / row.statsSeconds) },
  { title: "MB", cell: (row) => formatMegabytes(row.targetsBytes) },
];

const options = benchmarkCommand(
  "bench:verify",
  "Time verify and targets, and measure their memory.",
)
  .addOption(casesOption(["tpcb", "update-indexed", "million-transactions", "update-indexed-x10"]))
  .addOption(repeatOption())
  .parse()
  .opts<{ cases: CaseName[]; repeat: number; json?: boolean }>();

async function compressed({ walDir, name }: Workload): Promise<string> {
  const archive = join(dirname(walDir), "gzip");
  const script = `ls "$0" | xargs -P 2 -I {} sh -c 'gzip < "$0/{}" > "$1/{}.gz"' "$0" "$1"`;
  await buildOnce(archive, `a gzip archive of ${name}`, async (into) => {
    await run("sh", ["-c", script, walDir, into]);
  });
  return archive;
}

/** The workload's base as a snapshot that a server can start: with its checkpoint in pg_wal. */
function snapshotIn(folder: string, { baseDir, walDir }: Workload): string {
  const snapshot = join(folder, "snapshot");
  mkdirSync(join(snapshot, "pg_wal"), { recursive: true });
  for (const name of readdirSync(baseDir))
    if (name !== "pg_wal") symlinkSync(join(baseDir, name), join(snapshot, name));
  const first = segmentNames(walDir)[0] as string;
  copyFileSync(join(walDir, first), join(snapshot, "pg_wal", first));
  return snapshot;
}

async function measure(workload: Workload, binDir: string, folder: string): Promise<Row> {
  const { walDir, startLsn, endLsn, walBytes, name } = workload;
  const [archive, snapshot] = [await compressed(workload), snapshotIn(folder, workload)];
  const expanded = join(folder, "expanded");
  const peer = `mkdir "$1" && cd "$0" && for f in *.gz; do gunzip < $f > "$1/\${f%.gz}"; done &&
    "$2" --quiet -p "$1" -s ${startLsn} -e ${endLsn}`;
  const verify = ["verify", snapshot, archive];
  const targets = ["targets", snapshot, walDir];
  const commands = [
    ["sh", "-c", peer, archive, expanded, join(binDir, "pg_waldump")],
    ...[verify, ["stats", walDir], targets].map((args) => [
      process.execPath,
      WALAHEAD_BIN,
      ...args,
      "--json",
    ]),
  ];
  const samples = await interleave(commands, options.repeat, async ([program = "", ...args]) => {
    const began = performance.now();
    await run(program, args);
    const seconds = (performance.now() - began) / 1000;
    rmSync(expanded, { recursive: true, force: true });
    return seconds;
  });
  const [peerSeconds = 0, verifySeconds = 0, statsSeconds = 0, targetsSeconds = 0] =
    samples.map(median);
  return {
    ...{ case: name, walBytes, peerSeconds, verifySeconds, statsSeconds, targetsSeconds },
    verifyBytes: await peakResidentBytes(verify),
    targetsBytes: await peakResidentBytes(targets),
  };
}

await runBenchmark(async () => {
  const installation = requireInstallation();
  const rows: Row[] = [];
  for (const name of options.cases) {
    const workload = await loadWorkload(installation, name);
    progress(`case ${name}`);
    const folder = temporaryFolder("verify");
    rows.push(await measure(workload, installation.binDir, folder.path).finally(folder.remove));
  }
  printResults(rows, COLUMNS, options);
});
