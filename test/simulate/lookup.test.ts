import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it } from "vitest";
import windowCopy from "../../examples/custom-policy/window.mjs";
import {
  analyze,
  formatLsn,
  type LookupResult,
  lookup,
  RecentHash,
  replay,
  stats,
} from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { suiteFolder, tempFolder } from "../support/temp.js";

const pgdata = fixture(18).unpackDataDir(suiteFolder());

it("has analyze's counters, waste and time, and adds the look-ups", async () => {
  const { points } = await lookup("demo", { capacities: [300, 4], repeat: 1 });
  const policy = points.map((point) => `${point.policy}:${point.capacity}`);
  expect(policy.join()).toBe("window:4,window:300,window-fpw:4,window-fpw:300,hash:4,hash:512");
  const predicted = (await analyze("demo", { policy })).policies;
  for (const [i, { counters, wastedPrefetches, seconds, cost, lookups }] of points.entries()) {
    expect(counters).toEqual(predicted[i].counters);
    expect(wastedPrefetches).toBe(predicted[i].wasted.prefetches);
    expect(cost.nsPerLookup).toBeGreaterThan(0);
    expect(seconds).toBeCloseTo(predicted[i].seconds + (lookups * cost.nsPerLookup) / 1e9, 9);
  }
  expect(points[0].wastedPrefetches).toBeGreaterThan(100);
  expect(points[5].wastedPrefetches).toBe(0);
  expect(points.map(({ cost }) => cost.memoryBytes)).toEqual([64, 4800, 64, 4800, 128, 16_384]);
});

it("models a large window with the counters of one that is really searched", async () => {
  const options = { policy: "window:300", sharedBuffers: "128kB" };
  const [modelled, real] = [await analyze(pgdata, options), await replay(pgdata, options)];
  expect(modelled.policies[0].counters).toEqual(real.policies[0].counters);
});

it("counts the kernel's readahead as no prefetch", async () => {
  const [{ wasted }] = (await analyze("demo", { policy: "off" })).policies;
  expect(wasted.readBytes).toBeGreaterThan(0);
  expect(wasted.prefetches).toBe(0);
});

it("labels a hash with what it holds, once, and so does a sweep", async () => {
  const asked = [1, 2, 6, 1024, 1025, 2 ** 20];
  const held = [...new Set(asked.map((capacity) => new RecentHash(capacity).capacity))];
  const { points } = await lookup(pgdata, { policy: "hash", capacities: asked, repeat: 1 });
  expect(points.map(({ capacity }) => capacity)).toEqual(held);
  const { sweeps } = await analyze(pgdata, { policy: "off", sweep: `window=${asked}` });
  const swept = (name: string) => sweeps[0].points.filter(({ policy }) => policy === name);
  expect(swept("window").map(({ value }) => value)).toEqual(asked);
  expect(swept("hash")).toMatchObject(
    points.map(({ capacity, wastedPrefetches }) => ({ value: capacity, wastedPrefetches })),
  );
});

it("takes a policy of one's own, which it does not time", async () => {
  const { points } = await lookup(pgdata, { policy: ["window", windowCopy], capacities: "50" });
  const { counters, wastedPrefetches } = points[0];
  expect(points[1]).toMatchObject({ capacity: 50, counters, wastedPrefetches, cost: null });
});

it("prints a table or JSON for the range that is asked for", async () => {
  const { startLsn, endLsn } = await stats("demo");
  const start = (startLsn + endLsn) / 2n;
  const args = ["lookup", "demo", "--start", formatLsn(start), "--capacities", "4,6"];
  const { records, points } = (await runCli([...args, "--json"])).json<LookupResult>();
  expect(records).toBe((await stats("demo", { start })).records);
  const { stdout } = await runCli(args);
  expect(stdout).toMatch(/policy +capacity +prefetch +wasted .* ns a look-up .* time/);
  expect(stdout.match(/^(window|window-fpw|hash) +\d/gm)).toHaveLength(points.length);
});

it.each([
  [{ capacities: "0" }, "capacities must be a whole number from 1 to 4194304"],
  [{ capacities: Array.from({ length: 65 }, (_, i) => i + 1) }, "may have 64 values"],
  [{ policy: "merged" }, "policy must be window, window-fpw, hash or one of your own"],
  [{ policy: "hash:16" }, "with no capacity"],
  [{ plot: "lookup.png" }, "plot must name an .svg file"],
])("refuses %j", async (options, message) => {
  await expect(lookup("demo", options)).rejects.toThrow(message);
});

it("records what it was made from, and draws off and the spread", async () => {
  const plot = join(tempFolder(), "lookup.svg");
  const { off, madeFrom, points } = await lookup(pgdata, { plot, capacities: [4, 64], repeat: 3 });
  const { reads, seconds } = (await analyze(pgdata, { policy: "off" })).policies[0];
  expect(off).toMatchObject({ reads, seconds });
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  expect(madeFrom).toMatchObject({ walahead: version, wal: [pgdata] });
  const svg = readFileSync(plot, "utf8");
  for (const part of ['aria-description="off"', `walahead ${version}`, basename(pgdata)])
    expect(svg).toContain(part);
  const bars = svg
    .match(/aria-description="spread".*?<\/g>/g)
    .join("")
    .match(/<line/g);
  expect(bars).toHaveLength(points.length);
});

it("draws no plot inside a data directory", async () => {
  const plot = join(pgdata, "lookup.svg");
  await expect(lookup(pgdata, { plot })).rejects.toMatchObject({ code: "REFUSED" });
  expect(existsSync(plot)).toBe(false);
});

it.each(Object.entries({ analyze, replay }))("%s says what a hash really holds", async (_, run) => {
  const warnings: string[] = [];
  const onWarning = (message: string) => warnings.push(message);
  await run("demo", { policy: "hash:1,hash:6,hash:8,window:6", warmCache: true, onWarning });
  expect(warnings.filter((each) => each.includes("entries"))).toEqual([
    expect.stringContaining("hash:1 holds 4 entries"),
    expect.stringContaining("hash:6 holds 8 entries"),
  ]);
});

it("says what to do with standard input", async () => {
  const { status, stderr } = await runCli(["lookup", "-"]);
  expect(status).toBe(2);
  expect(stderr).toMatch(/^walahead: <wal> .* cannot be standard input.*capture/);
});
