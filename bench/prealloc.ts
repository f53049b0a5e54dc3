// What a reserve of WAL segments saves a bulk load, and what it costs a checkpoint.

import { setTimeout as sleep } from "node:timers/promises";
import type { PreallocateResult } from "../lib/index.js";
import { withDisk } from "../test/harness/disks/disks.js";
import {
  Cluster,
  type CreateOptions,
  requireInstallation,
  run,
} from "../test/harness/postgres/index.js";
import { WALAHEAD_BIN } from "../test/harness/walahead-command.js";
import {
  benchmarkCommand,
  positiveInteger,
  repeatOption,
  runBenchmark,
} from "./support/command.js";
import {
  type Column,
  formatCount,
  formatPercent,
  formatRatio,
  formatSeconds,
  interleave,
  median,
  printResults,
  progress,
  summarize,
} from "./support/report.js";

interface Row {
  work: "load" | "checkpoint";
  reserve: number;
  segmentMb: number;
  seconds: number;
  spread: number;
  /** How many times as fast as with no reserve. */
  speedUp: number;
  worstCommitSeconds?: number;
  createdByServer?: number;
  preallocSeconds?: number;
}

type Sample = Omit<Row, "work" | "spread" | "speedUp">;

/** pgbench -i writes about 13 MB of WAL for each unit of scale. */
const RESERVE_MB_PER_SCALE = 16;
const COMMIT_PAUSE_MS = 2;
/** A checkpoint's cost follows the number of files, so small segments show it with less disk. */
const CHECKPOINT_RESERVES_MB = [0, 64, 1024];
const CHECKPOINTS_PER_REPEAT = 10;
/** Durable, with no checkpoint that would recycle segments in mid-measurement. */
const SETTINGS = { fsync: true, autovacuum: false, max_wal_size: "1TB", checkpoint_timeout: "1d" };

const milliseconds = (seconds?: number) =>
  seconds === undefined ? "-" : (seconds * 1e3).toFixed(1);

const COLUMNS: Column<Row>[] = [
  { title: "work", cell: (row) => row.work, align: "left" },
  { title: "reserve", cell: (row) => `${formatCount(row.reserve)} x ${row.segmentMb} MB` },
  { title: "time ms", cell: (row) => milliseconds(row.seconds) },
  { title: "spread", cell: (row) => formatPercent(row.spread) },
  { title: "vs none", cell: (row) => formatRatio(row.speedUp) },
  { title: "worst commit ms", cell: (row) => milliseconds(row.worstCommitSeconds) },
  { title: "server created", cell: (row) => formatCount(row.createdByServer) },
  { title: "prealloc s", cell: (row) => formatSeconds(row.preallocSeconds) },
];

const options = benchmarkCommand("bench:prealloc", "Time pgbench -i with and without a reserve.")
  .option("--scale <n>", "pgbench's scale", positiveInteger, 50)
  .addOption(repeatOption())
  .parse()
  .opts<{ scale: number; repeat: number; json?: boolean }>();

async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** A new running cluster with that reserve, and nothing of initdb's left to write back. */
async function startWithReserve(reserveMb: number, create: CreateOptions) {
  const cluster = await Cluster.create(requireInstallation(), create);
  const action = reserveMb > 0 ? ["--size", `${reserveMb}MB`] : ["--reclaim"];
  const args = [WALAHEAD_BIN, "prealloc", "--pgdata", cluster.dataDir, "--json", ...action];
  await run("sync", ["--file-system", cluster.dataDir]);
  const made: PreallocateResult = JSON.parse(await run(process.execPath, args));
  await cluster.start();
  await cluster.sql("create table probe (n int)");
  return { cluster, made };
}

/** Commits one row after another, as an application would, until told to stop. */
async function worstCommit(cluster: Cluster, stop: AbortSignal): Promise<number> {
  let worst = 0;
  while (!stop.aborted) {
    worst = Math.max(worst, await timed(() => cluster.sql("insert into probe values (1)")));
    await sleep(COMMIT_PAUSE_MS);
  }
  return worst;
}

async function measureLoad(reserveMb: number, parent: string): Promise<Sample> {
  progress(`pgbench -i at scale ${options.scale}, with a reserve of ${reserveMb} MB`);
  // At this level the server logs each segment that it creates.
  const settings = { ...SETTINGS, log_min_messages: "debug2" };
  const { cluster, made } = await startWithReserve(reserveMb, { parent, settings });
  try {
    const loading = new AbortController();
    const load = () => cluster.tool("pgbench", ["-i", "-q", "-s", String(options.scale)]);
    const [seconds, worstCommitSeconds] = await Promise.all([
      timed(load).finally(() => loading.abort()),
      worstCommit(cluster, loading.signal),
    ]);
    return {
      reserve: made.reserve,
      segmentMb: 16,
      seconds,
      worstCommitSeconds,
      createdByServer: cluster.log().split("done creating and filling new WAL file").length - 1,
      preallocSeconds: reserveMb > 0 ? made.seconds : undefined,
    };
  } finally {
    await cluster.dispose();
  }
}

/** Each checkpoint has one used segment to deal with, and little else. */
async function measureCheckpoints(parent: string): Promise<Sample[][]> {
  progress("checkpoints");
  const servers = [];
  try {
    for (const reserveMb of CHECKPOINT_RESERVES_MB) {
      servers.push(await startWithReserve(reserveMb, { parent, segmentMb: 1, settings: SETTINGS }));
    }
    const rounds = options.repeat * CHECKPOINTS_PER_REPEAT;
    return await interleave(servers, rounds, async ({ cluster, made }) => {
      const commit = "insert into probe values (1)";
      await cluster.execute(commit, "select pg_switch_wal()", commit);
      const seconds = await timed(() => cluster.sql("checkpoint"));
      return { reserve: made.reserve, segmentMb: 1, seconds };
    });
  } finally {
    for (const { cluster } of servers) await cluster.dispose();
  }
}

/** The first contender is the one with no reserve. */
function toRows(work: Row["work"], contenders: Sample[][]): Row[] {
  const times = contenders.map((samples) => summarize(samples.map((sample) => sample.seconds)));
  return contenders.map((samples, index) => {
    const middle = (field: keyof Sample) => {
      const values = samples.flatMap((sample) => sample[field] ?? []);
      return values.length > 0 ? median(values) : undefined;
    };
    const { median: seconds, spread } = times[index] as (typeof times)[number];
    return {
      work,
      ...(samples[0] as Sample),
      seconds,
      spread,
      speedUp: (times[0]?.median ?? seconds) / seconds,
      worstCommitSeconds: middle("worstCommitSeconds"),
      createdByServer: middle("createdByServer"),
      preallocSeconds: middle("preallocSeconds"),
    };
  });
}

await runBenchmark(() =>
  withDisk(undefined, async ({ path }) => {
    const reserves = [0, options.scale * RESERVE_MB_PER_SCALE];
    const loads = await interleave(reserves, options.repeat, (mb) => measureLoad(mb, path));
    const checkpoints = await measureCheckpoints(path);
    printResults(
      [...toRows("load", loads), ...toRows("checkpoint", checkpoints)],
      COLUMNS,
      options,
    );
  }),
);
