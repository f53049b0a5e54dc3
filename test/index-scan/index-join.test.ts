// Joins of the fixture's indexes. index-plans-server.test.ts holds joins against real servers.

import { describe, expect, it } from "vitest";
import { type JoinOptions, type JoinResult, joinIndexes } from "../../lib/index.js";
import { fixtureBytes, fixtureFiles, PAGE, serverScans } from "../support/btree.js";
import { runCli } from "../support/cli.js";

const { forward } = serverScans.id;

function joinOf(outer: "id" | "dup", inner: "id" | "dup") {
  const { index: innerIndex, heap: innerHeap } = fixtureFiles(inner);
  const [keyType, innerKeyType] = [outer, inner].map((name) => (name === "id" ? "int4" : "int8"));
  return { ...fixtureFiles(outer), keyType, innerIndex, innerHeap, innerKeyType } as JoinOptions;
}

describe("joinIndexes", () => {
  it("gives the heap page of each side, over several batches", async () => {
    const heap = fixtureBytes("heap");
    let batches = 0;
    const join = await joinIndexes({
      ...joinOf("dup", "dup"),
      limit: 3000,
      pages: true,
      onRows: ({ outer, inner = outer }) => {
        batches++;
        expect(inner.keys).toEqual(outer.keys);
        for (const { blocks, pages, pageStarts } of [outer, inner]) {
          const block = blocks.at(-1) as number;
          const page = pages?.subarray(pageStarts?.at(-1)) as Uint8Array;
          expect(heap.subarray(block * PAGE, (block + 1) * PAGE).equals(page)).toBe(true);
        }
      },
    });
    expect(join.rows).toBe(3000);
    expect(batches).toBeGreaterThan(1);
  });

  it("counts each page that it takes as a hit or a read, and reads each index page once", async () => {
    const { rescans, inner, ioWaitSeconds } = await joinIndexes({
      ...joinOf("id", "id"),
      join: "anti",
    });
    expect(rescans).toBe(forward.length);
    expect(inner.heapReads).toBe(fixtureBytes("heap").length / PAGE);
    expect(inner.heapHits + inner.heapReads).toBe(rescans);
    expect(inner.indexReads).toBeLessThanOrEqual(fixtureBytes("id").length / PAGE);
    expect(inner.indexHits).toBeGreaterThan(rescans);
    expect(ioWaitSeconds).toBeGreaterThan(inner.ioWaitSeconds);
    expect(inner.ioWaitSeconds).toBeGreaterThan(0);
  });

  it("reads no page beyond a rescan's limit, unless it is not told", async () => {
    const options = {
      ...joinOf("id", "dup"),
      join: "nested-loop",
      innerLimit: 30,
      limit: 30,
      direct: true,
    } as const;
    const used = new Set(serverScans.dup.forward.slice(0, 30).map((tid) => tid.split(",")[0])).size;
    expect((await joinIndexes(options)).inner.heapReads).toBe(used);
    const unhinted = await joinIndexes({ ...options, limitHint: false });
    expect(unhinted.inner.heapReads).toBeGreaterThan(used);
  });

  it("does not guess the inner key's type", async () => {
    const join = joinIndexes({ ...joinOf("id", "dup"), innerKeyType: undefined });
    await expect(join).rejects.toThrow(/^innerKeyType /);
  });

  it("refuses an inner side that is not unique as promised", async () => {
    const join = joinIndexes({ ...joinOf("id", "dup"), innerUnique: true });
    await expect(join).rejects.toThrow(/has the key \d+ more than once/);
  });

  it("stops for a signal while it gives no rows", async () => {
    const controller = new AbortController();
    const join = joinIndexes({ ...joinOf("id", "id"), join: "anti", signal: controller.signal });
    controller.abort();
    await expect(join).rejects.toMatchObject({ code: "ABORTED" });
  });

  it.each([
    { keyType: undefined },
    { innerHeap: undefined },
    { join: "hash" },
    { innerLimit: 1 },
    { join: "nested-loop", innerLimit: 0 },
    { join: "anti", innerUnique: true },
    { innerIndexOnly: true, pages: true },
  ])("refuses %o", async (bad) => {
    const files = {
      index: "a",
      heap: "b",
      innerIndex: "c",
      innerHeap: "d",
      keyType: "int4",
      innerKeyType: "int4",
    };
    await expect(joinIndexes({ ...files, ...bad } as JoinOptions)).rejects.toHaveProperty("option");
  });
});

it("walahead scan joins, and prints pairs, JSON or each side's figures", async () => {
  const { index, heap } = fixtureFiles();
  const scan = (...flags: string[]) =>
    runCli(["scan", "--index", index, "--heap", heap, "--key-type", "int4", ...flags]);
  const inner = ["--inner-index", index, "--inner-heap", heap, "--inner-key-type", "int4"];
  expect((await scan(...inner, "--keys", "--limit", "1")).stdout).toBe(
    `${forward[0]}\t${forward[0]}\t0\n`,
  );
  const anti = (await scan(...inner, "--join", "anti", "--json")).json<JoinResult>();
  expect(anti).toMatchObject({ rows: 0, rescans: forward.length });
  expect((await scan(...inner)).stdout).toMatch(
    /^4,000 rows .*I\/O wait.*\nOuter: .*\nInner: .*buffer hits/s,
  );
  const usage = await scan("--join", "anti");
  expect(usage).toMatchObject({ status: 2, stderr: expect.stringContaining("--inner-index") });
});
