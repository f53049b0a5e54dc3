import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readdirSync, readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import { formatLsn } from "../../lib/core/lsn.js";
import { readWal, readWalBatches, rmgrName, stats, type WalRecord } from "../../lib/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli, runOnOneCore } from "../support/cli.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";
import {
  attempt,
  linesOf,
  lsnOf,
  parseWaldump,
  readAll,
  segmentsIn,
  visible,
} from "../support/wal.js";

const WAL = fixture(18).compressedWalDir;
const all = await readAll(WAL);

function parseJsonLines(text: string): WalRecord[] {
  const lines = text.trimEnd().split("\n");
  return lines.map((line) =>
    JSON.parse(line, (key, value) => (key === "lsn" ? lsnOf(value) : value)),
  );
}

/** Runs a pipeline in which `walahead` is this checkout's. */
function shell(script: string, ...args: string[]) {
  const whole = `set -o pipefail; walahead() { "$NODE" "$BIN" "$@"; }; ${script}`;
  const env = { ...process.env, NODE: process.execPath, BIN: WALAHEAD_BIN };
  return spawnSync("bash", ["-c", whole, "bash", ...args], { env, encoding: "utf8" });
}

afterEach(() => {
  vi.unstubAllEnvs();
});

describe("dump", () => {
  it.each(FIXTURE_MAJORS)(
    "agrees with pg_waldump %i on every record and reference",
    async (major) => {
      const { compressedWalDir, startLsn, endLsn, waldump } = fixture(major);
      const range = ["--start", startLsn, "--end", endLsn];
      const { stdout, stderr } = await runCli([
        "dump",
        compressedWalDir,
        ...range,
        "--format",
        "jsonl",
      ]);
      expect(stderr).toBe("");
      const records = parseJsonLines(stdout);
      expect(records.length).toBeGreaterThan(1000);
      expect(linesOf(records.map(visible))).toEqual(
        linesOf(parseWaldump(waldump({ blocks: true }))),
      );

      // The operations' names stand for the info byte.
      const text = await runCli(["dump", compressedWalDir, ...range]);
      expect(text.stdout.match(/(?<=^\S+ \w+\/)\S+/gm)).toEqual(waldump().match(/(?<=desc: )\S+/g));
    },
  );

  it("prints one JSON document with --json, and says on standard error where the WAL ends", async () => {
    const result = await runCli(["dump", WAL, "--json"]);
    expect(result.json<unknown[]>()).toHaveLength(all.length);
    expect(result.stderr).toMatch(/^walahead: End of WAL at 0\/\w+: .+\n$/);
    expect((await runCli(["dump", WAL, "--json", "--xid", "1"])).json()).toEqual([]);
  });

  it("ends quietly on a closed pipe", () => {
    const { status, stdout, stderr } = shell('walahead dump "$1" --format csv | head -1', WAL);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(stdout).toMatch(/^lsn,rmgr,.*,willInit,.*\n$/);
  });

  it("says so when the output is full", () => {
    const { status, stderr } = shell('walahead dump "$1" > /dev/full', WAL);
    expect(status).toBe(1);
    expect(stderr).toMatch(/^walahead: could not write the output: No space left.*\n$/);
  });

  it("stops on a signal while its reader takes nothing", async () => {
    const child = spawn(process.execPath, [WALAHEAD_BIN, "dump", WAL, "--format", "jsonl"]);
    await once(child.stdout, "readable");
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([130, null]);
  });

  it.each([
    [["dump"]],
    [["dump", "--json", "--rmgr", "Btree"]],
    [["dump", "--format", "csv", "--limit", "5000"]],
    [["stats", "--json", "--top", "1000"]],
  ])("%j prints the same on one core as on all", async (args) => {
    const timeless = (text: string) => text.replace(/"seconds": .*/, "");
    for (const wal of [WAL, fixture(18).unpackWal()]) {
      const { stdout } = await runCli([...args, wal]);
      expect(stdout.length).toBeGreaterThan(10_000);
      expect(timeless(runOnOneCore([...args, wal]).stdout) === timeless(stdout)).toBe(true);
    }
  });

  it("reads standard input for -", () => {
    const { stdout } = shell('cat "$1"/*.gz | walahead stats - --json', WAL);
    expect(JSON.parse(stdout).records).toBe(all.length);
  });

  it.each([
    ["--format", "xml"],
    ["--rmgr", "Heep"],
    ["--relation", "1/2"],
  ])("takes %s %s as wrong usage", async (flag, value) => {
    const { status, stderr } = await runCli(["dump", WAL, flag, value]);
    expect(status).toBe(2);
    expect(stderr).toContain(`${flag} must be`);
  });
});

