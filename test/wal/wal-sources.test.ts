// WAL as people keep it.
import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import { formatLsn } from "../../lib/core/lsn.js";
import type { ReadWalOptions, WalRecord } from "../../lib/index.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";
import {
  attempt,
  crc32c,
  editFile,
  expectRecords,
  isWithinPage,
  linesOf,
  lsnOf,
  PAGE,
  parseWaldump,
  patchRecord,
  readAll,
  SEGMENT,
  segmentsIn,
  visible,
} from "../support/wal.js";

type Four = [string, string, string, string];

const { unpackWal, unpackDataDir, compressedWalDir, startLsn } = fixture(18);
const all = await readAll(compressedWalDir);
const gzip = (bytes: Buffer | string) => gzipSync(bytes, { level: 1 });
const inSegment = (path: string) => (record: WalRecord) =>
  Number(record.lsn) >> 20 === Number.parseInt(basename(path).slice(16, 24), 16);

const expectAll = (wal: string | string[], options?: ReadWalOptions, expected = all) =>
  expectRecords(wal, expected, options);

function unpacked(): [folder: string, segments: Four] {
  const folder = unpackWal();
  return [folder, segmentsIn(folder) as Four];
}

afterEach(() => {
  vi.unstubAllEnvs();
});

describe("archives", () => {
  it("finds segments in nested folders, with checksums in their names, among other files", async () => {
    const repository = tempFolder();
    const folder = join(repository, "archive/main/18-1/0000000100000000");
    mkdirSync(folder, { recursive: true });
    for (const path of unpacked()[1]) {
      const name = join(folder, basename(path));
      writeFileSync(`${name}-${"5a".repeat(20)}.gz`, gzip(readFileSync(path)));
      writeFileSync(`${name}.00000028.backup`, "START WAL LOCATION");
    }
    writeFileSync(join(repository, "archive/main/archive.info"), "[backrest]");
    writeFileSync(join(folder, "xlog.db"), "");
    await expectAll(repository);
  });

  it("reads a short, compressed partial segment as far as it goes, and prefers a whole twin", async () => {
    const [folder, [, , , last]] = unpacked();
    const cut = 5 * PAGE + 100;
    writeFileSync(`${last}.gz.partial`, gzip(readFileSync(last).subarray(0, cut)));
    await expectAll(folder);
    rmSync(last);
    const { records, range } = await attempt(folder);
    const limit = 0x1300000n + BigInt(cut);
    expect(records.length).toBe(all.findLastIndex((record) => record.lsn < limit));
    expect(range?.endReason).toBe("short-file");
  });

  it("takes segments one by one in any order, under any name, or joined", async () => {
    const [folder, segments] = unpacked();
    await expectAll(segments.toReversed());
    const joined = join(folder, "everything.bin");
    writeFileSync(joined, Buffer.concat(segments.map((path) => readFileSync(path))));
    await expectAll(joined);
  });

  it("skips the rest of a record at the start of the first segment", async () => {
    const [folder, segments] = unpacked();
    const index = segments.findIndex((path) => (readFileSync(path).readUInt16LE(2) & 1) === 1);
    expect(index).toBeGreaterThan(0);
    for (const path of segments.slice(0, index)) rmSync(path);
    await expectAll(folder, {}, all.slice(all.findIndex(inSegment(segments[index] as string))));
  });

  it("names both clusters in a folder that holds two", async () => {
    const [folder, [, , third]] = unpacked();
    const own = readFileSync(third).readBigUInt64LE(24);
    editFile(third, (bytes) => bytes.writeBigUInt64LE(4242n, 24));
    const { error } = await attempt(folder);
    expect(error?.code).toBe("MIXED_CLUSTERS");
    for (const part of [third, "4242", `${own}`]) expect(error?.message).toContain(part);
  });
});

describe("data directories", () => {
  it("starts at the redo point, through a linked pg_wal", async () => {
    const pgdata = unpackDataDir();
    const elsewhere = join(tempFolder(), "wal");
    renameSync(join(pgdata, "pg_wal"), elsewhere);
    symlinkSync(elsewhere, join(pgdata, "pg_wal"));
    await expectAll(
      pgdata,
      {},
      all.filter((record) => record.lsn >= lsnOf(startLsn)),
    );
  });

  it("lets backup_label override pg_control", async () => {
    const pgdata = unpackDataDir();
    const lsn = formatLsn(all[500]?.lsn ?? 0n);
    const label = `START WAL LOCATION: ${lsn} (file 000000010000000000000010)\n`;
    writeFileSync(join(pgdata, "backup_label"), label);
    await expectAll(pgdata, {}, all.slice(500));
  });

  it("refuses another cluster's WAL", async () => {
    const pgdata = unpackDataDir();
    fixture(17).unpackWal(join(pgdata, "pg_wal"));
    expect((await attempt(pgdata)).error?.code).toBe("MIXED_CLUSTERS");
  });
});

