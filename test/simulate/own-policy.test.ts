import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import lru from "../../examples/custom-policy/lru.mjs";
import windowCopy from "../../examples/custom-policy/window.mjs";
import {
  type AnalyzeOptions,
  type AnalyzeResult,
  analyze,
  type BlockMemory,
  type OwnPolicy,
  prefetchDecisions,
  RecentWindow,
  readWal,
  replay,
} from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { suiteFolder, tempFolder } from "../support/temp.js";

const pgdata = fixture(18).unpackDataDir(suiteFolder());
const fpwCopy = { ...windowCopy, name: "fpw-copy", rememberOverwrites: true };
const answering = (rememberAll: BlockMemory["rememberAll"]): OwnPolicy => ({
  name: "mine",
  create: () => ({ rememberAll }),
});
const noneFound = (keys: Uint32Array) => new Uint8Array(keys.length / 4);

async function expectCopiesAlike(wal: string, options: AnalyzeOptions, capacity = 4) {
  const { policies } = await analyze(wal, {
    ...options,
    policy: [
      ...[`window:${capacity}`, { ...windowCopy, capacity }],
      ...[`window-fpw:${capacity}`, { ...fpwCopy, capacity }],
    ],
  });
  expect(policies[1]).toEqual({ ...policies[0], policy: `window-copy:${capacity}` });
  expect(policies[3]).toEqual({ ...policies[2], policy: `fpw-copy:${capacity}` });
}

describe("a copy of window", () => {
  it.each([13, 14, 15, 16, 17, 18])("has the built-in prediction on PostgreSQL %i", (major) =>
    expectCopiesAlike(fixture(major).compressedWalDir, {}),
  );

  // Each of these changes which blocks are looked up at all.
  it.each<[AnalyzeOptions, number]>([
    [{ ioConcurrency: 0 }, 4],
    [{ ioConcurrency: 1, sharedBuffers: "128kB" }, 1],
    [{ ioConcurrency: 2, sharedBuffers: "128kB", decodeBuffer: "64kB" }, 3],
    [{ ioConcurrency: 1000, decodeBuffer: "16MB" }, 100],
  ])("has it under %j, with %i entries", (options, capacity) =>
    expectCopiesAlike(pgdata, options, capacity),
  );

  it("has the built-in counters and pages in a replay", async () => {
    const policy = ["window", windowCopy, { name: "class", create: () => new RecentWindow() }];
    const [builtIn, ...copies] = (await replay(pgdata, { policy, warmCache: true })).policies;
    expect(builtIn.counters.skipNew).toBeGreaterThan(0);
    const { counters, digest } = builtIn;
    expect(copies).toMatchObject([
      { policy: "window-copy", counters, digest },
      { policy: "class", counters, digest },
    ]);
  });

  it.each([18, 19])(
    "is told of each checkpoint, in order with the look-ups, on PostgreSQL %i",
    async (major) => {
      const wal = fixture(major).compressedWalDir;
      const [told, checkpoints] = [[], []];
      const memory = new RecentWindow();
      const create = () => ({
        checkpoint: (lsn) => told.push(lsn) && checkpoints.push(lsn),
        rememberAll: (keys, { lsns }) => told.push(...lsns) && memory.rememberAll(keys),
      });
      const { policies } = await replay(wal, {
        policy: ["window", { name: "mine", create }],
        warmCache: true,
      });
      expect(policies[1].counters).toEqual(policies[0].counters);
      const expected = [];
      for await (const { lsn, operation } of readWal(wal))
        if (/^CHECKPOINT_(ONLINE|SHUTDOWN)$/.test(operation)) expected.push(lsn);
      expect(expected.length).toBeGreaterThan(0);
      expect(checkpoints).toEqual(expected);
      expect(told.every((lsn, i) => i === 0 || told[i - 1] <= lsn)).toBe(true);
    },
  );

  it("fails if its checkpoint gives a promise", async () => {
    const create = () => ({
      rememberAll: noneFound,
      checkpoint: () => Promise.reject(new Error()),
    });
    await expect(analyze(pgdata, { policy: { name: "mine", create } })).rejects.toMatchObject({
      code: "POLICY_FAILED",
      message: expect.stringMatching(/on the checkpoint at .*a promise/),
    });
  });

  it("has the built-in decisions", async () => {
    const outcomes = { window: [], "window-copy": [] };
    for await (const each of prefetchDecisions(pgdata, { policy: ["window", windowCopy] }))
      outcomes[each.policy].push(each.outcome);
    expect(outcomes.window).toContain("skip_rep");
    expect(outcomes["window-copy"]).toEqual(outcomes.window);
  });

  it("has the built-in points in sweeps", async () => {
    const sweep = ["window=1,7,300", "io-concurrency=1,64"];
    const { sweeps } = await analyze(pgdata, { policy: ["window", windowCopy], sweep });
    const pointsOf = (name: string) =>
      sweeps
        .flatMap(({ points }) => points)
        .flatMap(({ policy, ...point }) => (policy === name ? point : []));
    expect(pointsOf("window-copy")).toHaveLength(5);
    expect(pointsOf("window-copy")).toEqual(pointsOf("window"));
  });
});

