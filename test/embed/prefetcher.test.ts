import { randomBytes } from "node:crypto";
import {
  closeSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { Prefetcher, pageCache } from "../../lib/index.js";
import { run, waitFor } from "../harness/postgres/processes.js";
import { loadedBytes } from "../support/page-cache.js";
import { diskFolder } from "../support/temp.js";

const BLOCK = 8192;
const SCARCE_IOPS = { iops: 500, throughput: 1000 };
const SCARCE_BANDWIDTH = { iops: 1_000_000, throughput: 10 };

async function coldFile(blocks: number): Promise<string> {
  const path = join(diskFolder(), "data");
  writeFileSync(path, randomBytes(blocks * BLOCK));
  await pageCache("evict", [path]);
  return path;
}

async function cachedBlocks(path: string): Promise<number> {
  return (await loadedBytes(path)) / BLOCK;
}

function open(options = {}): Prefetcher {
  const prefetcher = new Prefetcher(options);
  onTestFinished(() => prefetcher.close());
  return prefetcher;
}

function uses(file: number, blocks: number[]) {
  return {
    positions: BigUint64Array.from(blocks, (_, i) => BigInt(i)),
    files: new Uint32Array(blocks.length).fill(file),
    blocks: Uint32Array.from(blocks),
  };
}

const everyFourth = (count: number) => Array.from({ length: count }, (_, i) => i * 4);

describe("Prefetcher", () => {
  it("bridges gaps where requests are scarce", async () => {
    const path = await coldFile(1024);
    const prefetcher = open({ ...SCARCE_IOPS, requestSize: "128kB" });
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(256).reverse()));
    expect(await prefetcher.settled()).toMatchObject({
      blocks: 256,
      reads: 64,
      readBytes: 64 * 13 * BLOCK,
    });
    expect(await cachedBlocks(path)).toBe(64 * 13);
  });

  it.each([4096, 65536])("takes blocks of %i bytes, and a partial last one", async (blockSize) => {
    const path = await coldFile((64 * blockSize) / BLOCK);
    truncateSync(path, 60 * blockSize + 100);
    const read = () => {
      const prefetcher = open({ ...SCARCE_BANDWIDTH, blockSize });
      prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(17)));
      return prefetcher.settled();
    };
    await pageCache("evict", [path]);
    expect(await read()).toMatchObject({ blocks: 16, readBytes: 16 * blockSize, missingBlocks: 1 });
    expect(Math.floor((await loadedBytes(path)) / 4096)).toBeLessThanOrEqual(
      15 * (blockSize / 4096) + 1,
    );
    expect(await read()).toMatchObject({ blocks: 0, cachedBlocks: 16 });
  });

  it("reads a whole page for a smaller block, even one that is overwritten", async () => {
    const prefetcher = open({ ...SCARCE_BANDWIDTH, blockSize: 512 });
    const file = prefetcher.addFile(await coldFile(16));
    prefetcher.pushBatch({ ...uses(file, [0, 7, 64]), overwrites: Uint8Array.of(0, 0, 1) });
    expect(await prefetcher.settled()).toMatchObject({ blocks: 2, readBytes: 2 * 4096 });
  });

  it("reads only what is needed where bandwidth is scarce", async () => {
    const path = await coldFile(1024);
    const prefetcher = open(SCARCE_BANDWIDTH);
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(256)));
    expect(await prefetcher.settled()).toMatchObject({ reads: 256, readBytes: 256 * BLOCK });
    expect(await cachedBlocks(path)).toBe(256);
  });

  it("skips blocks that are overwritten first, repeated, past the end or in no file", async () => {
    const path = await coldFile(64);
    const prefetcher = open(SCARCE_BANDWIDTH);
    const file = prefetcher.addFile(path);
    prefetcher.push(1, file, 10, true);
    prefetcher.push(2, file, 10);
    prefetcher.push(3n, file, 20);
    prefetcher.push(4, file, 20);
    prefetcher.push(5, file, 64);
    prefetcher.push(6, prefetcher.addFile(`${path}.absent`), 0);
    expect(await prefetcher.settled()).toMatchObject({ blocks: 1, reads: 1, missingBlocks: 2 });
  });

  it.each([
    ["read", false],
    ["overwritten", true],
  ])("reads a block again that was %s, passed and evicted", async (_, overwrites) => {
    const path = await coldFile(64);
    const prefetcher = open(SCARCE_BANDWIDTH);
    const file = prefetcher.addFile(path);
    prefetcher.push(1, file, 7, overwrites);
    const { reads } = await prefetcher.settled();
    prefetcher.advance(2);
    await pageCache("evict", [path]);
    prefetcher.push(3, file, 7);
    expect((await prefetcher.settled()).reads).toBe(reads + 1);
    expect(await cachedBlocks(path)).toBe(1);
  });

  it("reads evicted blocks again for uses that were pushed long before, and only then", async () => {
    const path = await coldFile(1024);
    const prefetcher = open(SCARCE_BANDWIDTH);
    const round = everyFourth(256);
    prefetcher.pushBatch(uses(prefetcher.addFile(path), [...round, ...round, ...round]));
    expect((await prefetcher.settled()).blocks).toBe(256);
    prefetcher.advance(256);
    expect((await prefetcher.settled()).blocks).toBe(256);
    await pageCache("evict", [path]);
    prefetcher.advance(512);
    expect((await prefetcher.settled()).blocks).toBe(512);
    expect(await cachedBlocks(path)).toBe(256);
  });

  it("reads a block again that is evicted before its first use", async () => {
    const path = await coldFile(64);
    const prefetcher = open(SCARCE_BANDWIDTH);
    prefetcher.push(10, prefetcher.addFile(path), 7);
    await prefetcher.settled();
    await pageCache("evict", [path]);
    prefetcher.advance(1);
    expect(await prefetcher.settled()).toMatchObject({ reads: 2, evictedBlocks: 1 });
  });

  it("reads from a file that was missing at an earlier use", async () => {
    const path = await coldFile(8);
    const prefetcher = open();
    const file = prefetcher.addFile(`${path}.later`);
    prefetcher.push(1, file, 3);
    expect(await prefetcher.settled()).toMatchObject({ blocks: 0, missingBlocks: 1 });
    renameSync(path, `${path}.later`);
    prefetcher.advance(2);
    prefetcher.push(2, file, 3);
    expect(await prefetcher.settled()).toMatchObject({ blocks: 1, missingBlocks: 1 });
  });

  it("counts no read of blocks that are cut off after they were planned", async () => {
    const path = await coldFile(1024);
    const prefetcher = open({ ...SCARCE_BANDWIDTH, maxIops: 20, requestSize: "8kB" });
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(256)));
    await waitFor("the first read", () => prefetcher.stats.reads > 0, { intervalMs: 2 });
    truncateSync(path, 0);
    const { blocks, missingBlocks } = await prefetcher.settled();
    expect(missingBlocks).toBeGreaterThan(0);
    expect(blocks + missingBlocks).toBe(256);
  });

  it("refuses what is no regular file, when it is added or when it appears", async () => {
    const folder = diskFolder();
    await run("mkfifo", [join(folder, "pipe")]);
    const prefetcher = open();
    const refusal = (why: string) =>
      expect.objectContaining({ code: "BAD_INPUT", message: expect.stringContaining(why) });
    expect(() => prefetcher.addFile(folder)).toThrow(refusal(`${folder}: it is a directory`));
    expect(() => prefetcher.addFile(join(folder, "pipe"))).toThrow(refusal("not a regular file"));

    const file = prefetcher.addFile(join(folder, "later"));
    mkdirSync(join(folder, "later"));
    prefetcher.push(0, file, 0);
    await expect(prefetcher.settled()).rejects.toEqual(refusal("later: it is a directory"));
  });

  it("skips what is cached", async () => {
    const path = await coldFile(64);
    await pageCache("load", [path]);
    const prefetcher = open();
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(16)));
    expect(await prefetcher.settled()).toMatchObject({ cachedBlocks: 16, reads: 0 });
  });

  it("stays within maxCache until the caller advances", async () => {
    const path = await coldFile(2048);
    const prefetcher = open({ ...SCARCE_IOPS, maxCache: "1MB" });
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(512)));
    const first = await prefetcher.settled();
    expect(first.blocks).toBeGreaterThan(50);
    expect((await cachedBlocks(path)) * BLOCK).toBeLessThanOrEqual(2 ** 20);
    prefetcher.advance(first.blocks);
    expect((await prefetcher.settled()).blocks).toBeGreaterThan(first.blocks + 50);
  });

  it("reaches past the first gigabyte of one file", async () => {
    const path = await coldFile(1);
    const fd = openSync(path, "r+");
    writeSync(fd, randomBytes(BLOCK), 0, BLOCK, 200_000 * BLOCK);
    closeSync(fd);
    await pageCache("evict", [path]);
    const prefetcher = open();
    prefetcher.push(0, prefetcher.addFile(path), 200_000);
    await prefetcher.settled();
    expect(await cachedBlocks(path)).toBe(1);
  });

  it("carries on when a file goes away", async () => {
    const path = await coldFile(1024);
    const prefetcher = open({ ...SCARCE_BANDWIDTH, maxIops: 1000 });
    prefetcher.pushBatch(uses(prefetcher.addFile(path), everyFourth(256)));
    rmSync(path);
    expect((await prefetcher.settled()).idle).toBe(true);
  });

  it("refuses misuse, and a bad batch as a whole", async () => {
    const prefetcher = open();
    const file = prefetcher.addFile(await coldFile(8));
    expect(() => prefetcher.push(0, file + 1, 0)).toThrow(RangeError);
    expect(() => prefetcher.push(-1, file, 0)).toThrow(RangeError);
    expect(() => prefetcher.push(0, file, 2 ** 32)).toThrow(RangeError);
    expect(() => prefetcher.push("0", file, 0)).toThrow(TypeError);
    expect(() => prefetcher.pushBatch({ ...uses(file, [1]), blocks: [1] })).toThrow(TypeError);
    const backwards = { ...uses(file, [1, 2]), positions: BigUint64Array.of(5n, 4n) };
    expect(() => prefetcher.pushBatch(backwards)).toThrow(/must not go down/);
    const detached = uses(file, [1, 2]);
    structuredClone(detached.blocks, { transfer: [detached.blocks.buffer] });
    expect(() => prefetcher.pushBatch(detached)).toThrow(RangeError);
    expect((await prefetcher.settled()).reads).toBe(0);

    prefetcher[Symbol.dispose]();
    expect(() => prefetcher.advance(1)).toThrow(expect.objectContaining({ code: "CLOSED" }));
  });
});
