// Index scans with and without prefetching, beside a real PostgreSQL 18 and fio on the same files.

import { Option } from "commander";
import { type JoinOptions, joinIndexes, type ScanOptions, scanIndex } from "../lib/index.js";
import { benchDir } from "../test/harness/disks/bench-dir.js";
import { evict, preload } from "../test/harness/disks/device.js";
import { Cluster, requireInstallation, run } from "../test/harness/postgres/index.js";
import { onlyPlans } from "../test/harness/postgres/index-scans.js";
import {
  benchmarkCommand,
  listOption,
  positiveInteger,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import { type Files, filesOf, INDEX_CASES, type IndexCase, SET_UP } from "./support/index-cases.js";
import {
  type Column,
  formatCount,
  formatPercent,
  formatRatio,
  interleave,
  median,
  printResults,
  progress,
  summarize,
} from "./support/report.js";

const VARIANTS = {
  off: { prefetch: false },
  yield: {},
  "no-yield": { yield: false },
  pread: { engine: "pread" },
  direct: { direct: true },
  "direct-off": { direct: true, prefetch: false },
  "direct-no-yield": { direct: true, yield: false },
} satisfies Record<string, Partial<ScanOptions>>;

const CACHES = ["heap-cold", "all-cold", "warm"] as const;
const CONTENDERS = ["postgres", ...Object.keys(VARIANTS), "fio"];
const CASES = Object.keys(INDEX_CASES);
const LIMITS = ["none", "100", "1"];

interface Setting {
  case: keyof typeof INDEX_CASES;
  cache: (typeof CACHES)[number];
  limit: number | undefined;
}

interface Sample {
  seconds: number;
  rows?: number;
  heapReads?: number;
  heapHits?: number;
  indexReads?: number;
  ioWaitSeconds?: number;
  distance?: number;
  resets?: number;
}

interface Row extends Setting, Sample {
  contender: string;
  spread: number;
  timesPostgres?: number;
  shareOfFio?: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "case", cell: (row) => row.case, align: "left" },
  { title: "cache", cell: (row) => row.cache, align: "left" },
  { title: "limit", cell: (row) => formatCount(row.limit) },
  { title: "contender", cell: (row) => row.contender, align: "left" },
  { title: "ms", cell: (row) => (row.seconds * 1000).toFixed(1) },
  {
    title: "I/O ms",
    cell: (row) => (row.ioWaitSeconds ? (row.ioWaitSeconds * 1000).toFixed(1) : "-"),
  },
  { title: "spread", cell: (row) => formatPercent(row.spread) },
  { title: "vs postgres", cell: (row) => formatRatio(row.timesPostgres) },
  { title: "of fio", cell: (row) => formatPercent(row.shareOfFio) },
  { title: "rows", cell: (row) => formatCount(row.rows) },
  { title: "heap", cell: (row) => formatCount(row.heapReads) },
  { title: "hits", cell: (row) => formatCount(row.heapHits) },
  { title: "index", cell: (row) => formatCount(row.indexReads) },
  { title: "distance", cell: (row) => row.distance?.toFixed(1) ?? "-" },
  { title: "resets", cell: (row) => formatCount(row.resets) },
];

const options = benchmarkCommand("bench:index", "Time index scans against PostgreSQL 18 and fio.")
  .addOption(listOption("--cases <list>", CASES, CASES))
  .addOption(listOption("--caches <list>", CACHES, CACHES))
  .addOption(listOption("--limits <list>", LIMITS, LIMITS))
  .addOption(
    listOption("--contenders <list>", CONTENDERS, ["postgres", "off", "yield", "no-yield", "fio"]),
  )
  .addOption(
    new Option("--depth <n>", "reads in flight, for walahead and fio")
      .default(64)
      .argParser(positiveInteger),
  )
  .option("--no-limit-hint", "do not tell the look-ahead about the limit")
  .addOption(repeatOption())
  .parse()
  .opts<{
    cases: Setting["case"][];
    caches: Setting["cache"][];
    limits: string[];
    contenders: string[];
    depth: number;
    limitHint: boolean;
    repeat: number;
    json?: boolean;
  }>();

async function prepareCache(files: Files[], cache: Setting["cache"]): Promise<void> {
  await (cache === "warm" ? preload : evict)(...files.map(({ heap }) => heap));
  await (cache === "all-cold" ? evict : preload)(...files.map(({ index }) => index));
}

