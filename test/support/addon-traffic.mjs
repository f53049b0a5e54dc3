// `node addon-traffic.mjs JSON` uses every part of the library, and prints what crossed the addon's
// boundary: for each function, the options that it read and the values that it gave back.
import { execFileSync } from "node:child_process";
import { openSync, readFileSync, writeFileSync } from "node:fs";

import * as walahead from "walahead";
import { addon } from "../../dist/core/addon.js";
import { runJob } from "../../dist/core/job.js";

import { parseSegmentName, segmentName } from "../../dist/postgres/segment-names.js";

import { dump } from "../../dist/wal/dump.js";

const { pgdata, index, heap, folder } = JSON.parse(process.argv[2]);
const traffic = {};

const isPlain = (value) => value?.constructor === Object;

/** A value as JSON can hold it: what is no plain object, array or scalar gives only its kind. */
function shapeOf(value) {
  if (Array.isArray(value)) return { items: value.slice(0, 20).map(shapeOf) };
  if (isPlain(value)) {
    return {
      fields: Object.fromEntries(
        Object.entries(value).map(([name, each]) => [name, shapeOf(each)]),
      ),
    };
  }
  if (value === null || typeof value !== "object") {
    return {
      kind: value === null ? "null" : typeof value,
      text: typeof value === "string" ? value : undefined,
    };
  }
  return { kind: value.constructor?.name ?? "Handle" };
}

function watchReads(value, read) {
  if (Array.isArray(value)) return value.map((each) => watchReads(each, read));
  if (!isPlain(value)) return value;
  const get = (target, name) => {
    read[name] = true;
    return target[name];
  };
  return new Proxy(value, { get });
}

for (const [name, binding] of Object.entries(addon())) {
  traffic[name] = { read: [], results: [] };
  const { read, results } = traffic[name];
  addon()[name] = (...args) => {
    while (read.length < args.length) read.push({});
    const result = binding(...args.map((arg, i) => watchReads(arg, read[i])));
    if (!result?.poll) results.push(shapeOf(result));
    else {
      result.result.then((value) =>
        results.push({
          fields: { ...shapeOf(result).fields, result: { promised: shapeOf(value) } },
        }),
      );
    }
    return result;
  };
}

await walahead.stats(readFileSync(`${pgdata}/pg_wal/000000010000000000000010`));
await walahead.stats(Buffer.from("rmgr: Heap len (rec/tot): 54/54, tx: 7, lsn: 0/28, desc: LOCK"));
await walahead.capture(pgdata, { output: `${folder}/trace` });
for await (const _ of walahead.readWalBatches(pgdata, { rmgr: "Heap" }));
for await (const _ of walahead.readWal(pgdata, { limit: 1, mainData: true }));
await walahead.findTargets(pgdata);
await walahead.verify(pgdata);
execFileSync("tar", ["-cf", `${folder}/base.tar`, "-C", pgdata, "PG_VERSION", "global"]);
await walahead.verify(`${folder}/base.tar`);
await runJob(() => addon().expandFile(`${folder}/trace`, `${folder}/expanded`), {});
await dump(pgdata, openSync(`${folder}/dump`, "w"));
await walahead.replay(pgdata, { engine: "pread" });
await walahead.analyze(pgdata, { html: `${folder}/report.html` });
for (const format of ["fio", "oracleGeneral"])
  await walahead.exportWal(pgdata, { format, output: `${folder}/${format}` });
for await (const _ of walahead.prefetchDecisions(pgdata));
const own = { name: "own", create: (capacity) => new walahead.RecentWindow(capacity) };
await walahead.lookup(pgdata, { policy: ["hash", own], capacities: [4] });
await walahead.warm({ pgdata });
await walahead.status({ pgdata });
await walahead.probe({ pgdata });
const stop = new AbortController();
await walahead.follow({ pgdata, signal: stop.signal, onStatus: () => stop.abort() });
addon().lockHolder(pgdata);
addon().isStopped(pgdata);
addon().runningClusters();
addon().faultInDsn("a=");
addon().freeMemory("");
addon().availableCores("");
addon().releases();
writeFileSync(`${folder}/postgresql.conf`, "bgwriter_flush_after = 8kB");
const [setting] = addon().readSettings(pgdata, { file: `${folder}/postgresql.conf` });
addon().settingSize(setting, 1);
addon().settingIsOn(setting);
addon().settingLine("a", "b");
addon().dataDirectoryIn(`${folder}/postgresql.conf`);
addon().isWrappedRestoreCommand(addon().wrapRestoreCommand("cp %f %p", "walahead-restore"));
addon().postmasterOf(pgdata);
addon().lockFolder(folder);
addon().restoreMark();
addon().dirtyBytes();
writeFileSync(`${pgdata}/postgresql.conf`, "");
addon().lastStart(pgdata, {});
const planned = [["recovery_target_name", "absent"]];
await runJob(() => addon().findObstacles({ pgdata, wal: [], planned }), {});
await runJob(() => addon().recoveryOutcome({ pgdata, isPromoted: false }), {});
addon().deviceSizes(pgdata);
await runJob(() => addon().tryDisk(folder, 0.1), {});
writeFileSync(`${folder}/postgresql.conf`, "restore_command = 'cp %f %p'");
addon().clusterRestoreCommand(pgdata, 18, { file: `${folder}/postgresql.conf` });
await walahead.pageCache("status", heap);
await walahead.scanIndex({ index, heap, keyType: "int4", pages: true, onRows() {} });
await walahead.joinIndexes({
  index,
  heap,
  innerIndex: index,
  innerHeap: heap,
  keyType: "int4",
  innerKeyType: "int4",
});
parseSegmentName(segmentName(1, 0n, 2 ** 20), 2 ** 20);

const prefetcher = new walahead.Prefetcher();
prefetcher.push(0, prefetcher.addFile(heap), 0);
prefetcher.pushBatch({
  positions: BigUint64Array.of(1n),
  files: Uint32Array.of(0),
  blocks: Uint32Array.of(1),
});
prefetcher.advance(1);
await prefetcher.settled();

for (const recent of [new walahead.RecentWindow(), new walahead.RecentHash()]) {
  const key = { tablespace: 1, database: 2, relation: 3, block: 4 };
  recent.remember(key);
  recent.has(key);
  recent.rememberAll(Uint32Array.of(1, 2, 3, 4));
}

new walahead.BatchRing({ load: () => [0] }).next();
const stream = new walahead.ReadStream(heap, () => 0, { skipRepeats: false });
await stream.next();
stream.reset();
await stream.nextBatch();
stream.stats;

console.log(JSON.stringify(traffic));
