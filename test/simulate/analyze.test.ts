import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { whyPrefetchOff } from "../../lib/advice/prefetch.js";
import {
  type AnalyzeOptions,
  type AnalyzeResult,
  analyze,
  type Decision,
  type Prediction,
  prefetchDecisions,
  replay,
} from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { suiteFolder, tempFolder } from "../support/temp.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const pgdata = fixture(18).unpackDataDir(suiteFolder());
const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

async function predict(policy: string, options: AnalyzeOptions = {}): Promise<Prediction> {
  return (await analyze(demo, { policy, ...options })).policies[0] as Prediction;
}

describe("predictions", () => {
  it.each([15, 16, 17, 18])("has the counters of a real PostgreSQL %i", async (major) => {
    const { recovery, unpackDataDir } = fixture(major);
    const { policies } = await analyze(unpackDataDir(), { policy: "window" });
    for (const [name, count] of Object.entries(recovery?.counters ?? {})) {
      const predicted = policies[0]?.counters[name as "hit"] as number;
      // A server examines the first and the last record twice.
      expect(Math.abs(predicted - count), name).toBeLessThanOrEqual(3);
    }
    expect.assertions(6);
  });

  it("has the counters that replay has over real files", async () => {
    const options = { policy: "window,window-fpw,hash:16", sharedBuffers: "1MB" };
    const measured = await replay(pgdata, { ...options, scratch: tempFolder() });
    const predicted = await analyze(pgdata, options);
    expect(predicted.policies.map((each) => each.counters)).toEqual(
      measured.policies.map((each) => each.counters),
    );
  });

  it("accounts for every read", async () => {
    const { policies } = await analyze(demo, { pageCache: "2MB", sharedBuffers: "1MB" });
    expect(policies.map((each) => each.policy).join()).toBe("off,window,window-fpw,hash,merged");
    for (const { reads, readBytes, wasted, readsAlongWal, seconds, waitSeconds } of policies) {
      expect(sum(readsAlongWal)).toBe(reads);
      expect(sum(Object.values(wasted.byCause).map((each) => each.reads))).toBe(wasted.reads);
      expect(sum(wasted.byRelation.map((each) => each.readBytes))).toBe(wasted.readBytes);
      expect(wasted.readBytes).toBeLessThan(readBytes);
      expect(waitSeconds).toBeLessThan(seconds);
    }
  });

  it("blames page images for the window's waste, which the hash table avoids", async () => {
    const [window, hash] = [await predict("window"), await predict("hash")];
    expect(window.wasted.byCause.image.reads).toBeGreaterThan(500);
    expect(hash.wasted.byCause.image.reads).toBeLessThan(window.wasted.byCause.image.reads / 20);
  });

  it("is bound by the IOPS cap, or else by latency", async () => {
    const capped = await predict("window", { iops: 100 });
    expect((capped.seconds + capped.backlogSeconds) / (capped.reads / 100)).toBeCloseTo(1, 1);
    const distant = await predict("off", { latency: "10ms", readahead: 0 });
    expect(distant.waitSeconds).toBeCloseTo(distant.reads * 0.01, 2);
  });

  it("reads nothing from a warm cache, and scales the processor time", async () => {
    const warm = await predict("window", { warmCache: true });
    expect(warm).toMatchObject({ reads: 0, waitSeconds: 0 });
    const slower = await predict("window", { warmCache: true, cpuScale: 3 });
    expect(slower.seconds).toBeCloseTo(warm.seconds * 3, 6);
  });

  it("stops when it is aborted", async () => {
    const controller = new AbortController();
    const onProgress = () => controller.abort();
    const work = analyze(demo, { signal: controller.signal, onProgress });
    await expect(work).rejects.toMatchObject({ code: "ABORTED" });
  });
});

describe("advice", () => {
  it("is off under an IOPS cap, and on where latency binds", async () => {
    const capped = await analyze(demo, { disk: "azure-p10", policy: "hash" });
    expect(capped.advice).toMatchObject({ recoveryPrefetch: "off", matters: true, follow: true });
    expect(capped.advice.steps.map(({ settings }) => settings)).toContainEqual({
      recovery_prefetch: "off",
    });
    const distant = await analyze(demo, { latency: "2ms" });
    expect(distant.advice).toMatchObject({ recoveryPrefetch: "on", matters: true });
    expect(distant.assumptions.join()).toContain("With no `iops` or `throughput`");
  });

  it("says when the setting does not matter", async () => {
    const { advice } = await analyze(demo, { warmCache: true });
    expect(advice).toMatchObject({ recoveryPrefetch: "on", matters: false, follow: false });
    expect(advice.steps.filter(({ free }) => free)).toEqual([]);
  });

  it("does not offer a setting that the version lacks", async () => {
    const { advice } = await analyze(fixture(14).compressedWalDir, { latency: "5ms" });
    expect(advice).toMatchObject({ recoveryPrefetch: "off", matters: false });
    expect(JSON.stringify(advice.steps)).not.toContain("recovery_prefetch");
  });

  it.each([
    ["a tie, in which it wastes reads", { reads: 3000, seconds: 1 }, {}, "wasted-reads"],
    ["a tie, in which it wastes few", { reads: 1400, seconds: 1 }, {}, undefined],
    ["waste that pays", { reads: 3000, seconds: 0.5 }, {}, undefined],
    [
      "the same waste beside walahead",
      { reads: 3000, seconds: 0.5 },
      { isReadAhead: true },
      "wasted-reads",
    ],
    [
      "a small cache beside walahead",
      { reads: 1000 },
      { isReadAhead: true, isOutgrown: true },
      "small-cache",
    ],
    ["a loss of time", { reads: 1000, seconds: 2 }, {}, "slower"],
  ])("on the prefetcher, for %s", (_, on, more, why) => {
    expect(whyPrefetchOff({ on, off: { reads: 1000, seconds: 1 }, ...more })).toBe(why);
  });

  it.each(["azure-p10", "gp3", "io2", "nvme"] as const)(
    "has no step against its verdict on %s",
    async (disk) => {
      const { advice } = await analyze(demo, { disk, policy: "off" });
      const step = advice.steps.find(({ action }) => action === "recovery_prefetch");
      expect([advice.recoveryPrefetch, undefined]).toContain(step?.settings.recovery_prefetch);
    },
  );
});

