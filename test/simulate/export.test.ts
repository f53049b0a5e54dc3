import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { analyze, exportWal, readWal } from "../../lib/index.js";
import { run } from "../harness/postgres/processes.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { diskFolder, folderWith, suiteFolder, tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const pgdata = fixture(18).unpackDataDir(suiteFolder());
const BLOCK = 8192;

const readsIn = (log: string) =>
  Array.from(readFileSync(log, "utf8").matchAll(/ read (\d+) (\d+)$/gm), ([, offset, bytes]) => ({
    offset: Number(offset),
    end: Number(offset) + Number(bytes),
  }));

describe("for fio", () => {
  itWith("fio").each([
    ["off", "off.iolog"],
    ["window", "it's a log.iolog"],
    ["merged", "10:30 $HOME.iolog"],
  ] as const)("fio makes the reads of %s, from a log named %s", async (policy, name) => {
    const [output, cwd] = [join(tempFolder(), name), diskFolder()];
    const log = await exportWal(demo, { format: "fio", policy, output });
    const [layOut, replay] = log.commands;
    await run("sh", ["-c", layOut], { cwd });
    const data = statSync(join(cwd, log.dataFile));
    expect(data.blocks * 512).toBeGreaterThanOrEqual(log.dataBytes);

    const [job] = JSON.parse(
      await run("sh", ["-c", `${replay} --output-format=json`], { cwd }),
    ).jobs;
    const [{ reads, readBytes }] = (await analyze(demo, { policy })).policies;
    expect(log).toMatchObject({ reads, readBytes, bytes: statSync(output).size });
    expect(job).toMatchObject({
      error: 0,
      read: { total_ios: reads, io_bytes: readBytes, short_ios: 0 },
      write: { total_ios: 0 },
    });
    expect(readdirSync(cwd)).toEqual([log.dataFile]);
  });

  it("writes the same log for a module that copies window", async () => {
    const copy = fileURLToPath(new URL("../../examples/custom-policy/window.mjs", import.meta.url));
    const logOf = async (policy: string) => {
      const output = join(tempFolder(), "log");
      await runCli(["export", demo, "--format", "fio", "--policy", policy, "--output", output]);
      return readsIn(output);
    };
    expect(await logOf(copy)).toEqual(await logOf("window"));
  });

  it("gives each block a place of its own, and the same one when it is read again", async () => {
    const output = join(tempFolder(), "log");
    const options = { format: "fio", policy: "off", readahead: 0, output } as const;
    const placesOf = async (memory: object) => {
      const { dataBytes } = await exportWal(demo, { ...options, ...memory });
      const reads = readsIn(output);
      expect(reads.every(({ end }) => end <= dataBytes)).toBe(true);
      return reads.map(({ offset }) => offset);
    };
    const once = await placesOf({});
    expect(new Set(once).size).toBe(once.length);
    const again = await placesOf({ sharedBuffers: "128kB", pageCache: "1MB" });
    expect(again.length).toBeGreaterThan(new Set(again).size);
  });

  it("keeps neighbours together and the rest apart, in a small file for a huge table", async () => {
    const blocks = [5, 6, 9, 4_000_000_000, 131_071, 131_072];
    const lines = blocks.map(
      (block, i) =>
        `rmgr: Heap len (rec/tot): 54/54, tx: 0, lsn: 0/${(0x1000028 + i * 56).toString(16)}, ` +
        `desc: LOCK, blkref #0: rel 1663/5/16384 blk ${block}`,
    );
    const folder = folderWith({ "wal.txt": lines.join("\n") });
    const output = join(tempFolder(), "log");
    const options = { format: "fio", policy: "off", readahead: 0, output } as const;
    expect((await exportWal(join(folder, "wal.txt"), options)).dataBytes).toBe(2 ** 20);
    expect(readsIn(output).map(({ offset }) => offset / BLOCK)).toEqual([0, 1, 4, 23, 13, 14]);
  });
});

describe("for libCacheSim", () => {
  it("has every block reference, with the position of the block's next", async () => {
    const output = join(tempFolder(), "trace");
    const result = await exportWal(demo, { format: "oracleGeneral", output });
    const bytes = readFileSync(output);
    const written = Array.from({ length: bytes.length / 24 }, (_, i) => {
      const { tablespace, database, relation, fork } =
        result.forks[bytes.readUInt32LE(i * 24 + 8) - 1];
      return {
        time: bytes.readUInt32LE(i * 24),
        page: [tablespace, database, relation, fork, bytes.readUInt32LE(i * 24 + 4)].join(),
        size: bytes.readUInt32LE(i * 24 + 12),
        next: Number(bytes.readBigInt64LE(i * 24 + 16)),
      };
    });

    const expected: typeof written = [];
    const latest = new Map<string, { next: number }>();
    for await (const { lsn, blocks } of readWal(demo)) {
      for (const { tablespace, database, relation, fork, block } of blocks) {
        const page = [tablespace, database, relation, fork, block].join();
        const request = {
          time: Number((lsn - result.startLsn) >> 20n),
          page,
          size: BLOCK,
          next: -1,
        };
        const position = expected.push(request);
        Object.assign(latest.get(page) ?? {}, { next: position });
        latest.set(page, request);
      }
    }
    expect(written).toEqual(expected);
    expect(result).toMatchObject({
      requests: expected.length,
      objects: latest.size,
      bytes: bytes.length,
    });
  });
});

describe("walahead export", () => {
  it.each([
    [["--format", "csv"], 2, /--format must be fio or oracleGeneral/],
    [["--format", "fio", "--policy", "off,hash"], 2, /--policy must be one policy/],
    [["--format", "oraclegeneral", "--disk", "gp3"], 2, /--disk is only for the format fio/],
    [["--format", "fio", "--warm-cache"], 1, /reads nothing/],
  ])("refuses %j, and writes nothing", async (flags, status, message) => {
    const folder = tempFolder();
    const outcome = await runCli(["export", pgdata, ...flags, "-o", join(folder, "out")]);
    expect(outcome).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
    expect(readdirSync(folder)).toEqual([]);
  });

  it.each(["fio", "oracleGeneral"] as const)(
    "%s spares a cluster and the input",
    async (format) => {
      const inside = join(pgdata, "out");
      const refused = expect.objectContaining({ code: "REFUSED" });
      await expect(exportWal(demo, { format, output: inside })).rejects.toEqual(refused);
      expect(existsSync(inside)).toBe(false);
      const wal = fixture(18).unpackWal();
      const segment = join(wal, readdirSync(wal)[0]);
      await expect(exportWal(wal, { format, output: segment })).rejects.toEqual(refused);
    },
  );
});
