// The pipeline may change how long a replay takes, and nothing else.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type ReplayOptions, type ReplayResult, readWal, replay, stats } from "../../lib/index.js";
import { runCli, runOnOneCore } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

function replayBothWays(wal: string, options: ReplayOptions = {}): Promise<ReplayResult>[] {
  return [false, true].map((pipeline) =>
    replay(wal, { policy: "window,hash", warmCache: true, ...options, pipeline }),
  );
}

function outcome({ records, endLsn, policies }: ReplayResult) {
  return { records, endLsn, runs: policies.map(({ counters, digest }) => ({ counters, digest })) };
}

describe("one thread and the pipeline give equal counters and digests", () => {
  test.each<[string, () => string, ReplayOptions]>([
    ["under every policy", () => fixture(18).unpackDataDir(), { policy: "off,window-fpw,merged" }],
    ["on a compressed archive", () => fixture(17).compressedWalDir, {}],
    ["with a pool that evicts", () => fixture(13).unpackWal(), { sharedBuffers: "128kB" }],
    ["with a deep look-ahead", () => fixture(15).unpackWal(), { ioConcurrency: 1000 }],
    ["across a timeline switch", () => fixture("timeline").unpackWal(), {}],
    ["across an overwritten record", () => fixture("overwrite").unpackWal(), {}],
  ])("%s", async (_name, wal, options) => {
    const [alone, pipelined] = await Promise.all(replayBothWays(wal(), options));
    expect(outcome(pipelined)).toEqual(outcome(alone));
    expect(alone.policies[0].threads.producerBusySeconds).toBe(0);
    expect(pipelined.policies[0].threads.producerBusySeconds).toBeGreaterThan(0);
  });
});

describe("errors arrive in order", () => {
  /** Fixture 18 with a byte flipped in two records of different chunks, and the records before. */
  async function damagedTwice() {
    const wal = fixture(18).unpackWal();
    const { segmentSize } = await stats(wal);
    const lsns: bigint[] = [];
    for await (const { lsn } of readWal(wal)) lsns.push(lsn);
    const segments = readdirSync(wal).sort();
    const firstSegment = lsns[0] / BigInt(segmentSize);
    const [first, second] = [1, 1.6].map((after) =>
      lsns.findIndex(
        (lsn) => Number(lsn - lsns[0]) > after * segmentSize && Number(lsn % 8192n) < 8000,
      ),
    );
    for (const lsn of [lsns[first], lsns[second]]) {
      const path = join(wal, segments[Number(lsn / BigInt(segmentSize) - firstSegment)]);
      const bytes = readFileSync(path);
      const crcOffset = 20;
      bytes[Number(lsn % BigInt(segmentSize)) + crcOffset] ^= 0xff;
      writeFileSync(path, bytes);
    }
    return { wal, before: lsns.slice(0, first), damaged: lsns[first] };
  }

  const failuresOf = (wal: string) =>
    Promise.all(replayBothWays(wal).map((run) => run.catch((error) => error)));

  test("the earlier of two damaged records is reported, in the same words", async () => {
    const { wal, damaged } = await damagedTwice();
    const [alone, pipelined] = await failuresOf(wal);
    expect(pipelined.code).toBe("WAL_DAMAGED");
    expect(pipelined.message).toContain(`record at 0/${damaged.toString(16).toUpperCase()} `);
    expect(pipelined.message).toBe(alone.message);
  });

  test("every record before the damage is delivered first", async () => {
    const { wal, before } = await damagedTwice();
    const delivered: bigint[] = [];
    const read = async () => {
      for await (const { lsn } of readWal(wal)) delivered.push(lsn);
    };
    await expect(read()).rejects.toMatchObject({ code: "WAL_DAMAGED" });
    expect(delivered).toEqual(before);
  });

  test("damage that the producer finds past the requested end is no error", async () => {
    const { wal, before, damaged } = await damagedTwice();
    const [alone, pipelined] = await Promise.all(replayBothWays(wal, { end: damaged }));
    expect(pipelined.records).toBe(before.length);
    expect(outcome(pipelined)).toEqual(outcome(alone));
  });

  test("a missing segment is reported in the same words", async () => {
    const wal = fixture(18).unpackWal();
    rmSync(join(wal, readdirSync(wal).sort()[1]));
    const [alone, pipelined] = await failuresOf(wal);
    expect(pipelined.code).toBe("WAL_MISSING");
    expect(pipelined.message).toBe(alone.message);
  });
});

test("an abort stops a pipelined replay, and leaves no scratch files", async () => {
  const scratch = tempFolder();
  const controller = new AbortController();
  const run = replay(fixture(18).unpackWal(), {
    scratch,
    pipeline: true,
    repeat: 1000,
    signal: controller.signal,
    onProgress: () => readdirSync(scratch).length > 0 && controller.abort(),
  });
  await expect(run).rejects.toMatchObject({ code: "ABORTED" });
  expect(readdirSync(scratch)).toEqual([]);
});

test("--pipeline shows each side's busy and waiting time", async () => {
  const args = ["replay", fixture(18).compressedWalDir, "--policy", "hash", "--warm-cache"];
  const { stdout } = await runCli([...args, "--pipeline"]);
  expect(stdout).toMatch(/decoder busy +waiting +applier busy +waiting\nhash( +[\d.]+ s){4}/);
});

test("on one core the pipeline stays off, and says so if it was asked for", () => {
  const args = [
    "replay",
    fixture(18).compressedWalDir,
    "--policy",
    "hash",
    "--warm-cache",
    "--json",
  ];
  for (const flags of [[], ["--pipeline"]]) {
    const { stdout, stderr } = runOnOneCore([...args, ...flags]);
    expect(JSON.parse(stdout).pipeline).toBe(false);
    expect(/has one core/.test(stderr)).toBe(flags.length > 0);
  }
});