it("is given the WAL's blocks in order, many at a time", async () => {
  const expected: string[] = [];
  for await (const { lsn, blocks } of readWal("demo")) {
    for (const { fork, tablespace, database, relation, block, image, willInit } of blocks) {
      if (fork === "main")
        expected.push([lsn, tablespace, database, relation, block, +(image || willInit)].join());
    }
  }
  const seen: string[] = [];
  let calls = 0;
  const policy = answering((keys, { lsns, overwritten }) => {
    calls++;
    for (const [i, lsn] of lsns.entries())
      seen.push([lsn, ...keys.subarray(i * 4, i * 4 + 4), overwritten[i]].join());
    return noneFound(keys);
  });
  await analyze("demo", { policy: { ...policy, rememberOverwrites: true }, assumeSizes: "grown" });
  expect(seen).toEqual(expected);
  expect(seen.length / calls).toBeGreaterThan(100);
});

it("has an LRU as its example, which renews what it finds", () => {
  const keys = Uint32Array.from([1, 2, 1, 3, 1, 2].flatMap((block) => [1663, 5, 16384, block]));
  expect(lru.create(2).rememberAll(keys)).toEqual([false, false, true, false, true, false]);
});

describe("a faulty policy", () => {
  const fail = (thrown: unknown) => () => {
    throw thrown;
  };

  it.each<[string, OwnPolicy]>([
    ["boom", answering(fail(new Error("boom")))],
    ["null", answering(fail(null))],
    ["no memory", { name: "mine", create: fail(new Error("no memory")) }],
    ["create must return an object with rememberAll, not 7", { name: "mine", create: () => 7 }],
    ["not undefined", answering(() => undefined)],
    ["not []", answering(() => [])],
    ["not a promise", answering(async () => fail(new Error("later"))())],
    ["must be true, false, 1 or 0, not 2", answering((keys) => noneFound(keys).fill(2))],
    [
      "gave no answer in 0.050 s",
      {
        ...answering(() => {
          for (;;);
        }),
        timeout: "50ms",
      },
    ],
  ])("fails with: %s", async (reason, policy) => {
    const scratch = tempFolder();
    for (const run of [
      () => replay(pgdata, { policy, scratch }),
      () => analyze(pgdata, { policy, sweep: "window" }),
    ]) {
      const error = await run().catch((caught) => caught);
      expect(error.code).toBe("POLICY_FAILED");
      expect(error.message).toMatch(
        /^the policy "mine" failed on the (blocks from|checkpoint at) 0\/[\dA-F]+: /,
      );
      expect(error.message).toContain(reason);
    }
    expect(readdirSync(scratch)).toEqual([]);
  });

  it("can be aborted in the middle of a call", async () => {
    const controller = new AbortController();
    const policy = answering((keys) => {
      controller.abort();
      return noneFound(keys);
    });
    const run = replay(pgdata, { policy, repeat: 1000, signal: controller.signal });
    await expect(run).rejects.toMatchObject({ code: "ABORTED" });
  });

  it.each([
    [{ create: lru.create }, "whose name must be a string"],
    [{ ...lru, name: "Hash" }, "other than a built-in"],
    [{ ...lru, name: "a:4" }, "with no colon"],
    [{ ...lru, name: "a\nb" }, "printable"],
    [{ name: "a" }, "whose create must be a function"],
    [{ ...lru, capacity: 0 }, "whose capacity must be a whole number"],
    [[lru, { ...windowCopy, name: "lru" }], 'two different policies named "lru"'],
  ])("is refused before any work: %j", async (policy, message) => {
    await expect(analyze("/nonexistent", { policy })).rejects.toThrow(message);
  });
});

describe("the command line", () => {
  function moduleWith(source: string): string {
    const path = join(tempFolder(), "policy.mjs");
    writeFileSync(path, source);
    return path;
  }

  it("loads a module, with a capacity", async () => {
    const policy = "window:16,examples/custom-policy/window.mjs:16";
    const result = await runCli(["analyze", "demo", "--policy", policy, "--json"]);
    const [builtIn, copy] = result.json<AnalyzeResult>().policies;
    expect(copy).toEqual({ ...builtIn, policy: "window-copy:16" });
  });

  it.each([
    ["export default {", 1, "could not load the policy"],
    ["await new Promise(() => {})", 1, "awaits something that never comes"],
    ["setInterval(() => {}, 1000)", 1, "exports no policy"],
    ["export const other = 1", 1, "exports no policy"],
    ["export default { name: 'a' }", 2, "--policy has a policy of your own whose create"],
    [
      "export default { name: 'a', create() { throw new Error('boom') } }",
      1,
      ": boom (policy.mjs:1)",
    ],
    ["export default { name: 'a', create() { process.exit(9) } }", 9, ""],
  ])("ends cleanly with the module `%s`", async (source, status, message) => {
    const scratch = tempFolder();
    const flags = ["--policy", moduleWith(source), "--scratch", scratch];
    const result = await runCli(["replay", pgdata, ...flags]);
    expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringContaining(message) });
    expect(result.stderr).not.toMatch(/^\s+at /m);
    expect(readdirSync(scratch)).toEqual([]);
  });
});
