// `analyze` and `replay` to the end of a recovery, and the steps that `analyze` advises.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { addon } from "../../lib/core/addon.js";
import { type AnalyzeOptions, analyze, replay } from "../../lib/index.js";
import { stepLines } from "../../lib/simulate/report/steps.js";
import { rigObstacle, withDisk } from "../harness/disks/disks.js";
import { run } from "../harness/postgres/index.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { Restoring, suiteSource } from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";
import { diskFolder } from "../support/temp.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const DEMO_SEGMENTS = 2;
/** Those that bring no new segment: history files, and the end of the archive. */
const OTHER_FETCHES = 6;

const predict = async (options: AnalyzeOptions) =>
  (await analyze(demo, { policy: "off", ...options })).policies[0];
const adviceFor = async (options: AnalyzeOptions) => (await analyze(demo, options)).advice;
const actionsFor = async (options: AnalyzeOptions) =>
  (await adviceFor(options)).steps.map(({ action }) => action);

describe("the time until the server opens", () => {
  // On a device of its own, where nobody else's writes are counted.
  it.skipIf(rigObstacle())("has the writes that replay makes on real files", () =>
    withDisk({ iops: 1e5, throughput: 1e3 }, async (disk) => {
      const { policies } = await replay(demo, { policy: "off", scratch: disk.path });
      const [real, modelled] = [policies[0], await predict({})];
      expect(real.secondsUntilOpen).toBeGreaterThan(real.seconds);
      expect(real.writeBytes / modelled.writeBytes).toBeCloseTo(1, 1);
      expect(real.writes / modelled.writes).toBeCloseTo(1, 0);
    }),
  );

  it("charges the last checkpoint to the disk's caps", async () => {
    const fast = { warmCache: true, iops: 1e6, throughput: 1e5 };
    const byRequests = await predict({ ...fast, iops: 20 });
    const last = ({ secondsUntilOpen, seconds }) => secondsUntilOpen - seconds;
    expect(last(byRequests) / (byRequests.writes / 20)).toBeCloseTo(1, 1);
    const byBytes = await predict({ ...fast, throughput: 2 });
    expect(last(byBytes) / (byBytes.writeBytes / 2 ** 21)).toBeCloseTo(1, 1);
  });

  it("adds each call of the restore command", async () => {
    const calls = DEMO_SEGMENTS + OTHER_FETCHES;
    const options = { disk: "nvme", separateWal: true } as const;
    const [local, fetched] = [
      await predict(options),
      await predict({ ...options, fetchTime: "2s" }),
    ];
    expect(fetched.secondsUntilOpen - local.secondsUntilOpen).toBeCloseTo(2 * calls, 1);
    const { policies } = await replay(demo, {
      policy: "off",
      scratch: diskFolder(),
      fetchTime: "1h",
    });
    expect(Math.floor(policies[0].secondsUntilOpen / 3600)).toBe(calls);
  });

  it("knows which kernels read ahead in large folios", () => {
    const kernels = ["5.15.0-generic", "6.15.9", "6.16.0", "7.0.1"];
    expect(kernels.map((each) => addon().hasLargeFolios(undefined, each))).toEqual([
      false,
      false,
      true,
      true,
    ]);
    expect(addon().hasLargeFolios("/proc", "7.0.1")).toBe(false);
  });
});

describe("the steps", () => {
  it("put what is free first, and each kind in order of its time", async () => {
    const { steps, now } = await adviceFor({ disk: "azure-p10" });
    expect(steps.map(({ action }) => action)).toEqual(["follow", "recovery_prefetch", "iops"]);
    expect(steps[0].seconds.total).toBeLessThan(steps[1].seconds.total);
    for (const { seconds, secondsSaved } of steps) {
      const { total, ...parts } = seconds;
      expect(Object.values(parts).reduce((a, b) => a + b)).toBeCloseTo(total, 6);
      expect(total + secondsSaved).toBeCloseTo(now.total, 6);
    }
  });

  it("follow the limit that binds", async () => {
    const distant = { iops: 1e6, throughput: 1e5, latency: "20ms" };
    expect(await actionsFor(distant)).toContain("maintenance_io_concurrency");
    const narrow = await actionsFor({ iops: 1e6, throughput: 2 });
    expect(narrow).toContain("throughput");
    expect(narrow).not.toContain("iops");
  });

  it("say plainly when Reading ahead will not help", async () => {
    const { steps, summary } = await adviceFor({ disk: "nvme", warmCache: true });
    expect(steps).toEqual([]);
    expect(summary).toContain("Reading ahead will not help here");
  });

  it("offer version 14 no setting that it lacks", async () => {
    const { advice } = await analyze(fixture(14).unpackDataDir(), { latency: "20ms", iops: 100 });
    expect(advice.steps.length).toBeGreaterThan(0);
    expect(JSON.stringify(advice.steps)).not.toMatch(/recovery_prefetch|wal_decode_buffer_size/);
  });
});

describe("--disk measure", () => {
  it("needs a cluster", async () => {
    const { status, stderr } = await runCli(["analyze", demo, "--disk", "measure"]);
    expect(status).toBe(2);
    expect(stderr).toContain("--pgdata");
  });

  it.skipIf(rigObstacle())("finds a volume's cap, and leaves the page cache alone", () =>
    withDisk({ iops: 200, throughput: 125 }, async (disk) => {
      const pgdata = fixture(18).unpackDataDir(disk.path);
      const file = join(pgdata, "base", "large");
      await run("dd", ["if=/dev/urandom", `of=${file}`, "bs=1M", "count=16", "oflag=direct"]);
      const args = ["analyze", pgdata, "--disk", "measure", "--json"];
      const { conditions } = (await runCli(args, { cgroup: disk.cgroup })).json();
      expect(conditions.iops).toBeGreaterThan(130);
      expect(conditions.iops).toBeLessThan(300);
      expect(conditions).toMatchObject({ requestBytes: 256 << 10, readaheadBytes: 128 << 10 });
      expect((await runCli(["cache", "status", file, "--json"])).json().residentBytes).toBe(0);
    }),
  );
});

describeNewestServer("the steps", (installation) => {
  const source = suiteSource(installation, 2);

  it("give lines that a server takes as they are pasted", async () => {
    const restoring = await Restoring.prepare(source);
    const { cluster } = restoring;
    cluster.configure({ restore_command: `test "$HOME" != 'a\\b' && ${restoring.command}` });
    const options = { fetchTime: "1s", latency: "20ms", iops: 1e6 };
    const { advice } = await analyze([cluster.dataDir, source.archive], options);
    expect(advice.steps.slice(0, 2).map(({ action }) => action)).toEqual([
      "recover",
      "walahead-restore",
    ]);

    // The server's user may be unable to reach this checkout.
    const program = fileURLToPath(new URL("../../bin/walahead-restore", import.meta.url));
    const lines = advice.steps
      .flatMap(stepLines)
      .flatMap(([place, group]) => (place.includes("conf") ? group : []));
    const printed = await run("sh", ["-c", advice.steps[1].commands[0]]);
    const pasted = [...lines, printed].join("\n").replace(program, walaheadRestore());
    appendFileSync(join(cluster.dataDir, "postgresql.auto.conf"), `${pasted}\n`);
    await cluster.start({ wait: false });
    await restoring.expectRestored(source.contents);
    expect(restoring.runs().some(({ ahead }) => ahead)).toBe(true);
  });
});