describe("readWal", () => {
  const names = (test: (block: WalRecord["blocks"][number]) => boolean) => (record: WalRecord) =>
    record.blocks.some(test);

  it.each([
    [{ relation: 16396 }, names((ref) => ref.relation === 16396)],
    [
      { relation: "16395/5/16411" },
      names((ref) => ref.tablespace === 16395 && ref.relation === 16411),
    ],
    [{ relation: "base/5/16396" }, names((ref) => ref.relation === 16396)],
    [{ relation: "/srv/data/base/5/16396.1" }, names((ref) => ref.relation === 16396)],
    [{ relation: "base/5/16396_vm" }, names((ref) => ref.relation === 16396 && ref.fork === "vm")],
    [{ relation: "global/1262" }, names((ref) => ref.database === 0 && ref.relation === 1262)],
    [{ relation: "pg_tblspc/16395/PG_18_1/5/16411" }, names((ref) => ref.relation === 16411)],
    [{ relation: "/mnt/space/PG_18_1/5/16411" }, names((ref) => ref.relation === 16411)],
    [{ fork: "vm" }, names((ref) => ref.fork === "vm")],
    [{ fork: "main", block: 0 }, names((ref) => ref.fork === "main" && ref.block === 0)],
    [{ rmgr: "btree, GIN" }, (record: WalRecord) => ["Btree", "Gin"].includes(record.rmgr)],
    [{ xid: 0 }, (record: WalRecord) => record.xid === 0],
    [{ limit: 3 }, (record: WalRecord) => all.indexOf(record) < 3],
  ] as const)("filters by %o", async (filter, keep) => {
    const expected = all.filter(keep);
    expect(expected.length).toBeGreaterThan(0);
    expect(linesOf(await readAll(WAL, filter))).toEqual(linesOf(expected));
  });

  it("gives the records that create, cut and drop a relation", async () => {
    const { truncated } = all.find((record) => record.truncated);
    expect(await readAll(WAL, { relation: truncated.path, rmgr: "Storage" })).toMatchObject([
      { truncated },
    ]);
    const abort = all.find(
      ({ operation, transaction }) => operation === "ABORT" && transaction.dropped.length > 0,
    );
    const records = await readAll(WAL, { relation: abort.transaction.dropped[0].relation });
    expect([records[0].operation, records.at(-1)]).toEqual(["CREATE", abort]);
  });

  it("holds a relation's path to its database, tablespace and fork", async () => {
    for (const relation of ["base/1/16396", "base/5/16411", "pg_tblspc/7/PG_18_1/5/16411"]) {
      expect(await readAll(WAL, { relation })).toEqual([]);
    }
    await expect(readAll(WAL, { relation: "base/5/16396_vm", fork: "main" })).rejects.toThrow(
      "fork contradicts the relation's path",
    );
    await expect(readAll(WAL, { relation: "base/16396" })).rejects.toThrow("as in base/5/16384");
  });

  it("takes --start and --end as pg_waldump does", async () => {
    const [from, to] = [all[100], all[200]] as [WalRecord, WalRecord];
    const { records, range } = await attempt(WAL, {
      start: from.lsn + 1n,
      end: formatLsn(to.lsn + 8n),
    });
    expect(records).toEqual(all.slice(101, 200));
    expect(range).toMatchObject({ version: 18, startLsn: all[101]?.lsn, endReason: "range-end" });
  });

  it("takes a Buffer or a stream, and leaves no file behind", async () => {
    const segments = segmentsIn(fixture(18).unpackWal());
    const bytes = Buffer.concat(segments.map((path) => readFileSync(path)));
    const spool = tempFolder();
    vi.stubEnv("TMPDIR", spool);
    expect(linesOf(await readAll(bytes))).toEqual(linesOf(all));
    expect(linesOf(await readAll(Readable.from([gzipSync(bytes, { level: 1 })])))).toEqual(
      linesOf(all),
    );
    for await (const record of readWal(createReadStream(segments[0] as string))) {
      expect(record).toEqual(all[0]);
      expect(readdirSync(spool)).toHaveLength(1);
      break;
    }
    expect((await attempt(Buffer.alloc(100, 1))).error?.code).toBe("BAD_INPUT");
    expect((await attempt(createReadStream(`${spool}/absent`))).error?.code).toBe("ENOENT");
    expect(readdirSync(spool)).toEqual([]);
  });

  it("stops when its signal is aborted", async () => {
    const controller = new AbortController();
    const records = readWal(WAL, { signal: controller.signal });
    await records.next();
    controller.abort();
    await expect(records.next()).rejects.toMatchObject({ code: "ABORTED" });
  });

  it("gives the same in batches", async () => {
    const lines: string[] = [];
    for await (const { lsn, rmgr, firstBlock, blocks } of readWalBatches(WAL)) {
      lsn.forEach((position, i) => {
        const pages = blocks.block.subarray(firstBlock[i], firstBlock[i + 1]);
        lines.push(`${position} ${rmgrName(rmgr[i] as number)} ${pages}`);
      });
    }
    expect(lines).toEqual(all.map((r) => `${r.lsn} ${r.rmgr} ${r.blocks.map((ref) => ref.block)}`));
  });
});

