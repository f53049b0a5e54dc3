import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { capture, type ReplayOptions, replay, stats } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";
import { attempt, crc32c, flipBit, linesOf, readAll, segmentsIn, traced } from "../support/wal.js";

// Written once by `walahead capture`, and never again: traces of format version 1 must go on
// opening. The other file holds what it must read as.
const GOLDEN = fileURLToPath(new URL("../fixtures/golden/format-1.trace", import.meta.url));
const newTrace = () => join(tempFolder(), "wal.trace");

async function countersOf(wal: string, options: ReplayOptions = {}) {
  const policy = ["window", "hash"];
  const result = await replay(wal, {
    policy,
    sharedBuffers: "1MB",
    scratch: tempFolder(),
    ...options,
  });
  return result.policies.map((run) => run.counters);
}

describe("capture", () => {
  it.each(FIXTURE_MAJORS)(
    "keeps all but the times and names that dump and stats give of version %i",
    async (major) => {
      const wal = fixture(major).compressedWalDir;
      const output = newTrace();
      const result = await capture(wal, { output });
      const records = await readAll(wal);
      expect(result).toMatchObject({
        records: records.length,
        bytes: statSync(output).size,
        hasSizes: false,
      });
      expect(linesOf(await readAll(output))).toEqual(linesOf(records.map(traced)));
      const { seconds: _, endReason: __, endDetail: ___, ...totals } = await stats(wal);
      expect(await stats(output)).toMatchObject({
        ...totals,
        firstCommitTime: null,
        lastCommitTime: null,
      });
    },
  );

  it.each([13, 18])(
    "replays as the WAL of version %i does, with its relation sizes",
    async (major) => {
      const pgdata = fixture(major).unpackDataDir();
      const output = newTrace();
      expect(
        (await runCli(["capture", pgdata, "--output", output, "--json"])).json(),
      ).toMatchObject({ hasSizes: true });
      const expected = await countersOf(pgdata);
      rmSync(pgdata, { recursive: true });
      expect(await countersOf(output)).toEqual(expected);
    },
  );

  it("takes a range of a trace as it does of WAL, also compressed", async () => {
    const wal = fixture(18).compressedWalDir;
    const output = newTrace();
    await capture(wal, { output });
    const range = { start: "0/1100000", end: "0/1210004" };
    const expected = await attempt(wal, range);
    expect(await attempt(gzipSync(readFileSync(output)), range)).toEqual({
      ...expected,
      records: expected.records.map(traced),
    });
    expect(await readAll(output, { start: "5/0" })).toEqual([]);
  });

  it("leaves an earlier file as it was, and nothing else, when it fails", async () => {
    const wal = fixture(18).unpackWal();
    const output = newTrace();
    await capture(wal, { output });
    const earlier = readFileSync(output);
    rmSync(segmentsIn(wal)[2] as string);
    await expect(capture(wal, { output })).rejects.toMatchObject({ code: "WAL_MISSING" });
    expect(readFileSync(output).equals(earlier)).toBe(true);
    expect(readdirSync(join(output, ".."))).toEqual(["wal.trace"]);
  });

  it("refuses to write in a data directory, over its input, or over a folder", async () => {
    const pgdata = fixture(18).unpackDataDir();
    const outside = tempFolder();
    const wal = join(outside, "wal");
    renameSync(join(pgdata, "pg_wal"), wal);
    symlinkSync(wal, join(pgdata, "pg_wal"));
    symlinkSync(join(pgdata, "base"), join(outside, "link"));
    mkdirSync(join(outside, "folder"));
    const segment = segmentsIn(wal)[0] as string;
    for (const [input, output] of [
      [wal, join(pgdata, "new.trace")],
      [wal, join(outside, "link/new.trace")],
      [pgdata, join(wal, "new.trace")],
      [wal, segment],
      [segment, segment],
      [wal, join(outside, "folder")],
    ] as const) {
      await expect(capture(input, { output }), output).rejects.toMatchObject({ code: "REFUSED" });
      if (output.endsWith(".trace")) expect(existsSync(output)).toBe(false);
    }
    expect(statSync(segment).size).toBe(2 ** 20);
  });
});

it("a trace that release 39b6b38 wrote across a timeline switch opens whole", async () => {
  const trace = GOLDEN.replace("format-1", "release-39b6b38");
  const wal = fixture("timeline").compressedWalDir;
  expect(await readAll(trace)).toEqual((await readAll(wal)).map(traced));
  expect(await countersOf(trace)).toEqual(await countersOf(wal));
});

describe("a trace of format version 1", () => {
  const golden = readFileSync(GOLDEN);

  it("reads and replays as it did when it was written", async () => {
    const expected = JSON.parse(readFileSync(GOLDEN.replace(".trace", ".json"), "utf8"));
    const result = await stats(GOLDEN);
    expect(result).toMatchObject(expected.stats);
    const records = (await readAll(GOLDEN)).map(({ lsn, rmgr, info, length, xid, blocks }) => ({
      lsn,
      rmgr,
      info,
      length,
      xid,
      blocks,
    }));
    expect(crc32c(Buffer.from(linesOf(records).join("\n")))).toBe(expected.recordsCrc);
    expect((await countersOf(GOLDEN, { sharedBuffers: "128MB" }))[0]).toEqual(expected.counters);
  });

  it("asks for an upgrade if it is of a later version", async () => {
    const later = Buffer.from(golden);
    later.writeUInt32LE(2, 8);
    expect((await attempt(later)).error?.message).toMatch(/format version 2.*Upgrade/);
  });

  it("refuses a frame's false length behind a right checksum", async () => {
    const bytes = Buffer.from(golden);
    bytes.writeUInt32LE(2 ** 32 - 1, 80 + 16);
    bytes.writeUInt32LE(crc32c(bytes.subarray(80, 108)), 108);
    expect((await attempt(bytes)).error?.message).toContain("damaged at byte 80");
  });

  it("is an error, after true records only, wherever it is cut or a bit is flipped", async () => {
    const truth = linesOf(await readAll(GOLDEN));
    const place = fc.oneof(fc.nat(120), fc.nat(golden.length - 1));
    const property = fc.asyncProperty(place, fc.nat(8), async (at, bit) => {
      const bytes = Buffer.from(bit === 8 ? golden.subarray(0, at) : golden);
      if (bit < 8) flipBit(bytes, at, bit);
      const { records, error } = await attempt(bytes);
      expect(error?.code).toMatch(/^(BAD_INPUT|UNSUPPORTED)$/);
      expect(linesOf(records)).toEqual(truth.slice(0, records.length));
    });
    await fc.assert(property, { seed: 20260101, numRuns: 150 });
  });
});
