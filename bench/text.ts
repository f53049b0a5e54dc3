// Reading text: the processor time of `stats` on each format, perhaps beside another build's.

import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { temporaryFolder } from "../test/harness/postgres/index.js";
import { WALAHEAD_BIN } from "../test/harness/walahead-command.js";
import {
  benchmarkCommand,
  listOption,
  positiveInteger,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import { peakResidentBytes } from "./support/peak-memory.js";
import {
  type Column,
  formatCount,
  formatMegabytes,
  formatRatio,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
} from "./support/report.js";

const FIXTURE = fileURLToPath(new URL("../test/fixtures/18", import.meta.url));
const TICKS_PER_SECOND = 100;

const walahead = (bin: string, ...args: string[]): string =>
  execFileSync(process.execPath, [bin, ...args], { maxBuffer: 2 ** 28, stdio: "pipe" }).toString();
const dumped = (format: string): string =>
  walahead(WALAHEAD_BIN, "dump", join(FIXTURE, "wal"), "--format", format);
/** Without the one message whose payload is most of the fixture's listing. */
const listing = (name: string): string =>
  gunzipSync(readFileSync(join(FIXTURE, name)))
    .toString()
    .replace(/^rmgr: LogicalMessage.*\n/gm, "");
const typed = (): string =>
  `relation,block\n${Array.from({ length: 5000 }, (_, i) => `${16400 + (i % 7)},${(i * 7919) % 100_000}\n`).join("")}`;

const SAMPLES: Record<string, () => string> = {
  pg_waldump: () => listing("waldump.txt.gz"),
  "pg_waldump-b": () => listing("waldump-blocks.txt.gz"),
  text: () => dumped("text"),
  csv: () => dumped("csv"),
  jsonl: () => dumped("jsonl"),
  "typed-csv": typed,
};

interface Row {
  format: string;
  bytes: number;
  records: number;
  seconds: number;
  peakBytes: number;
  otherSeconds: number | null;
}

const COLUMNS: Column<Row>[] = [
  { title: "format", cell: (row) => row.format, align: "left" },
  { title: "MB", cell: (row) => formatMegabytes(row.bytes) },
  { title: "records", cell: (row) => formatCount(row.records) },
  { title: "CPU seconds", cell: (row) => formatSeconds(row.seconds) },
  { title: "peak MB", cell: (row) => formatMegabytes(row.peakBytes) },
  { title: "the other's", cell: (row) => formatSeconds(row.otherSeconds) },
  {
    title: "speed against it",
    cell: (row) => formatRatio(row.otherSeconds && row.otherSeconds / row.seconds),
  },
];

const options = benchmarkCommand("bench:text", "Times stats on each kind of text.")
  .addOption(listOption("--formats <list>", Object.keys(SAMPLES), Object.keys(SAMPLES)))
  .option("--megabytes <n>", "the size of each file", positiveInteger, 200)
  .option("--against <file>", "bin/walahead.js of another build")
  .addOption(repeatOption(5))
  .parse()
  .opts<{
    formats: string[];
    megabytes: number;
    against?: string;
    repeat: number;
    json?: boolean;
  }>();

/** Repeats the sample, each time 4 GB further on in the WAL. */
function writeCopies(path: string, sample: string): void {
  const header = /^(?:lsn|relation),.*\n/.exec(sample)?.[0] ?? "";
  appendFileSync(path, header);
  for (let high = 0; statSync(path).size < options.megabytes * 2 ** 20; high++) {
    appendFileSync(
      path,
      sample
        .slice(header.length)
        .replace(/(^|lsn: |prev |"lsn":")0\//gm, `$1${high.toString(16)}/`),
    );
  }
}

/** Of all the child processes that have ended. */
function childSeconds(): number {
  const fields = readFileSync("/proc/self/stat", "utf8").replace(/.*\) /, "").split(" ");
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

async function measure(format: string, path: string): Promise<Row> {
  let records = 0;
  const bins = options.against ? [WALAHEAD_BIN, options.against] : [WALAHEAD_BIN];
  const [ours = [], others] = await interleave(bins, options.repeat, (bin) => {
    const before = childSeconds();
    const counted = JSON.parse(walahead(bin, "stats", path, "--json")).records;
    if (records !== 0 && counted !== records) throw new Error(`the builds differ on ${format}`);
    records = counted;
    return childSeconds() - before;
  });
  return {
    format,
    bytes: statSync(path).size,
    records,
    seconds: median(ours),
    peakBytes: await peakResidentBytes(["stats", path]),
    otherSeconds: others ? median(others) : null,
  };
}

await runBenchmark(async () => {
  const path = join(temporaryFolder("text").path, "input");
  const rows: Row[] = [];
  for (const format of options.formats) {
    progress(format);
    writeCopies(path, (SAMPLES[format] as () => string)());
    rows.push(await measure(format, path));
    rmSync(path);
  }
  printResults(rows, COLUMNS, options);
});
