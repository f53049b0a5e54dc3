// A tool with a log format of its own has its data file read ahead while it replays that log.
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Prefetcher, pageCache } from "walahead";

const BLOCK = 8192;
const BLOCKS = 4096;

// A cold file of counters, and a log of lines such as "add 1234" and "reset 99".
const folder = mkdtempSync(join(tmpdir(), "custom-log-"));
const path = join(folder, "counters.db");
writeFileSync(path, Buffer.alloc(BLOCKS * BLOCK, 1));
await pageCache("evict", path);
const log = Array.from(
  { length: 2000 },
  (_, i) => `${i % 10 ? "add" : "reset"} ${(i * 7919) % BLOCKS}`,
);
const entries = log
  .map((line) => line.split(" "))
  .map(([verb, block]) => ({ verb, block: +block }));

// Tell it all that lies ahead. An entry's index is its position; a reset needs no read.
const prefetcher = new Prefetcher({ disk: "gp3" });
const file = prefetcher.addFile(path);
prefetcher.pushBatch({
  positions: BigUint64Array.from(entries, (_, index) => BigInt(index)),
  files: Uint32Array.from(entries, () => file),
  blocks: Uint32Array.from(entries, ({ block }) => block),
  overwrites: Uint8Array.from(entries, ({ verb }) => verb === "reset"),
});

// Replay with ordinary reads, and say how far that has got.
const fd = openSync(path, "r");
const page = Buffer.alloc(BLOCK);
let sum = 0;
for (const [index, { verb, block }] of entries.entries()) {
  prefetcher.advance(index);
  if (verb === "reset") continue;
  readSync(fd, page, 0, BLOCK, block * BLOCK);
  sum += page[0];
}

const { blocks, reads } = await prefetcher.settled();
console.log(`Replayed ${sum} additions; ${blocks} blocks were read ahead in ${reads} requests.`);
prefetcher.close();
closeSync(fd);
rmSync(folder, { recursive: true });
