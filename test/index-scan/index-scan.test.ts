import { closeSync, openSync, truncateSync, writeFileSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type ScanOptions, type ScanResult, scanIndex, WalaheadError } from "../../lib/index.js";
import { evict } from "../harness/disks/device.js";
import { run } from "../harness/postgres/index.js";
import {
  fixtureBytes,
  fixtureFiles,
  leavesOf,
  PAGE,
  scanTids,
  serverScans,
  special,
  withoutChecksums,
} from "../support/btree.js";
import { runCli } from "../support/cli.js";

const { forward, backward } = serverScans.id;
const LEAVES = leavesOf(fixtureBytes("id"));
const [, , THIRD, FOURTH, FIFTH] = LEAVES as [number, number, number, number, number];
const HEAP_PAGES = fixtureBytes("heap").length / PAGE;

/** The id index without checksums, after `edit`. */
function edited(edit: (index: Buffer) => unknown) {
  const index = withoutChecksums(fixtureBytes("id"));
  edit(index);
  return fixtureFiles(index);
}

async function expectBadInput(options: ScanOptions, message: string | RegExp): Promise<void> {
  await expect(scanIndex(options)).rejects.toMatchObject({
    code: "BAD_INPUT",
    message: expect.stringMatching(message),
  });
}

describe("scanIndex", () => {
  const ways: Partial<ScanOptions>[] = [
    {},
    { prefetch: false },
    { yield: false, sharedBuffers: "128kB" },
    { engine: "pread" },
    { direct: true, sharedBuffers: "128kB", ioConcurrency: 3 },
  ];

  it.each(ways)("gives the server's TIDs from a cold heap with %j", async (way) => {
    for (const column of ["id", "dup", "label"] as const) {
      const options = { ...fixtureFiles(column), ...way };
      await evict(options.heap);
      expect(await scanTids(options)).toEqual(serverScans[column].forward);
      expect(await scanTids({ ...options, backward: true })).toEqual(serverScans[column].backward);
    }
  });

  it.each(ways)("gives each row's key and heap page with %j", async (way) => {
    const heap = fixtureBytes("heap");
    const seen: bigint[] = [];
    await scanIndex({
      ...fixtureFiles(),
      ...way,
      keyType: "int4",
      min: 1400,
      max: 2599n,
      pages: true,
      onRows: ({ blocks, keys, pages, pageStarts }) => {
        seen.push(...(keys ?? []));
        for (const [i, block] of blocks.entries()) {
          const page = pages?.subarray(pageStarts?.[i]).subarray(0, PAGE) as Uint8Array;
          expect(heap.subarray(block * PAGE, (block + 1) * PAGE).equals(page)).toBe(true);
        }
      },
    });
    const ids = Array.from({ length: 200 }, (_, i) => BigInt(i < 100 ? 1400 + i : 2400 + i));
    expect(seen).toEqual(ids);
  });

  it("descends to a range rather than walking to it", async () => {
    for (const backward of [false, true]) {
      const range = { keyType: "int4", min: 3000, max: 3000, backward } as const;
      const { rows, indexReads } = await scanIndex({ ...fixtureFiles(), ...range });
      expect(rows).toBe(1);
      expect(indexReads).toBeLessThanOrEqual(5);
    }
  });

  it("reads no heap page that a limit leaves out, unless it is not told", async () => {
    const options = { ...fixtureFiles(), direct: true };
    expect(await scanIndex({ ...options, limit: 0 })).toMatchObject({ rows: 0, heapReads: 0 });
    expect(await scanIndex({ ...options, limit: 1 })).toMatchObject({ rows: 1, heapReads: 1 });
    const used = new Set(forward.slice(0, 10).map((tid) => tid.split(",")[0])).size;
    expect((await scanIndex({ ...options, limit: 10 })).heapReads).toBe(used);
    const unhinted = await scanIndex({ ...options, limit: 10, limitHint: false });
    expect(unhinted.heapReads).toBeGreaterThan(used);
  });

  it("follows an index and a heap past their first 1 GB", async () => {
    const BLOCKS_PER_FILE = 131072;
    const index = withoutChecksums(fixtureBytes("id"));
    // The fourth leaf moves to the second file, and its first row to the heap's second file.
    index.writeUInt32LE(BLOCKS_PER_FILE, special(THIRD).right);
    index.writeUInt32LE(BLOCKS_PER_FILE, special(FIFTH).left);
    const tuple = FOURTH * PAGE + (index.readUInt16LE(FOURTH * PAGE + 28) & 0x7fff);
    const [block, offset] = [index.readUInt16LE(tuple + 2), index.readUInt16LE(tuple + 4)];
    index.writeUInt16LE(BLOCKS_PER_FILE >> 16, tuple);
    const files = fixtureFiles(index);
    writeFileSync(`${files.index}.1`, index.subarray(FOURTH * PAGE, (FOURTH + 1) * PAGE));
    writeFileSync(`${files.heap}.1`, withoutChecksums(fixtureBytes("heap")));
    for (const path of Object.values(files)) truncateSync(path, BLOCKS_PER_FILE * PAGE);
    const moved = (tid: string) =>
      tid === `(${block},${offset})` ? `(${BLOCKS_PER_FILE + block},${offset})` : tid;
    expect(await scanTids(files)).toEqual(forward.map(moved));
    expect(await scanTids({ ...files, backward: true, direct: true })).toEqual(backward.map(moved));
  });

  it("takes nothing from a half-dead leaf, and gets past a stale left link", async () => {
    const items = (fixtureBytes("id").readUInt16LE(FOURTH * PAGE + 12) - 28) / 4;
    const halfDead = edited((index) => index.writeUInt16LE(0x11, special(FOURTH).flags));
    const remaining = await scanTids(halfDead);
    expect(remaining).toHaveLength(forward.length - items);
    expect(await scanTids({ ...halfDead, backward: true })).toEqual(remaining.toReversed());
    const stale = edited((index) => index.writeUInt32LE(THIRD, special(FIFTH).left));
    expect(await scanTids({ ...stale, backward: true })).toEqual(backward);
  });

  it("stops for a signal, and for a callback that throws", async () => {
    const options = { ...fixtureFiles(), pages: true };
    const controller = new AbortController();
    const aborted = scanIndex({
      ...options,
      signal: controller.signal,
      onRows: () => controller.abort(),
    });
    await expect(aborted).rejects.toMatchObject({ code: "ABORTED" });
    const onRows = () => Promise.reject(new Error("enough"));
    await expect(scanIndex({ ...options, onRows })).rejects.toThrow("enough");
  });

  it.each([
    { index: 7 },
    { heap: undefined },
    { limit: -1 },
    { limit: 2 ** 64 },
    { ioConcurrency: 1e9 },
    { sharedBuffers: 0 },
    { min: 1 },
    { keyType: "int4", max: 2n ** 63n },
    { keyType: "int4", max: 1.5 },
    { keyType: "text" },
    { onRows: "print" },
    { backwards: true },
  ])("refuses %o", async (bad) => {
    const scan = scanIndex({ index: "index", heap: "heap", ...bad } as ScanOptions);
    await expect(scan).rejects.toSatisfy((e) => e instanceof TypeError || e instanceof RangeError);
  });
});

