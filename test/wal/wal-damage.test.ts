// The end of WAL is not damage, damage is not the end, and neither ever yields a wrong record.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { formatLsn } from "../../lib/core/lsn.js";
import type { WalRecord } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import {
  attempt,
  editAt,
  editFile,
  flipBit,
  isWithinPage,
  linesOf,
  PAGE,
  patchRecord,
  type Reading,
  readAll,
  SEGMENT,
  segmentsIn,
} from "../support/wal.js";

const { unpackWal, compressedWalDir } = fixture(18);
const all = await readAll(compressedWalDir);
const last = all.at(-1) as WalRecord;
const middle = all
  .slice(1500)
  .find((record) => record.blocks.length > 0 && isWithinPage(record)) as WalRecord;

describe("the end of WAL", () => {
  async function expectEnd(folder: string, endReason: string, count: number) {
    const { records, range, error } = await attempt(folder);
    expect(error).toBeUndefined();
    expect([range?.endReason, records.length]).toEqual([endReason, count]);
    expect(range?.endDetail).toContain("0000000100000000000000");
  }

  it("is zeros", async () => {
    const folder = unpackWal();
    editAt(folder, last.lsn, (bytes, at) => bytes.fill(0, at));
    await expectEnd(folder, "zeros", all.length - 1);
  });

  it("is a torn record", async () => {
    const folder = unpackWal();
    editAt(folder, last.lsn, (bytes, at) => flipBit(bytes, at + last.length - 1));
    await expectEnd(folder, "torn", all.length - 1);
  });

  it("is a recycled page, with recycled segments after it", async () => {
    const folder = unpackWal();
    const old = readFileSync(segmentsIn(folder)[0] as string);
    const page = (last.lsn / BigInt(PAGE) - 2n) * BigInt(PAGE);
    editAt(folder, page, (bytes, at) => old.copy(bytes, at, at));
    writeFileSync(`${folder}/000000010000000000000014`, old);
    const whole = all.filter((record) => record.lsn + BigInt(record.length) <= page);
    await expectEnd(folder, "recycled", whole.length);
  });

  it("is a segment that is not there", async () => {
    const folder = unpackWal();
    rmSync(segmentsIn(folder)[3] as string);
    await expectEnd(
      folder,
      "no-segment",
      all.findIndex((record) => record.lsn >= 0x1300000n),
    );
  });
});

describe("damage with valid WAL after it", () => {
  it("is one message with the file, the LSN and the cause, and status 1", async () => {
    const folder = unpackWal();
    editAt(folder, middle.lsn, (bytes, at) => flipBit(bytes, at + 30));
    const { status, stdout, stderr } = await runCli(["dump", folder]);
    expect(status).toBe(1);
    expect(stdout.trimEnd().split("\n")).toHaveLength(all.indexOf(middle));
    expect(stderr).toMatch(
      /^walahead: WAL is damaged [^\n]*0000000100000000000000[^\n]*wrong CRC[^\n]*\n$/,
    );
    expect(stderr).toContain(formatLsn(middle.lsn));

    const start = /--start (\w+\/\w+)/.exec(stderr)?.[1];
    expect(await readAll(folder, { start })).toHaveLength(all.length - all.indexOf(middle) - 1);
  });

  it.each([
    ["missing", "WAL_MISSING", (path: string) => rmSync(path)],
    ["cut", "WAL_DAMAGED", (path: string) => editFile(path, (bytes) => bytes.subarray(0, 70_000))],
    ["empty", "WAL_DAMAGED", (path: string) => writeFileSync(path, "")],
    ["zeros", "WAL_DAMAGED", (path: string) => editFile(path, (bytes) => bytes.fill(0))],
    [
      "cut gzip",
      "WAL_DAMAGED",
      (path: string) => editFile(path, (bytes) => gzipSync(bytes).subarray(0, 9000)),
    ],
  ])("names a segment that is %s", async (_, code, spoil) => {
    const folder = unpackWal();
    const second = segmentsIn(folder)[1] as string;
    spoil(second);
    const { error } = await attempt(folder);
    expect(error).toMatchObject({ code, message: expect.stringContaining(basename(second)) });
  });

  it("names the first valid page of a segment that begins with zeros", async () => {
    const [first] = segmentsIn(unpackWal()) as [string];
    editFile(first, (bytes) => bytes.fill(0, 0, 20 * PAGE));
    expect((await attempt(first)).error?.message).toMatch(
      /begins with zeros.*first valid page is at 0\/1028000/,
    );
  });

  it.each([1, 23, 100_000, 2 ** 30 - 1, 2 ** 32 - 1])(
    "refuses the false length %i",
    async (length) => {
      const folder = unpackWal();
      editAt(folder, middle.lsn, (bytes, at) => bytes.writeUInt32LE(length, at));
      const before = process.resourceUsage().maxRSS;
      const { records, error } = await attempt(folder);
      expect([records.length, error?.code]).toEqual([all.indexOf(middle), "WAL_DAMAGED"]);
      expect(process.resourceUsage().maxRSS - before).toBeLessThan(100 * 1024);
    },
  );

  it.each([
    ["an invalid block id", (record: Buffer) => record.writeUInt8(40, 24)],
    ["an unknown fork", (record: Buffer) => flipBit(record, 25, 3)],
    ["a block with no relation", (record: Buffer) => flipBit(record, 25, 7)],
  ])("refuses %s behind a right CRC", async (problem, edit) => {
    const folder = unpackWal();
    patchRecord(folder, middle, edit);
    expect((await attempt(folder)).error?.message).toContain(problem);
  });
});

