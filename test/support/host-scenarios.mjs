// The children of host-safety.test.ts: `node host-scenarios.mjs NAME JSON` prints one JSON result.
import { once } from "node:events";
import {
  closeSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { gunzipSync } from "node:zlib";
import * as walahead from "walahead";
import { wrongValues, wrongValuesToAddon } from "./wrong-values.mjs";

const {
  analyze,
  capture,
  follow,
  pageCache,
  Prefetcher,
  RecentWindow,
  readWalBatches,
  replay,
  scanIndex,
  stats,
  warm,
} = walahead;

const startWorker = (name, argument) =>
  new Worker(new URL(import.meta.url), { workerData: [name, argument] });

/** Starts work of every kind, none of which ever ends. */
function keepBusy({ pgdata, index, heap }) {
  const forever = async (work) => {
    for (;;) await work();
  };
  const prefetcher = new Prefetcher({ maxIops: 1 });
  prefetcher.push(0, prefetcher.addFile(heap), 0);
  const hungArchive = { start: "0/1000028", restoreCommand: "sleep 60; cp %f %p" };
  return Promise.all([
    replay(pgdata, { repeat: 1000, engine: "pread" }),
    stats([], hungArchive),
    follow({ pgdata }),
    forever(() => analyze(pgdata)),
    forever(() => analyze(pgdata, { policy: { name: "own", create: () => new RecentWindow() } })),
    forever(() => scanIndex({ index, heap })),
    forever(async () => {
      for await (const _ of readWalBatches("demo")) await sleep(1);
    }),
  ]);
}

const scenarios = {
  wrongValues,
  wrongValuesToAddon,

  async exitInMidRun(inputs) {
    setTimeout(() => process.exit(0), 500);
    await keepBusy(inputs);
  },

  async busyWorker(inputs) {
    const work = keepBusy(inputs);
    parentPort.postMessage("started");
    await work;
  },

  async terminateWorkers(inputs) {
    let terminated = 0;
    for (; terminated < 12; terminated++) {
      const worker = startWorker("busyWorker", inputs);
      await once(worker, "message");
      await sleep(terminated ** 2);
      await worker.terminate();
    }
    return { terminated };
  },

  async digestWorker({ pgdata }) {
    parentPort.postMessage((await replay(pgdata, { policy: "merged" })).policies[0].digest);
  },

  async parallelWorkers(inputs) {
    const workers = Array.from({ length: 4 }, () => startWorker("digestWorker", inputs));
    return (await Promise.all(workers.map((worker) => once(worker, "message")))).flat();
  },

  async dropHandles({ heap }) {
    const count = (what) => readdirSync(`/proc/self/${what}`).length;
    const useAndDrop = async () => {
      await readWalBatches("demo").next();
      await new walahead.ReadStream(heap, () => 0, { engine: "pread" })
        .next({ signal: AbortSignal.timeout(50) })
        .catch(() => {});
      new Prefetcher().addFile(heap);
    };
    await readFile(heap);
    const [threads, files] = [count("task"), count("fd")];
    for (let i = 0; i < 5; i++) await useAndDrop();
    for (let i = 0; i < 100 && (count("task") > threads || count("fd") > files); i++) {
      globalThis.gc();
      await sleep(20);
    }
    return { leakedThreads: count("task") - threads, leakedFiles: count("fd") - files };
  },

  async exhaustDescriptors({ pgdata, index, heap }) {
    const output = join(tmpdir(), "trace");
    const jobs = [
      () => stats(pgdata),
      () => replay(pgdata, { policy: "merged" }),
      () => analyze(pgdata),
      () => capture(pgdata, { output }).then(() => rmSync(output)),
      () => warm({ pgdata }),
      () => scanIndex({ index, heap }),
      () => pageCache("status", heap),
    ];
    for (const job of jobs) await job();
    const held = [];
    try {
      for (;;) held.push(openSync(heap));
    } catch {}
    const failures = [];
    for (let spare = 0; spare < 6; spare++, closeSync(held.pop())) {
      for (const job of jobs) await job().catch((error) => failures.push(error.message));
    }
    for (const fd of held) closeSync(fd);
    for (const job of jobs) await job();
    return { failures, recovered: true };
  },

  async changeWalUnderReader({ how }) {
    const folder = mkdtempSync(join(tmpdir(), "wal-"));
    const paths = readdirSync("demo").map((name) => {
      const path = join(folder, name.slice(0, 24));
      writeFileSync(path, gunzipSync(readFileSync(join("demo", name))));
      return path;
    });
    const whole = (await stats(folder)).records;
    const [first, second] = paths.map((path) => readFileSync(path));
    const outcomes = [];
    for (let delay = 0; delay < 12; delay++) {
      writeFileSync(paths[1], second);
      const reading = stats(folder).catch(({ code }) => ({ records: 0, endReason: code }));
      if (delay > 0) await sleep(delay);
      if (how === "recycled") writeFileSync(paths[1], first, { flag: "r+" });
      else truncateSync(paths[1], 4096);
      const { records, endReason } = await reading;
      outcomes.push({ records, endReason });
    }
    rmSync(folder, { recursive: true });
    return { whole, outcomes };
  },

  async shareThreadPool() {
    const controller = new AbortController();
    const run = replay("demo", { repeat: 1000, signal: controller.signal }).catch(() => {});
    let fileReadsDuringReplay = 0;
    for (; fileReadsDuringReplay < 20; fileReadsDuringReplay++) await readFile("package.json");
    const signalHandlers = process
      .eventNames()
      .filter((name) => String(name).startsWith("SIG")).length;
    controller.abort();
    await run;
    return { fileReadsDuringReplay, signalHandlers };
  },

  leaveUnclosed() {
    let threads = 0;
    for (let i = 0; i < 40; i++) new walahead.RecentHash(2 ** 20);
    for (let i = 0; i < 150; i++) {
      new Prefetcher();
      threads = Math.max(threads, readdirSync("/proc/self/task").length);
    }
    return { megabytes: process.resourceUsage().maxRSS / 1024, threads };
  },

  async loadFailure({ platform }) {
    if (platform) Object.defineProperty(process, "platform", { value: platform });
    return stats("demo").catch(({ code, message }) => ({ code, message }));
  },
};

const [name, argument] = isMainThread ? [process.argv[2], JSON.parse(process.argv[3])] : workerData;
const result = await scenarios[name](argument);
if (isMainThread) console.log(JSON.stringify(result));