describe("sweeps", () => {
  it("varies one thing at a time", async () => {
    const { sweeps, policies } = await analyze(demo, {
      policy: "window",
      sweep: ["window=4,64", "iops=500,3000,shared-buffers=128kB,128MB", "io-concurrency=0,16"],
    });
    const [window, iops, buffers, concurrency] = sweeps.map(({ points }) => points);
    const { counters, seconds, reads } = policies[0] as Prediction;
    for (const point of [window?.[0], iops?.[1], buffers?.[1], concurrency?.[1]]) {
      expect(point).toMatchObject({ policy: "window", counters, seconds, reads });
    }
    const wide = window?.find((point) => point.policy === "window-fpw" && point.value === 64);
    expect(wide?.counters.prefetch).toBeLessThan(counters.prefetch);
    expect(iops?.[0]?.seconds).toBeGreaterThan(seconds * 3);
    expect(buffers?.[0]?.counters.hit).toBeLessThan(counters.hit);
    expect(concurrency?.[0]?.counters.prefetch).toBe(0);
  });
});

describe("decisions", () => {
  it("add up to the counters, in WAL order", async () => {
    const decisions: Decision[] = [];
    for await (const decision of prefetchDecisions(pgdata)) decisions.push(decision);
    const count = (outcome: string) => decisions.filter((each) => each.outcome === outcome).length;
    const { policies } = await analyze(pgdata, { policy: "window" });
    expect(policies[0]?.counters).toEqual({
      prefetch: count("prefetch"),
      hit: count("hit"),
      skipInit: count("skip_init"),
      skipNew: count("skip_new"),
      skipFpw: count("skip_fpw"),
      skipRep: count("skip_rep"),
    });
    expect(decisions.every(({ lsn }, i) => lsn >= (decisions[i - 1]?.lsn ?? 0n))).toBe(true);
  });

  it("are printed as lines, or as one JSON document", async () => {
    const args = ["analyze", pgdata, "--decisions", "--policy", "window,hash"];
    const [text, json] = await Promise.all([runCli(args), runCli([...args, "--json"])]);
    const lines = text.stdout.trimEnd().split("\n");
    expect(lines[0]).toMatch(/^window 0\/\w+ \w+ +main \d+ \d+\/\d+\/\d+$/);
    expect(lines.at(-1)).toMatch(/^hash /);
    expect(json.json<{ decisions: Decision[] }>().decisions).toHaveLength(lines.length);
  });
});

describe("the command", () => {
  it("prints a report, or JSON", async () => {
    const args = ["analyze", demo, "--disk", "azure-p10", "--sweep", "iops", "--sweep", "window=8"];
    const [text, json] = await Promise.all([runCli(args), runCli([...args, "--json"])]);
    const result = json.json<AnalyzeResult>();
    expect(result.startLsn).toMatch(/^0\/[0-9A-F]+$/);
    expect(result.sweeps.map((sweep) => sweep.parameter)).toEqual(["iops", "window"]);
    for (const part of ["by cause", "by relation", "Sweep of iops"]) {
      expect(text.stdout).toContain(part);
    }
    expect(text.stdout.replace(/\s+/g, " ").indexOf(result.advice.summary)).toBe(0);
  });

  it.each([
    [["--sweep", "latency"], "--sweep must be one of window, io-concurrency"],
    [["--sweep", "iops=0"], "--sweep must be a number above 0"],
    [["--disk", "floppy"], "--disk must be one of"],
    [["--sample", "1GB"], "--sample needs a server"],
    [["--decisions", "--policy", "off"], "--policy must be window, window-fpw or hash"],
  ])("refuses %j", async (flags, message) => {
    const { status, stdout, stderr } = await runCli(["analyze", demo, ...flags]);
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toContain(message);
  });

  it("writes no report inside a data directory, or into a missing folder", async () => {
    const html = join(pgdata, "base", "report.html");
    await expect(analyze(pgdata, { html })).rejects.toMatchObject({ code: "REFUSED" });
    expect(existsSync(html)).toBe(false);
    const nowhere = join(tempFolder(), "missing", "report.html");
    await expect(analyze(pgdata, { html: nowhere })).rejects.toThrow(`could not write ${nowhere}`);
  });
});
