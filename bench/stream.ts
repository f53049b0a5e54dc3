// ReadStream beside fs.readSync, on every block of a file in random order.

import { randomBytes } from "node:crypto";
import { appendFileSync, closeSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "../lib/index.js";
import { benchDir } from "../test/harness/disks/bench-dir.js";
import { evict, preload } from "../test/harness/disks/device.js";
import { temporaryFolder } from "../test/harness/postgres/index.js";
import { benchmarkCommand, listOption, repeatOption, runBenchmark } from "./support/command.js";
import {
  type Column,
  formatPercent,
  formatRatio,
  interleave,
  median,
  printResults,
  summarize,
} from "./support/report.js";

const MB = 2 ** 20;
const FILE_BYTES = 256 * MB;
const CACHES = ["cold", "warm"];

/** Each returns the sum of the pages' first bytes. */
type Reader = (path: string, blocks: number[], blockSize: number) => number | Promise<number>;

function streamOf(path: string, blocks: number[], blockSize: number): ReadStream {
  let at = 0;
  return new ReadStream(path, () => blocks[at++], { blockSize, skipRepeats: false });
}

const READERS: Record<string, Reader> = {
  readSync(path, blocks, blockSize) {
    const [file, page] = [openSync(path, "r"), new Uint8Array(blockSize)];
    let sum = 0;
    for (const block of blocks) {
      readSync(file, page, 0, blockSize, block * blockSize);
      sum += page[0] as number;
    }
    closeSync(file);
    return sum;
  },
  async nextBatch(path, blocks, blockSize) {
    using stream = streamOf(path, blocks, blockSize);
    const into = new Uint8Array(MB);
    let sum = 0;
    for (
      let batch = await stream.nextBatch({ into });
      batch;
      batch = await stream.nextBatch({ into })
    )
      for (let at = 0; at < batch.data.length; at += blockSize) sum += batch.data[at] as number;
    return sum;
  },
  async next(path, blocks, blockSize) {
    using stream = streamOf(path, blocks, blockSize);
    let sum = 0;
    for await (const { data } of stream) sum += data[0] as number;
    return sum;
  },
};

interface Row {
  cache: string;
  blockSize: number;
  reader: string;
  microseconds: number;
  spread: number;
  speedup: number;
  cpuMicroseconds: number;
  cpuRatio: number;
}

const COLUMNS: Column<Row>[] = [
  { title: "cache", cell: (row) => row.cache, align: "left" },
  { title: "block", cell: (row) => `${row.blockSize / 1024} kB` },
  { title: "reader", cell: (row) => row.reader, align: "left" },
  { title: "µs a page", cell: (row) => row.microseconds.toFixed(2) },
  { title: "spread", cell: (row) => formatPercent(row.spread) },
  { title: "vs readSync", cell: (row) => formatRatio(row.speedup) },
  { title: "CPU µs", cell: (row) => row.cpuMicroseconds.toFixed(2) },
  { title: "of readSync's", cell: (row) => formatRatio(row.cpuRatio) },
];

const options = benchmarkCommand("bench:stream", "Time ReadStream against fs.readSync.")
  .addOption(listOption("--caches <list>", CACHES, CACHES))
  .addOption(repeatOption(5))
  .parse()
  .opts<{ caches: string[]; repeat: number; json?: boolean }>();

function shuffled(count: number): number[] {
  const keys = new Uint32Array(randomBytes(4 * count).buffer);
  return Array.from({ length: count }, (_, block) => block).sort(
    (a, b) => (keys[a] as number) - (keys[b] as number),
  );
}

async function measure(path: string, cache: string, blockSize: number): Promise<Row[]> {
  // One pass over a cached file is too short to time.
  const passes = Array.from({ length: cache === "warm" ? 4 : 1 }, () =>
    shuffled(FILE_BYTES / blockSize),
  );
  const blocks = passes.flat();
  const sums = new Set<number>();
  const samples = await interleave(Object.values(READERS), options.repeat, async (read) => {
    await (cache === "cold" ? evict : preload)(path);
    // No reader is to pay for the garbage of the one before.
    gc?.();
    await sleep(100);
    const [began, before] = [performance.now(), process.cpuUsage()];
    sums.add(await read(path, blocks, blockSize));
    const { user, system } = process.cpuUsage(before);
    return {
      wall: ((performance.now() - began) * 1000) / blocks.length,
      cpu: (user + system) / blocks.length,
    };
  });
  if (sums.size > 1) throw new Error("the readers disagree on what the file holds");
  const figures = samples.map((runs) => ({
    wall: summarize(runs.map(({ wall }) => wall)),
    cpu: median(runs.map(({ cpu }) => cpu)),
  }));
  const peer = figures[0] as (typeof figures)[number];
  return figures.map(({ wall, cpu }, i) => ({
    cache,
    blockSize,
    reader: Object.keys(READERS)[i] as string,
    microseconds: wall.median,
    spread: wall.spread,
    speedup: peer.wall.median / wall.median,
    cpuMicroseconds: cpu,
    cpuRatio: cpu / peer.cpu,
  }));
}

await runBenchmark(async () => {
  const folder = temporaryFolder("stream", benchDir());
  try {
    const path = join(folder.path, "data");
    for (let bytes = 0; bytes < FILE_BYTES; bytes += MB) appendFileSync(path, randomBytes(MB));
    const rows: Row[] = [];
    for (const cache of options.caches) {
      for (const blockSize of [4096, 8192, 16384])
        rows.push(...(await measure(path, cache, blockSize)));
    }
    printResults(rows, COLUMNS, options);
  } finally {
    folder.remove();
  }
});
