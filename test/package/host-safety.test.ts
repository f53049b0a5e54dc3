// The addon lives in other people's processes. Each scenario here runs in a child of its own, which
// must end by itself, with no signal and nothing left behind.
import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { Child } from "../harness/postgres/index.js";
import { fixtureFiles } from "../support/btree.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

async function scenario(name: string, argument: object = {}, env: object = {}) {
  const temp = tempFolder();
  const args = ["--expose-gc", "test/support/host-scenarios.mjs", name, JSON.stringify(argument)];
  // A low limit on open files makes it quick to run out of them. WALAHEAD_PRELOAD is a sanitizer.
  const outcome = await new Child(
    "sh",
    [
      "-c",
      'ulimit -n 256 && LD_PRELOAD=$WALAHEAD_PRELOAD exec "$@"',
      "sh",
      process.execPath,
      ...args,
    ],
    {
      env: { ...process.env, TMPDIR: temp, ...env },
    },
  ).outcome;
  expect(outcome).toMatchObject({ status: 0, signal: null, stderr: "" });
  expect(readdirSync(temp)).toEqual([]);
  return outcome.stdout === "" ? undefined : JSON.parse(outcome.stdout);
}

const inputs = () => ({ pgdata: fixture(18).unpackDataDir(), ...fixtureFiles() });

describe("the host survives", () => {
  it("process.exit() in mid-run", async () => {
    expect(await scenario("exitInMidRun", inputs())).toBeUndefined();
  });

  it("worker.terminate() at any moment", async () => {
    expect(await scenario("terminateWorkers", inputs())).toEqual({ terminated: 12 });
  });

  it.skipIf(process.env.WALAHEAD_PRELOAD?.includes("tsan"))(
    "a loop that never closes its objects, and never returns to the event loop",
    async () => {
      const { megabytes, threads } = await scenario("leaveUnclosed");
      expect(threads).toBeLessThan(100);
      // A sanitizer holds on to freed memory.
      if (!process.env.WALAHEAD_PRELOAD) expect(megabytes).toBeLessThan(1000);
    },
  );

  it("several workers at once, which all get the same result", async () => {
    const digests = await scenario("parallelWorkers", inputs());
    expect(digests).toHaveLength(4);
    expect(new Set(digests).size).toBe(1);
  });

  it("handles that are dropped unclosed, and collected", async () => {
    expect(await scenario("dropHandles", inputs())).toEqual({ leakedThreads: 0, leakedFiles: 0 });
  });

  it("running out of file descriptors, and works again afterwards", async () => {
    const { failures, recovered } = await scenario("exhaustDescriptors", inputs());
    expect(failures.length).toBeGreaterThan(0);
    for (const message of failures) expect(message).toMatch(/Too many open files|EMFILE/i);
    expect(recovered).toBe(true);
  });

  it.each(["truncated", "recycled"])("WAL that is %s while it is being read", async (how) => {
    const { whole, outcomes } = await scenario("changeWalUnderReader", { how });
    const cut = outcomes.filter(({ records }) => records !== whole);
    expect(cut.length).toBeGreaterThan(0);
    for (const { records, endReason } of cut) {
      expect(records).toBeLessThan(whole);
      expect(["short-file", "recycled", "torn", "WAL_DAMAGED"]).toContain(endReason);
    }
  });

  it("any wrong value in any argument or option of the public API", async () => {
    const { calls, strangeErrors } = await scenario("wrongValues", inputs());
    expect(strangeErrors).toEqual([]);
    expect(calls).toBeGreaterThan(1000);
  });

  it("any wrong value passed to the addon itself", async () => {
    expect((await scenario("wrongValuesToAddon")).refused).toBeGreaterThan(1000);
  });
});

describe("the library", () => {
  it("holds no libuv thread, and installs no signal handler", async () => {
    const seen = await scenario("shareThreadPool", {}, { UV_THREADPOOL_SIZE: "1" });
    expect(seen).toEqual({ fileReadsDuringReplay: 20, signalHandlers: 0 });
  });

  it("says what to do about a missing addon or another platform", async () => {
    const missing = await scenario(
      "loadFailure",
      {},
      { WALAHEAD_ADDON: "/nonexistent/walahead.node" },
    );
    expect(missing).toEqual({
      code: "ADDON_UNAVAILABLE",
      message: expect.stringContaining("npm run install"),
    });
    const foreign = await scenario("loadFailure", { platform: "darwin" });
    expect(foreign).toEqual({
      code: "ADDON_UNAVAILABLE",
      message: expect.stringContaining("runs on Linux"),
    });
  });
});