describe("unusual WAL", () => {
  async function expectWaldump(wal: string, options: ReadWalOptions, text: string) {
    expect(linesOf((await readAll(wal, options)).map(visible))).toEqual(
      linesOf(parseWaldump(text)),
    );
  }

  it("follows the history to the latest timeline, or stays on the one asked for", async () => {
    const {
      compressedWalDir,
      startLsn: start,
      endLsn: end,
      waldump,
      timelineSwitch,
    } = fixture("timeline");
    await expectWaldump(compressedWalDir, { start, end }, waldump());
    const abandoned = { start, end: timelineSwitch?.abandonedEndLsn, timeline: 1 };
    await expectWaldump(compressedWalDir, abandoned, waldump({ abandoned: true }));
  });

  it.each(["overwrite", "overwrite-19"])("drops the record that is lost in %s", async (name) => {
    const { compressedWalDir, startLsn: start, endLsn: end, waldump } = fixture(name);
    await expectWaldump(compressedWalDir, { start, end }, waldump());
  });

  it("reads a custom resource manager's record with its blocks", async () => {
    const folder = unpackWal();
    const record = all.find((each) => each.rmgr === "Btree" && isWithinPage(each)) as WalRecord;
    patchRecord(folder, record, (bytes) => bytes.writeUInt8(200, 17));
    await expectAll(folder, { rmgr: "custom200" }, [
      { ...record, rmgr: "custom200", operation: null },
    ]);
  });

  function withMagic(magic: number, major: number): string {
    const folder = fixture(major).unpackWal();
    for (const path of segmentsIn(folder)) {
      editFile(path, (bytes) => {
        for (let at = 0; at < SEGMENT; at += PAGE) if (bytes[at]) bytes.writeUInt16LE(magic, at);
      });
    }
    return folder;
  }

  it.each([
    ["D11F", 18],
    ["D120", 19],
    ["D121", 19],
    ["D123", 19],
  ])("reads the magic 0x%s only if version %i is assumed, and warns", async (hex, major) => {
    const folder = withMagic(Number.parseInt(hex, 16), major);
    for (const assumeVersion of [undefined, major - 1]) {
      expect((await attempt(folder, { assumeVersion })).error).toMatchObject({
        code: "UNSUPPORTED",
        message: expect.stringMatching(`0x${hex}.*\`assumeVersion\` ${major}`),
      });
    }
    const { records, warnings } = await attempt(folder, { assumeVersion: major });
    expect(linesOf(records)).toEqual(linesOf(await readAll(fixture(major).compressedWalDir)));
    expect(warnings).toEqual([expect.stringContaining(`0x${hex}`)]);
  });

  it("refuses the magic of version 12, whatever is assumed", async () => {
    const { error } = await attempt(withMagic(0xd101, 13), { assumeVersion: 13 });
    expect(error).toMatchObject({
      code: "UNSUPPORTED",
      message: expect.stringMatching(/0xD101.*13 to 19.*older version/),
    });
  });

  it("reads a development build's data directory only if its layout is the assumed one", async () => {
    const withCatalog = (major: number, crcAt: number): string => {
      const pgdata = fixture(major).unpackDataDir();
      editFile(join(pgdata, "global/pg_control"), (bytes) => {
        bytes.writeUInt32LE(202612301, 12);
        bytes.writeUInt32LE(crc32c(bytes.subarray(0, crcAt)), crcAt);
      });
      return pgdata;
    };
    const pgdata = withCatalog(19, 308);
    expect((await attempt(pgdata)).error?.message).toMatch(/202612301.*`assumeVersion` 19/);
    await expectRecords(pgdata, await readAll(fixture(19).unpackDataDir(), { names: false }), {
      assumeVersion: 19,
    });
    const { error } = await attempt(withCatalog(18, 292), { assumeVersion: 19 });
    expect(error?.message).toContain("does not have the layout of PostgreSQL 19");
  });

  it.each([
    ["binary", Buffer.alloc(20000, 3)],
    ["prose", "Dear reader,\nthis block of text is no table.\n"],
    ["empty", ""],
  ])("says that a file is not WAL: %s", async (name, content) => {
    const path = join(tempFolder(), name);
    writeFileSync(path, content);
    const { error } = await attempt(path);
    expect(error?.code).toBe("BAD_INPUT");
    expect(error?.message).toContain(`${path} is not WAL`);
  });

  it("says that a folder holds no WAL, or that a path does not exist", async () => {
    const folder = tempFolder();
    expect((await attempt(folder)).error?.message).toContain(`${folder} holds no WAL`);
    expect((await attempt(join(folder, "absent"))).error?.code).toBe("NOT_FOUND");
  });
});