/** Like walahead, the server starts with none of the pages in its own buffers. */
async function timeServer(
  cluster: Cluster,
  { query, scans, options: { join, indexOnly } = {} }: IndexCase,
  limit?: number,
): Promise<Sample> {
  await cluster.sql(onlyPlans({ indexOnly, nestedLoop: join === "anti" }));
  for (const name of scans.flat()) {
    await cluster.sql("select pg_buffercache_evict_relation($1)", [name]);
  }
  const [explained] = await cluster.value<
    [{ Plan: { "Actual Rows": number }; "Execution Time": number }]
  >(`explain (analyze, timing off, buffers off, format json) ${query} limit ${limit ?? "all"}`);
  return { seconds: explained["Execution Time"] / 1000, rows: explained.Plan["Actual Rows"] };
}

async function timeWalahead(
  files: Files[],
  variant: Partial<Omit<JoinOptions, "onRows">>,
  limit?: number,
): Promise<Sample> {
  const [outer, inner] = files as [Files, Files?];
  const { depth: ioConcurrency, limitHint } = options;
  const first = { ...outer, keyType: "int4", ioConcurrency, limit, limitHint, ...variant } as const;
  const join =
    inner &&
    (await joinIndexes({
      ...first,
      innerIndex: inner.index,
      innerHeap: inner.heap,
      innerKeyType: "int4",
    }));
  const scan = join?.inner ?? (await scanIndex(first));
  const { seconds, ioWaitSeconds, rows } = join ?? scan;
  const { heapReads, heapHits, indexReads, prefetch } = scan;
  return {
    seconds,
    ioWaitSeconds,
    rows,
    heapReads,
    heapHits,
    indexReads,
    distance: prefetch.distance,
    resets: prefetch.resets,
  };
}

/** Every page of the file once, in random order and past the cache: what the device can do. */
async function timeFio(file: string): Promise<Sample> {
  const job = ["--name=heap", `--filename=${file}`, "--readonly", "--rw=randread", "--bs=8k"];
  const engine = ["--ioengine=libaio", "--direct=1", `--iodepth=${options.depth}`];
  const { read } = JSON.parse(await run("fio", [...job, ...engine, "--output-format=json"]))
    .jobs[0];
  return { seconds: read.total_ios / read.iops, heapReads: read.total_ios };
}

async function measure(cluster: Cluster, setting: Setting): Promise<Row[]> {
  const indexCase: IndexCase = INDEX_CASES[setting.case];
  const files = await filesOf(cluster, indexCase);
  const suitsFio = setting.case === "random" && setting.cache !== "warm" && !setting.limit;
  const contenders = options.contenders.filter((name) => name !== "fio" || suitsFio);
  const samples = await interleave(contenders, options.repeat, async (contender) => {
    await prepareCache(files, setting.cache);
    if (contender === "postgres") return timeServer(cluster, indexCase, setting.limit);
    if (contender === "fio") return timeFio(files[0]?.heap as string);
    const variant = VARIANTS[contender as keyof typeof VARIANTS];
    const warmIndex = setting.cache !== "all-cold";
    return timeWalahead(files, { ...variant, ...indexCase.options, warmIndex }, setting.limit);
  });
  if (new Set(samples.flat().flatMap(({ rows }) => rows ?? [])).size > 1) {
    throw new Error(`the contenders disagree on the number of rows in case ${setting.case}`);
  }
  const secondsOf = (name: string) =>
    samples[contenders.indexOf(name)]?.map((each) => each.seconds);
  const [postgres, fio] = [secondsOf("postgres"), secondsOf("fio")];
  return contenders.map((contender, i) => {
    const { median: seconds, spread } = summarize(secondsOf(contender) ?? []);
    const timesPostgres = postgres && median(postgres) / seconds;
    const shareOfFio = fio && median(fio) / seconds;
    return {
      ...setting,
      contender,
      ...samples[i]?.toSorted((a, b) => a.seconds - b.seconds)[options.repeat >> 1],
      seconds,
      spread,
      timesPostgres,
      shareOfFio,
    };
  });
}

function* settings(): Generator<Setting> {
  for (const name of options.cases) {
    for (const cache of options.caches) {
      for (const limit of INDEX_CASES[name].scans.length > 1 ? ["none"] : options.limits) {
        yield { case: name, cache, limit: limit === "none" ? undefined : Number(limit) };
      }
    }
  }
}

await runBenchmark(async () => {
  const cluster = await Cluster.create(requireInstallation(18), {
    parent: benchDir(),
    checksums: true,
    settings: { autovacuum: false, wal_level: "minimal", max_wal_senders: 0 },
  });
  try {
    progress("Building the tables ...");
    await cluster.start();
    await cluster.execute(...SET_UP);
    // Left to the kernel, this write-back would compete with the first cases.
    await run("sync", ["--file-system", cluster.dataDir]);
    const rows: Row[] = [];
    for (const setting of settings()) {
      progress(`${setting.case}, ${setting.cache}, limit ${setting.limit ?? "none"}`);
      rows.push(...(await measure(cluster, setting)));
    }
    printResults(rows, COLUMNS, options);
  } finally {
    await cluster.dispose();
  }
});