describe("scanIndex on damaged files", () => {
  it("refuses what is not a B-tree, and what is not a heap", async () => {
    const { index, heap } = fixtureFiles();
    await expectBadInput({ index: heap, heap }, "block 0: not a B-tree");
    await expectBadInput(fixtureFiles(Buffer.from("text")), "block 0: not a B-tree");
    await expectBadInput({ index, heap: index, limit: 1 }, /block \d+: not a heap page/);
    await expectBadInput({ index, heap: dirname(heap) }, "not a regular file");
    await expect(scanIndex({ index, heap: `${heap}x` })).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
  });

  it("names a torn leaf, with or without checksums, but only if the scan gets there", async () => {
    const index = fixtureBytes("id");
    index.copy(index, (FOURTH + 0.5) * PAGE, (THIRD + 0.5) * PAGE, (THIRD + 1) * PAGE);
    await expectBadInput(fixtureFiles(index), `block ${FOURTH}: the page is torn`);
    const zeroed = edited((bytes) => bytes.fill(0, (FOURTH + 0.5) * PAGE, (FOURTH + 1) * PAGE));
    await expectBadInput(zeroed, `block ${FOURTH}: the page is torn`);

    const rowsBefore = LEAVES.slice(0, 3).reduce(
      (sum, leaf) => sum + (index.readUInt16LE(leaf * PAGE + 12) - 28) / 4,
      0,
    );
    const eager = { direct: true, sharedBuffers: "128kB", limitHint: false, limit: rowsBefore };
    expect(await scanTids({ ...zeroed, ...eager })).toEqual(forward.slice(0, rowsBefore));
  });

  it("names a torn heap page, unless checksums are off", async () => {
    const files = fixtureFiles("id", fixtureBytes("heap").fill(0, 9.5 * PAGE, 10 * PAGE));
    await expectBadInput(files, "heap, block 9: the page is torn");
    expect(await scanTids({ ...files, checksums: false })).toEqual(forward);
  });

  it("names a sibling cycle in either direction", async () => {
    const cyclic = edited((index) => {
      index.writeUInt32LE(THIRD, special(FIFTH).right);
      index.writeUInt32LE(FIFTH, special(THIRD).left);
    });
    await expectBadInput(cyclic, `block ${FIFTH}: .* back to block ${THIRD}, which makes a cycle`);
    await expectBadInput({ ...cyclic, backward: true }, /block \d+: .* cycle/);
    const selfish = edited((index) => index.writeUInt32LE(THIRD, special(THIRD).right));
    await expectBadInput(selfish, `block ${THIRD}: .* cycle`);
  });

  it("names a TID past the end of the heap, and a link past the end of the index", async () => {
    const shortHeap = fixtureFiles("id", fixtureBytes("heap").subarray(0, -100));
    await expectBadInput(shortHeap, `heap block ${HEAP_PAGES - 1}, past the end`);
    const shortIndex = fixtureFiles(fixtureBytes("id").subarray(0, 5 * PAGE));
    await expectBadInput(shortIndex, /block \d+: it links to block \d+, but the index has only 5/);
  });

  it("reports a heap that is truncated under the scan", async () => {
    const files = fixtureFiles();
    const onRows = () => truncateSync(files.heap, 0);
    const scan = scanIndex({ ...files, pages: true, sharedBuffers: "128kB", onRows });
    await expect(scan).rejects.toThrow(/could not read block \d+/);
  });

  it("warns of a TID that its page lacks, and refuses a wrong key type", async () => {
    const warnings: string[] = [];
    const files = fixtureFiles("id", fixtureBytes("heap").fill(0, 9 * PAGE, 10 * PAGE));
    await scanIndex({ ...files, onWarning: (message) => warnings.push(message) });
    expect(warnings).toEqual([expect.stringContaining("block 9: the index points at item")]);
    await expectBadInput({ ...fixtureFiles("label"), keyType: "int8" }, "out of order");
  });

  it("ends, with rows or an error, whichever bytes are changed", async () => {
    const clean = withoutChecksums(fixtureBytes("dup"));
    const files = fixtureFiles(clean);
    // Headers, line pointers and links lie at the ends of a page.
    const place = fc.tuple(fc.nat(clean.length / PAGE - 1), fc.integer({ min: -64, max: 63 }));
    const edits = fc.array(fc.tuple(place, fc.nat(255)), { minLength: 1, maxLength: 6 });
    const property = fc.asyncProperty(edits, fc.boolean(), async (changes, backward) => {
      const fd = openSync(files.index, "r+");
      writeSync(fd, clean);
      for (const [[block, offset], byte] of changes) {
        writeSync(fd, Uint8Array.of(byte), 0, 1, block * PAGE + ((offset + PAGE) % PAGE));
      }
      closeSync(fd);
      await scanIndex({ ...files, backward, keyType: "int8", min: 2 }).catch((error) => {
        expect(error).toBeInstanceOf(WalaheadError);
        expect(error.message).toMatch(/block \d+/);
      });
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("walahead scan", () => {
  const scan = (...flags: string[]) => {
    const { index, heap } = fixtureFiles();
    return runCli(["scan", "--index", index, "--heap", heap, ...flags]);
  };

  it("prints TIDs, with keys if asked", async () => {
    expect((await scan("--tids", "--backward")).stdout).toBe(`${backward.join("\n")}\n`);
    const keyed = await scan("--keys", "--key-type", "int4", "--min", "-5", "--max", "1");
    expect(keyed.stdout).toBe(`${forward[0]}\t0\n${forward[1]}\t1\n`);
  });

  it("prints its figures as JSON, and as a statistics line", async () => {
    const { rows, heapReads, prefetch } = (await scan("--json", "--direct")).json<ScanResult>();
    expect({ rows, heapReads }).toEqual({ rows: forward.length, heapReads: HEAP_PAGES });
    expect(prefetch.count + prefetch.skipped).toBe(rows);
    expect(prefetch.histogram.reduce((sum, count) => sum + count)).toBe(prefetch.count);
    expect(prefetch.distance).toBeGreaterThan(1);
    const { stdout } = await scan("--no-prefetch", "--limit", "5");
    expect(stdout).toMatch(
      /^5 rows .*\nPrefetch: distance=1.000 count=5 .*\n +histogram \[1,2\) => 5\n$/,
    );
  });

  it("exits 1 for a bad file and 2 for wrong usage", async () => {
    const { heap } = fixtureFiles();
    const bad = await runCli(["scan", "--index", heap, "--heap", heap]);
    expect(bad).toMatchObject({ status: 1, stderr: expect.stringContaining("not a B-tree") });
    const usage = await scan("--min", "3");
    expect(usage).toMatchObject({ status: 2, stderr: expect.stringContaining("--key-type") });
  });
});

it("the merge join example prints every pair with equal keys", async () => {
  const example = fileURLToPath(new URL("../../examples/merge-join.mjs", import.meta.url));
  const lines = (await run(process.execPath, [example])).trim().split("\n");
  expect(new Set(lines).size).toBe(2 * 3 + 2 * 2);
  expect(lines.at(-1)).toBe("customer 7: order 6, parcel 7");
});