describe.each([14, 19, "overwrite"] as const)("WAL of %s, spoiled anywhere", (name) => {
  const settings = { seed: 20260101, numRuns: Number(process.env.WALAHEAD_PROPERTY_RUNS ?? 40) };

  async function setUp() {
    const folder = fixture(name).unpackWal();
    const truth = await readAll(folder);
    const lines = linesOf(truth);
    const first = Number(truth[0]?.lsn) & -SEGMENT;
    // Near a record's start, or at the header of its page: elsewhere most bytes are alike.
    const near = fc
      .tuple(fc.nat(truth.length - 1), fc.nat(300), fc.boolean())
      .map(([i, by, header]) => {
        const lsn = Number(truth[i]?.lsn) - first;
        return header ? (lsn & -PAGE) + (by % 40) : lsn + by;
      });
    const place = fc.oneof(near, fc.nat(Number(truth.at(-1)?.lsn) - first));
    const expectPrefix = ({ records, error }: Reading) => {
      expect(linesOf(records).findIndex((line, i) => line !== lines[i])).toBe(-1);
      if (error)
        expect(error.code).toMatch(
          /^(WAL_DAMAGED|NOT_FOUND|BAD_INPUT|MIXED_CLUSTERS|UNSUPPORTED)$/,
        );
    };
    return { folder, segments: segmentsIn(folder), truth, first, place, expectPrefix };
  }

  it("gives the records before a cut, and then ends cleanly", async () => {
    const { segments, truth, first, place, expectPrefix } = await setUp();
    const bytes = Buffer.concat(segments.map((path) => readFileSync(path)));
    const property = fc.asyncProperty(place, async (cut) => {
      const reading = await attempt(bytes.subarray(0, cut));
      expectPrefix(reading);
      // A record is certainly whole if the next one starts before the cut.
      const begun = truth.filter((record) => Number(record.lsn) - first <= cut).length;
      expect([begun - 1, begun]).toContain(reading.records.length);
      if (begun > 1) expect(reading.error).toBeUndefined();
    });
    await fc.assert(property, settings);
  });

  it("gives a prefix of the true records, and an error if it stops well before the end", async () => {
    const { folder, segments, truth, place, expectPrefix } = await setUp();
    const change = fc.oneof(
      fc.nat(7).map((bit) => (bytes: Buffer, at: number) => flipBit(bytes, at, bit)),
      fc
        .nat(3 * PAGE)
        .map((n) => (bytes: Buffer, at: number) => bytes.subarray(at, at + n).fill(0)),
      fc
        .uint8Array({ maxLength: 64 })
        .map((junk) => (bytes: Buffer, at: number) => Buffer.from(junk).copy(bytes, at)),
    );
    const property = fc.asyncProperty(place, change, async (at, spoil) => {
      const path = segments[Math.floor(at / SEGMENT)] as string;
      const original = readFileSync(path);
      editFile(path, (bytes) => void spoil(bytes, at % SEGMENT));
      const reading = await attempt(folder);
      writeFileSync(path, original);
      expectPrefix(reading);
      const unread = truth.slice(reading.records.length);
      const span = Number((unread.at(-1)?.lsn ?? 0n) - (unread[1]?.lsn ?? unread[0]?.lsn ?? 0n));
      if (span > 6 * PAGE) expect(reading.error).toBeDefined();
    });
    await fc.assert(property, settings);
  });
});
