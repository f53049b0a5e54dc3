// Segments in each form that archives hold them in, and files that only look like segments.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import { formatLsn } from "../../lib/index.js";
import { fixture } from "../support/fixtures.js";
import { smallDisk, tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";
import { attempt, editFile, expectRecords, PAGE, readAll, segmentsIn } from "../support/wal.js";

const { unpackWal, unpackDataDir, compressedWalDir, startLsn } = fixture(18);
const all = await readAll(compressedWalDir);
const restoring = (archive: string) => ({
  start: startLsn,
  segmentSize: "1MB",
  restoreCommand: `cp ${archive}/%f %p`,
});

const through = (command: string) => (input: Buffer) =>
  execFileSync("sh", ["-c", command], { input, maxBuffer: 2 ** 24 });
const brotli = (bytes: Buffer) =>
  brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 3 } });
const inTwoStreams = (pack: (bytes: Buffer) => Buffer) => (bytes: Buffer) =>
  Buffer.concat([pack(bytes.subarray(0, 300_000)), pack(bytes.subarray(300_000))]);

const CODECS: [name: string, tools: string, pack: (bytes: Buffer) => Buffer][] = [
  ["gzip", "gzip", inTwoStreams(through("gzip -1"))],
  ["zstd", "zstd", through("zstd")],
  ["zstd --long=31", "zstd", through("zstd --long=31")],
  ["lz4", "lz4", through("lz4")],
  ["lz4 -l", "lz4", inTwoStreams(through("lz4 -l"))],
  ["bzip2", "bzip2", inTwoStreams(through("bzip2 -1"))],
  ["xz", "xz", inTwoStreams(through("xz -0"))],
  ["lzma", "xz", through("xz -0 --format=lzma")],
  ["Brotli", "libbrotlidec.so.1", brotli],
  ["Snappy", "snzip libsnappy.so.1", inTwoStreams(through("snzip -t framing2"))],
];

afterEach(() => {
  vi.unstubAllEnvs();
});

describe.each(CODECS)("%s", (_, tools, pack) => {
  const test = itWith(...tools.split(" "));

  test("is read under any name, from a folder or a restore command", async () => {
    const folder = unpackWal();
    const [first, second, , last] = segmentsIn(folder);
    for (const path of [first, second, last]) editFile(path, pack);
    await expectRecords([], all, restoring(folder));
    renameSync(second, `${second}.br`);
    await expectRecords(folder, all);
  });

  test("does not end the WAL where the last file is cut off", async () => {
    const folder = unpackWal();
    const [, second, ...later] = segmentsIn(folder);
    for (const path of later) rmSync(path);
    editFile(second, (bytes) => pack(bytes).subarray(0, -5001));
    const { error, records } = await attempt(folder);
    expect(error?.message).toContain(second);
    expect(records.length).toBeGreaterThan(0);
  });
});

describe("a file that is named like a segment and cannot be read", () => {
  const withHead = (head: string | Buffer) => Buffer.concat([Buffer.from(head), randomBytes(5000)]);
  const FILES: [string, Buffer, string][] = [
    ["is encrypted, as by OpenSSL", withHead("Salted__"), "MISSING_CODEC"],
    ["is encrypted with age", withHead("age-encryption.org/v1\n"), "MISSING_CODEC"],
    ["encrypted with OpenPGP", withHead(Buffer.of(0x85, 1, 12)), "BAD_INPUT"],
    ["is compressed with lzop", withHead(Buffer.from("894c5a4f", "hex")), "MISSING_CODEC"],
    ["with gzip inside another layer", gzipSync(gzipSync("WAL")), "MISSING_CODEC"],
    ["is text", Buffer.from('<?xml version="1.0"?><Error>NoSuchKey</Error>'), "BAD_INPUT"],
    ["not known here", withHead("\x01\x02\x03"), "BAD_INPUT"],
    ["gzip data is damaged", withHead(Buffer.from("1f8b0800000000000003ff", "hex")), "WAL_DAMAGED"],
    ["the file is empty", Buffer.alloc(0), "WAL_DAMAGED"],
  ];

  it.each(FILES)("is an error at the archive's end: %s", async (what, bytes, code) => {
    const folder = unpackWal();
    const [, , third, last] = segmentsIn(folder);
    for (const path of [third, last]) writeFileSync(path, bytes);
    const { error, records } = await attempt(folder);
    expect(error).toMatchObject({ code, message: expect.stringContaining(what) });
    expect(error.message).toContain(third);
    await expectRecords(folder, records, { end: /`end` (\S+)\./.exec(error.message)[1] });

    // Nor does a gap hide it.
    rmSync(third);
    expect((await attempt(folder)).error?.message).toContain(last);
  });

  it("is not hidden by a shorter copy, or by the timeline before", async () => {
    const folder = unpackWal();
    const last = segmentsIn(folder)[3];
    writeFileSync(`${last}.enc`, FILES[0][1]);
    truncateSync(last, 2 * PAGE);
    expect((await attempt(folder)).error?.message).toContain(`${last}.enc is encrypted`);

    for (const bytes of [FILES[0][1], ""]) {
      const branched = fixture("timeline").unpackWal();
      const [first, ...later] = segmentsIn(branched).filter((path) => basename(path) > "00000002");
      for (const path of later) rmSync(path);
      writeFileSync(first, bytes);
      expect((await attempt(branched)).error?.message).toContain(first);
    }
  });

  it("is not met with advice to give the restore command that gave it", async () => {
    const folder = unpackWal();
    writeFileSync(segmentsIn(folder)[3], FILES[0][1]);
    const { error } = await attempt([], restoring(folder));
    expect(error?.message).toContain("from the restore command is encrypted");
    expect(error.message).not.toContain("restoreCommand");
  });
});