describe("stats", () => {
  it.each(FIXTURE_MAJORS)("totals what pg_waldump %i lists", async (major) => {
    const { compressedWalDir, startLsn, endLsn, waldump } = fixture(major);
    const result = await stats(compressedWalDir, { start: startLsn, end: endLsn, top: 100_000 });
    const records = parseWaldump(waldump());
    const refs = records.flatMap((record) => record.blocks);
    const lengths = [...waldump().matchAll(/rec\/tot\): +(\d+)\/ *(\d+)/g)];
    expect(result).toMatchObject({
      version: major,
      segmentSize: 2 ** 20,
      startLsn: lsnOf(startLsn),
      records: records.length,
      bytes: records.reduce((sum, record) => sum + record.length, 0),
      blockRefs: refs.length,
      fullPageImages: refs.filter((ref) => ref.image).length,
      imageBytes: lengths.reduce((sum, [, rec, total]) => sum + Number(total) - Number(rec), 0),
      hotBlocksUndercount: 0,
    });

    const tally = <T>(items: T[], key: (item: T) => unknown, weight = (_: T) => 1) => {
      const counts: Record<string, number> = {};
      for (const item of items)
        counts[`${key(item)}`] = (counts[`${key(item)}`] ?? 0) + weight(item);
      return counts;
    };
    type Named = { database: number; relation: number; fork?: string; block?: number };
    const relation = (ref: Named) => [ref.database, ref.relation];
    const page = (ref: Named) => [relation(ref), ref.fork, ref.block];
    const rmgr = (row: { rmgr?: string }) => row.rmgr;
    expect(tally(result.byRmgr, rmgr, (row) => row.records)).toEqual(tally(records, rmgr));
    expect(tally(result.byRelation, relation, (row) => row.blockRefs)).toEqual(
      tally(refs, relation),
    );
    expect(tally(result.hotBlocks, page, (row) => row.blockRefs)).toEqual(tally(refs, page));
  });

  it("finds the hottest block among more blocks than it can remember", async () => {
    const rows = Array.from({ length: 400_000 }, (_, i) => (i % 1000 === 0 ? 7 : i + 10));
    const result = await stats(Buffer.from(`block\n${rows.join("\n")}`), { top: 1 });
    const { block, blockRefs = 0 } = result.hotBlocks[0] ?? {};
    expect(block).toBe(7);
    expect(result.hotBlocksUndercount).toBeGreaterThan(0);
    expect(result.hotBlocksUndercount).toBeLessThanOrEqual((2 * rows.length) / 131072);
    expect(blockRefs).toBeLessThanOrEqual(400);
    expect(blockRefs + result.hotBlocksUndercount).toBeGreaterThanOrEqual(400);
  });

  it("prints the totals, the tables and the end", async () => {
    const { stdout } = await runCli(["stats", WAL, "--top", "2"]);
    expect(stdout).toMatch(/^PostgreSQL 18 WAL from 0\/1000028: [\d,]+ records/);
    expect(stdout).toMatch(
      /End of WAL at .*resource manager.*Heap2.*relation.*more.*hottest blocks/s,
    );
  });
});