describe("a restore command", () => {
  const from = (archive: string) => ({
    start: startLsn,
    segmentSize: "1MB",
    restoreCommand: `cp '${archive}'/%f %p`,
  });

  it.each(["%p", '"%p"', "'%p'"])(
    "gets a path that stays text to the shell, as %s",
    async (target) => {
      const archive = unpackWal();
      const parent = tempFolder();
      const odd = join(parent, `a b'c"$HOME;*`);
      mkdirSync(odd);
      vi.stubEnv("TMPDIR", odd);
      await expectAll([], { ...from(archive), restoreCommand: `cp '${archive}'/%f ${target}` });
      expect([readdirSync(odd), readdirSync(parent)]).toEqual([[], [basename(odd)]]);
    },
  );

  it("fetches history files, and follows them", async () => {
    const timeline = fixture("timeline");
    const options = { ...from(timeline.unpackWal()), start: timeline.startLsn };
    await expectAll([], options, await readAll(timeline.compressedWalDir));
  });

  it("fills in what a data directory lacks", async () => {
    const pgdata = unpackDataDir();
    const archive = tempFolder();
    for (const path of segmentsIn(join(pgdata, "pg_wal")).slice(0, 3)) {
      copyFileSync(path, join(archive, basename(path)));
      rmSync(path);
    }
    await expectAll(pgdata, { restoreCommand: from(archive).restoreCommand });
  });

  it("names an empty file that comes with status 0, and does not take one for a history", async () => {
    const { error } = await attempt([], { ...from(""), restoreCommand: ": %f > %p" });
    expect(error).toMatchObject({
      code: "RESTORE_FAILED",
      message: expect.stringMatching(/for \w{24} .* an empty file/),
    });
    const archive = unpackWal();
    await expectAll([], {
      ...from(archive),
      restoreCommand: `case %f in *.history) : > %p ;; *) cp ${archive}/%f %p ;; esac`,
    });
  });

  it("stops at a command that gives some file whatever it is asked for", async () => {
    const { error } = await attempt([], { ...from(""), restoreCommand: "echo no %f here > %p" });
    expect(error?.message).toContain("00000002.history, line 1");
  });

  it("does not take a failure among other fetches for the end of the WAL", async () => {
    const archive = unpackWal();
    const restoreCommand = `mkdir ${archive}/busy || exit 1; sleep 0.05; cp ${archive}/%f %p; s=$?; rmdir ${archive}/busy; exit $s`;
    await expectAll([], { ...from(archive), restoreCommand });
  });

  it("repeats a fetch that fails twice, though a later one has come", async () => {
    const archive = unpackWal();
    const refused = basename(segmentsIn(archive)[1]);
    const marks = tempFolder();
    const refuse = `{ mkdir ${marks}/1 || mkdir ${marks}/2; } 2>/dev/null`;
    const restoreCommand = `[ %f = ${refused} ] && ${refuse} && exit 1; cp ${archive}/%f %p`;
    await expectAll([], { ...from(archive), restoreCommand });
  });

  it("shows all that a failing command said", async () => {
    const restoreCommand =
      "echo 'ERROR: no stanza mian' >&2; echo 'HINT: see the log' >&2; false %f %p";
    const { error } = await attempt([], { ...from(""), restoreCommand });
    expect(error?.message).toContain("status 1 (ERROR: no stanza mian HINT: see the log)");
  });

  it("lets the fetches that it no longer needs finish", async () => {
    const archive = unpackWal();
    const marks = tempFolder();
    const last = basename(segmentsIn(archive)[2]);
    const restoreCommand = `touch ${marks}/%f; [ %f != ${last} ] || sleep 0.3; cp ${archive}/%f %p; s=$?; rm ${marks}/%f; exit $s`;
    expect(
      (await attempt([], { ...from(archive), restoreCommand, limit: 1 })).records,
    ).toHaveLength(1);
    expect(readdirSync(marks)).toEqual([]);
  });

  it("takes a gap as an error, and a command that cannot run as another", async () => {
    const [archive, [, second]] = unpacked();
    rmSync(second);
    const { error } = await attempt([], from(archive));
    expect(error).toMatchObject({
      code: "WAL_MISSING",
      message: expect.stringContaining(basename(second)),
    });
    const broken = await attempt([], {
      ...from(archive),
      restoreCommand: `'${archive}'/absent %f %p`,
    });
    expect(broken.error?.code).toBe("RESTORE_FAILED");
  });
});