describe("of two files for one segment", () => {
  it.each<[string, (path: string) => void]>([
    ["cut off", (path) => truncateSync(path, 40 * PAGE + 7)],
    ["filled in part", (path) => editFile(path, (bytes) => bytes.fill(0, 127 * PAGE + 800))],
    ["holed", (path) => editFile(path, (bytes) => bytes.fill(0, 100 * PAGE, 110 * PAGE))],
    ["empty", (path) => truncateSync(path, 0)],
    ["encrypted", (path) => writeFileSync(path, "Salted__12345678")],
    ["compressed and cut off", (path) => editFile(path, (b) => gzipSync(b).subarray(0, 9000))],
  ])("the whole one is used, and not one that is %s", async (_, spoil) => {
    const [folder, other] = [unpackWal(), tempFolder()];
    const second = segmentsIn(folder)[1];
    const twin = join(other, `${basename(second)}.gz`);
    writeFileSync(twin, gzipSync(readFileSync(second), { level: 1 }));
    spoil(second);
    await expectRecords([folder, other], all);
    await expectRecords([other, folder], all);
    renameSync(twin, `${second}.gz`);
    await expectRecords(folder, all);
  });
});

describe("a stray history file", () => {
  const history = (lsn: bigint) => `1\t${formatLsn(lsn)}\tno recovery target specified\n`;

  it.each([
    ["that branches before the start", history(0x500000n)],
    ["that branches in the first segment", history(all[5].lsn)],
    ["that branches in the middle", history(all[all.length >> 1].lsn)],
    ["that is none", "<html>\n"],
  ])("%s is passed over with a warning", async (_, text) => {
    const pgdata = unpackDataDir();
    const folder = unpackWal();
    writeFileSync(join(folder, "00000002.history"), text);
    for (const wal of [[folder], [pgdata, folder]]) {
      const { records, warnings, error } = await attempt(wal, { start: all[0].lsn });
      expect({ error, warnings }).toEqual({
        warnings: [expect.stringMatching(/passing over timeline 2 \(.*00000002.history\)/)],
      });
      expect(records).toHaveLength(all.length);
    }
  });

  it("is passed over behind a restore command too", async () => {
    const folder = unpackWal();
    writeFileSync(join(folder, "00000002.history"), history(0x500000n));
    const { records, warnings } = await attempt([], restoring(folder));
    expect(warnings).toEqual([expect.stringContaining("passing over timeline 2")]);
    expect(records.at(-1)).toEqual(all.at(-1));
  });
});

describe("under strain", () => {
  /** Changes the last segment after the folder has been listed, and before that file is opened. */
  async function readWhile(change: (last: string) => void) {
    const folder = unpackWal();
    const [first, , , last] = segmentsIn(folder);
    const gate = join(tempFolder(), "gate");
    // The command has only the first segment, and sets the pace.
    const wait = `! mkdir ${gate}.once || { touch ${gate}; while [ -e ${gate} ]; do sleep 0.01; done; }`;
    const restoreCommand = `[ %f = ${basename(first)} ] || exit 1; ${wait}; cp ${first} %p`;
    const reading = attempt(folder, { restoreCommand, restoreJobs: 1 });
    await vi.waitFor(() => readFileSync(gate), { timeout: 20_000 });
    change(last);
    rmSync(gate);
    return { ...(await reading), last };
  }

  it("a listed segment that vanishes is no end of WAL", async () => {
    const { error, last } = await readWhile((path) => rmSync(path));
    expect(error).toMatchObject({ code: "WAL_MISSING", message: expect.stringContaining(last) });
  });

  it("one that is compressed meanwhile is found again", async () => {
    const { error, records } = await readWhile((path) => execFileSync("gzip", ["-1", path]));
    expect(error).toBeUndefined();
    expect(records).toHaveLength(all.length);
  });

  it("a fetch that fails on a full TMPDIR is no end of WAL", async (context) => {
    const [archive, full] = [unpackWal(), smallDisk(context)];
    writeFileSync(join(full, "filler"), Buffer.alloc(61.5 * 2 ** 20));
    vi.stubEnv("TMPDIR", full);
    const { error, records } = await attempt([], { ...restoring(archive), restoreJobs: 1 });
    expect(error).toMatchObject({ code: "NO_SPACE", message: expect.stringContaining("TMPDIR") });
    expect(records.length).toBeGreaterThan(0);
  });
});
