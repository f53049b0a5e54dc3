// test/native/yardstick_test.cc holds the count to brute force. Here it meets real WAL.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { formatBytes } from "../../lib/core/format.js";
import { type AnalyzeOptions, analyze, replay } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { diskFolder, tempFolder } from "../support/temp.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const BLOCK = 8192;
const TIGHT = { sharedBuffers: "128kB", pageCache: "1MB" };

function expectNoneBeatsIt({ policies }) {
  expect(policies).toHaveLength(5);
  for (const { policy, reads, readBytes, least } of policies) {
    expect(reads ?? least.reads, policy).toBeGreaterThanOrEqual(least.reads);
    expect(readBytes ?? least.readBytes, policy).toBeGreaterThanOrEqual(least.readBytes);
  }
}

const leastOf = async (options: AnalyzeOptions) =>
  (await analyze(demo, { policy: "off", ...options })).policies[0].least;

it.each(FIXTURE_MAJORS)("no predicted policy beats it on the WAL of %i", async (major) => {
  const pgdata = fixture(major).unpackDataDir();
  for (const memory of [{}, TIGHT]) expectNoneBeatsIt(await analyze(pgdata, memory));
});

it.each<AnalyzeOptions>([
  { ...TIGHT, readahead: 0 },
  { ...TIGHT, requestSize: "8kB", assumeSizes: "grown" },
  { iops: 100, throughput: 5000, requestSize: "16MB", readahead: "16MB" },
])("no predicted policy beats it with %j", async (options) => {
  expectNoneBeatsIt(await analyze(demo, options));
});

it("is reached: in bytes by demand reads, and in requests by merged", async () => {
  // The modelled server also reads a page of pg_xact.
  const [off] = (await analyze(demo, { policy: "off", readahead: 0 })).policies;
  expect(off.readBytes).toBe(off.least.readBytes + BLOCK);
  const [merged] = (await analyze(demo, { policy: "merged", iops: 10, throughput: 5000 })).policies;
  expect(merged.reads).toBeLessThanOrEqual(merged.least.reads * 1.1);
});

it("falls as memory grows, wherever that memory is, and is 0 when all is cached", async () => {
  const tight = await leastOf(TIGHT);
  const buffers = await leastOf({ sharedBuffers: "512kB", pageCache: "1.5MB" });
  expect(buffers).toEqual(await leastOf({ sharedBuffers: "1MB", pageCache: "1MB" }));
  expect(buffers.memoryBytes).toBe(2 * 2 ** 20);
  expect(tight.readBytes).toBeGreaterThan(buffers.readBytes);
  expect(buffers.readBytes).toBeGreaterThan((await leastOf({})).readBytes);
  expect(await leastOf({ warmCache: true })).toMatchObject({ reads: 0, readBytes: 0 });
});

it.each([{}, { direct: true }, { warmCache: true }])(
  "no measured policy beats it with %j",
  async (options) => {
    const pgdata = fixture(18).unpackDataDir();
    const result = await replay(pgdata, {
      scratch: diskFolder(),
      ...options,
    });
    expectNoneBeatsIt(result);
    const predicted = await analyze(pgdata, { policy: "off", warmCache: "warmCache" in options });
    expect(result.policies[0].least.readBytes).toBe(predicted.policies[0].least.readBytes);
  },
);

it("stands in the table and in the report", async () => {
  const html = join(tempFolder(), "report.html");
  const { stdout } = await runCli(["analyze", demo, "--policy", "window", "--html", html]);
  const [{ readBytes, least }] = (await analyze(demo, { policy: "window" })).policies;
  const ratio = `${(readBytes / least.readBytes).toFixed(2)}x`;
  const page = readFileSync(html, "utf8")
    .replaceAll("<tr>", "\n")
    .replace(/(<[^>]*>)+/g, " ");
  for (const shown of [stdout, page]) {
    expect(shown).toMatch(new RegExp(`^ *window .* ${ratio} *$`, "m"));
    expect(shown).toMatch(
      new RegExp(`^ *least +${least.reads} +${formatBytes(least.readBytes)}`, "m"),
    );
    expect(shown).toContain("no policy can beat");
  }
});
