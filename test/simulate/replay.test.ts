import { describe, expect, it } from "vitest";
import { formatSeconds } from "../../lib/core/format.js";
import { analyze, replay } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { diskFolder } from "../support/temp.js";

const DEMO = "demo";
const byPolicy = (result) => Object.fromEntries(result.policies.map((run) => [run.policy, run]));

describe("counters", () => {
  it.each(FIXTURE_MAJORS.filter((major) => major >= 15))(
    "window gives those of a real recovery by PostgreSQL %i",
    async (major) => {
      const { recovery, unpackDataDir } = fixture(major);
      const { policies, sizesInferred } = await replay(unpackDataDir(), {
        policy: "window",
        warmCache: true,
      });
      expect(sizesInferred).toBe(false);
      expect(policies[0].counters).toEqual(recovery.counters);
    },
  );

  it("the fix and the hash table each waste fewer prefetches, and keep the needed ones", async () => {
    const runs = byPolicy(await replay(DEMO, { scratch: diskFolder() }));
    const prefetches = (policy: string) => runs[policy].counters.prefetch;
    expect(Object.values(runs.off.counters)).toEqual([0, 0, 0, 0, 0, 0]);
    expect(prefetches("window-fpw")).toBeLessThan(prefetches("window") * 0.6);
    expect(prefetches("hash")).toBeLessThan(prefetches("window-fpw") * 0.6);
    // merged asks for exactly the pages that redo reads, map pages included.
    expect(Math.abs(prefetches("hash") - prefetches("merged"))).toBeLessThan(10);
    expect(runs.window.readBytes).toBeGreaterThan(runs.hash.readBytes * 2);
  });

  it("follow the settings", async () => {
    const prefetches = async (options) =>
      (await replay(DEMO, { policy: "window", warmCache: true, ...options })).policies[0].counters
        .prefetch;
    const usual = await prefetches({});
    expect(await prefetches({ ioConcurrency: 0 })).toBe(0);
    expect(await prefetches({ ioConcurrency: 1 })).toBeLessThan(usual);
    expect(await prefetches({ sharedBuffers: "1MB" })).toBeGreaterThan(usual);
    expect(await prefetches({ assumeSizes: "grown" })).toBeGreaterThan(usual);
    expect(await prefetches({ policy: "window:64" })).toBeLessThan(usual);
  });
});

describe("the digest", () => {
  // So small a pool writes pages back and reads them again all the time.
  const tight = { sharedBuffers: "128kB" };

  it.each(FIXTURE_MAJORS)("is the same for every policy on version %i", async (major) => {
    const { policies } = await replay(fixture(major).unpackDataDir(), tight);
    expect(policies).toHaveLength(5);
    expect(new Set(policies.map((run) => run.digest)).size).toBe(1);
  });

  it("and the counters are the same for every engine", async () => {
    const dataDir = fixture(18).unpackDataDir();
    const outcomes = [];
    for (const engine of [{ engine: "fadvise" }, { engine: "pread" }, { direct: true }]) {
      const runs = byPolicy(await replay(dataDir, { ...tight, ...engine, scratch: diskFolder() }));
      outcomes.push({
        digests: Object.values(runs).map((run) => run.digest),
        counters: [runs.window.counters, runs.hash.counters],
      });
    }
    expect(outcomes[1]).toEqual(outcomes[0]);
    expect(outcomes[2]).toEqual(outcomes[0]);
  });

  it("does not depend on the pool's size, but does on the last change", async () => {
    const { compressedWalDir, waldump } = fixture(18);
    const digest = async (options) =>
      (await replay(compressedWalDir, { policy: "off", warmCache: true, ...options })).policies[0]
        .digest;
    const lastChange = waldump()
      .split("\n")
      .findLast((line) => line.includes("blkref"));
    const whole = await digest({});
    expect(await digest(tight)).toBe(whole);
    expect(await digest({ end: /lsn: (\S+),/.exec(lastChange)[1] })).not.toBe(whole);
  });
});

describe("walahead replay", () => {
  it("prints what is measured, what is predicted and what to type next, for the shipped capture", async () => {
    const { status, stdout } = await runCli(["demo"]);
    expect(status).toBe(0);
    expect(stdout).toMatch(
      /policy +prefetch +hit +skip_init +skip_new +skip_fpw +skip_rep +reads +read +time/,
    );
    for (const policy of ["off", "window", "window-fpw", "hash", "merged"]) {
      expect(stdout).toMatch(new RegExp(`^${policy} +[\\d,]+ `, "m"));
    }
    expect(stdout).toContain("End of WAL");
    expect(stdout).toContain("inferred from the WAL");
    expect(stdout).toMatch(/^On this disk .*\.$/m);
    expect(stdout).toMatch(/policy +this disk, measured +gp3, predicted/);
    const [cloud] = (await analyze(DEMO, { disk: "gp3", policy: "window" })).policies;
    expect(stdout).toMatch(
      new RegExp(`^window +\\S+ s +${formatSeconds(cloud.secondsUntilOpen)}`, "m"),
    );
    expect(stdout).toMatch(/\n {2}walahead analyze .*\n$/);
  });

  it("prints only JSON with --json, and reports the median of --repeat", async () => {
    const { compressedWalDir, startLsn, endLsn } = fixture(17);
    const run = await runCli([
      "replay",
      compressedWalDir,
      "--policy",
      "Window:16,hash:1024",
      "--repeat",
      "3",
      "--json",
    ]);
    const result = run.json();
    expect(result).toMatchObject({ version: 17, startLsn, endLsn, endReason: "zeros" });
    expect(result.policies.map(({ policy }) => policy)).toEqual(["window:16", "hash:1024"]);
    const [first] = result.policies;
    expect(first.seconds).toBe(first.samples.toSorted((a, b) => a - b)[1]);
    expect(first.digest).toMatch(/^[0-9A-F]{16}$/);
  });

  it.each([
    [["--policy", "lru"], /--policy must be one of off, window/],
    [["--policy", "window:0"], /--policy must be/],
    [["--shared-buffers", "128"], /--shared-buffers must be a size from 128kB/],
    [["--start", "12"], /--start must be an LSN/],
    [["--start", "0/20", "--end", "0/10"], /--end must not be before the start/],
    [["--direct", "--engine", "fadvise"], /--direct needs the pread engine/],
    [["--polcy", "off"], /unknown option '--polcy'/],
  ])("exits with 2 for %j", async (flags, message) => {
    const { status, stdout, stderr } = await runCli(["replay", DEMO, ...flags]);
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toMatch(message);
  });
});
