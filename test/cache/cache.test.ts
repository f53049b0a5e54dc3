import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  realpathSync,
  statfsSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { GB, MB } from "../../lib/core/units.js";
import { type PageCacheResult, pageCache } from "../../lib/index.js";
import {
  Cluster,
  giveToServer,
  run,
  serverAccount,
  temporaryFolder,
} from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import { describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { folderWith, suiteFolder, tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";

const TMPFS = 0x01021994;
const canEvict = statfsSync(suiteFolder()).type !== TMPFS;

const fincorePages = (path: string): number =>
  Number(execFileSync("fincore", ["--noheadings", "--output", "PAGES", path]));
const names = ({ files }: PageCacheResult): string[] => files.map(({ path }) => basename(path));

function dirtyFile(bytes: number, folder = tempFolder(), name = "file"): string {
  writeFileSync(join(folder, name), Buffer.alloc(bytes, 1));
  return join(folder, name);
}

describe.runIf(canEvict)("the page cache of files", () => {
  it("evicts dirty pages, and loads far more than one fadvise would", async () => {
    const bytes = 48 * MB + 100;
    const path = dirtyFile(bytes);
    const dry = await pageCache("evict", path, { dryRun: true });
    expect(dry).toMatchObject({ bytes, residentBytes: bytes });
    const evicted = await pageCache("evict", path);
    expect(evicted).toMatchObject({ residentBytesBefore: bytes, residentBytes: 0 });
    const loaded = await pageCache("load", path);
    expect(loaded).toMatchObject({ residentBytesBefore: 0, residentBytes: bytes });
  });

  itWith("fincore")("agrees with fincore", async () => {
    const path = dirtyFile(8 * MB + 100);
    for (const [action, blocks] of [
      ["evict", undefined],
      ["load", "100-299"],
      ["load", "1000-"],
      ["evict", "150-160"],
      ["load", undefined],
    ] as const) {
      await pageCache(action, path, { blocks });
      const status = (await runCli(["cache", "status", path, "--json"])).json<PageCacheResult>();
      expect(status.files[0]?.residentPages).toBe(fincorePages(path));
    }
  });

  it("touches only a block range, and draws it", async () => {
    const path = dirtyFile(8 * MB);
    expect((await runCli(["cache", "evict", path])).stdout).toContain("Evicted 8.0 MiB; 0 B of");
    expect((await runCli(["cache", "load", path, "--blocks", "256-527"])).stdout).toContain(
      "Loaded 2.1 MiB",
    );
    expect((await runCli(["cache", "status", path])).stdout).toContain(
      " ........########+............... ",
    );
    await pageCache("evict", path, { blocks: "0-511" });
    expect((await pageCache("status", path)).residentBytes).toBe(16 * 8192);
  });

  it("evicts exactly a range, even out of the large pages that a big write leaves", async () => {
    const path = dirtyFile(8 * MB);
    expect((await pageCache("evict", path, { blocks: "100-299" })).residentBytes).toBe(0);
    expect((await pageCache("status", path)).residentBytes).toBe(8 * MB - 200 * 8192);
  });

  it("walks folders through links, once, and passes over what is no file", async () => {
    const [folder, outside] = [tempFolder(), tempFolder()];
    dirtyFile(0, folder, "empty");
    dirtyFile(10, outside, "a,b");
    symlinkSync(outside, join(folder, "link"));
    symlinkSync(folder, join(outside, "cycle"));
    symlinkSync("nowhere", join(folder, "dangling"));
    execFileSync("mkfifo", [join(folder, "pipe")]);
    const result = await pageCache("load", [folder, join(outside, "a,b")]);
    expect(names(result)).toEqual(["empty", "a,b"]);
    expect(result.residentBytes).toBe(10);
    await expect(pageCache("status", join(folder, "pipe"))).rejects.toThrow(/neither a regular/);
  });

  it.runIf(serverAccount)('says "unknown" for a file of another user', async () => {
    const path = dirtyFile(MB);
    await pageCache("evict", path);
    // The user may be unable to read this checkout, so everything is loaded first.
    const script = `
      const { main } = await import(${JSON.stringify(new URL("../../dist/cli/main.js", import.meta.url))});
      await main(["cache", "status", ${JSON.stringify(path)}]);
      process.setuid(${serverAccount?.uid});
      await main(["cache", "load", ${JSON.stringify(path)}]);`;
    const output = await run(process.execPath, ["--input-type=module", "-e", script]);
    expect(output).toMatch(/ unknown\n\nLoaded 1.0 MiB in 1 file; how much is cached is unknown/);
    expect((await pageCache("status", path)).residentBytes).toBe(MB);
  });

  it("explains bad input", async () => {
    const path = dirtyFile(MB);
    for (const [args, status, message] of [
      [["status"], 2, /--relation or a path is required/],
      [["drop", path], 2, /status, evict, load/],
      [["status", `${path}.gone`], 1, /file\.gone: no such file/],
      [["load", path, "--blocks", "9-3"], 2, /--blocks must be a block or a range/],
      [["load", path, "--blocks", "128"], 1, /block 128 is past the end/],
      [["load", "--relation", "orders"], 2, /--dsn is needed/],
      [["load", "--relation", "16384"], 1, /pgdata is not a data directory/],
    ] as const) {
      const outcome = await runCli(["cache", ...args]);
      expect(outcome).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
    }
  });
});

it("reports pages that would not leave", async (context) => {
  if (statfsSync("/dev/shm").type !== TMPFS) context.skip("this needs tmpfs");
  const folder = temporaryFolder("test", "/dev/shm");
  context.onTestFinished(folder.remove);
  const outcome = await runCli(["cache", "evict", dirtyFile(MB, folder.path)]);
  expect(outcome.stdout).toContain("Evicted 0 B");
  expect(outcome.stderr).toContain("1.0 MiB stayed cached");
});

describeNewestServer("the page cache of relations", (installation) => {
  let cluster: Cluster;
  const numberOf = (name: string) => cluster.value("select pg_relation_filenode($1)::text", [name]);

  beforeAll(async () => {
    cluster = await (await Cluster.create(installation, { segmentMb: 1 })).start();
    const space = join(cluster.folder, "space");
    mkdirSync(space);
    giveToServer(space);
    await cluster.execute(
      `create tablespace space location '${space}'`,
      "create table a (n int primary key, note text) tablespace space",
      "insert into a select generate_series(1, 20000)",
      "create table b tablespace space as table a",
      "create table parts (n int) partition by list (n)",
      "create table part1 partition of parts for values in (1)",
      "create view v as table a",
      "vacuum full a",
      "vacuum a",
      "checkpoint",
    );
  });
  afterAll(() => cluster.dispose());

  it.runIf(canEvict)("evicts every fork of one, and leaves its neighbours cached", async () => {
    const { dsn } = cluster;
    const number = await numberOf("a");
    await pageCache("load", [], { dsn, relation: ["a", "b"], withIndexes: true });
    const args = ["cache", "evict", "--dsn", dsn, "--relation", "public.a", "--json"];
    const evicted = (await runCli(args)).json<PageCacheResult>();
    expect(names(evicted)).toEqual([number, `${number}_fsm`, `${number}_vm`]);
    expect(evicted).toMatchObject({ residentBytesBefore: evicted.bytes, residentBytes: 0 });
    const neighbours = await pageCache("status", [], { dsn, relation: ["b", "a_pkey"] });
    expect(neighbours.residentBytes).toBe(neighbours.bytes);
  });

  it("finds partitions, indexes and TOAST by name, and says what it cannot find", async () => {
    const find = (relation: string, options = {}) =>
      pageCache("status", [], { dsn: cluster.dsn, relation, fork: "main", ...options });
    expect(names(await find("parts"))).toEqual([await numberOf("part1")]);
    const whole = await find("a", { withIndexes: true, withToast: true, fork: undefined });
    expect(String(whole.bytes)).toBe(await cluster.value("select pg_total_relation_size('a')"));
    await expect(find("absent")).rejects.toThrow(/there is no relation absent/);
    await expect(find("v")).rejects.toThrow(/no files of its own/);
    const other = disposeAfterTest(await Cluster.create(installation, { segmentMb: 1 }));
    await expect(find("a", { pgdata: other.dataDir })).rejects.toMatchObject({
      code: "MIXED_CLUSTERS",
    });
  });

  it("finds one by any path to one of its files", async () => {
    const pgdata = cluster.dataDir;
    const pathOf = (name: string) => cluster.value("select pg_relation_filepath($1)", [name]);
    const find = async (relation: string, options: object = { pgdata }) =>
      names(await pageCache("status", [], { relation, ...options }));
    for (const name of ["a", "pg_class", "pg_database"]) {
      const [path, number] = [await pathOf(name), await numberOf(name)];
      const forks = [number, `${number}_fsm`, `${number}_vm`];
      expect(await find(path)).toEqual(forks);
      expect(await find(`./${path}.1`)).toEqual(forks);
      expect(await find(`${path}_vm`)).toEqual([`${number}_vm`]);
      expect(await find(realpathSync(join(pgdata, path)), {})).toEqual(forks);
    }
    const args = ["cache", "status", "--json", "--relation", join(pgdata, "global/1262_vm")];
    expect(names((await runCli(args)).json())).toEqual(["1262_vm"]);
    await expect(find("base/5/999999")).rejects.toMatchObject({ code: "NOT_FOUND" });
    await expect(find("base/1259")).rejects.toThrow("a path such as base/5/16384");
    await expect(find("global/1262_vm", { pgdata, fork: "fsm" })).rejects.toThrow("contradicts");
  });

  it("names the relations that the server knows", async () => {
    const { dsn, dataDir } = cluster;
    const lookalike = join(folderWith({ "global/1262": "" }), "global/1262");
    const paths = ["global/1262_vm", "base/1/1259", "PG_VERSION"].map((at) => join(dataDir, at));
    const { files } = await pageCache("status", [...paths, lookalike], { dsn, relation: "parts" });
    expect(files.map(({ name }) => name)).toEqual([
      "pg_catalog.pg_database",
      "1259 in database template1",
      undefined,
      undefined,
      "public.part1",
    ]);
    const { stdout } = await runCli(["cache", "status", "--dsn", dsn, `${cluster.folder}/space`]);
    expect(stdout).toMatch(/^file +relation +map/);
    expect(stdout).toMatch(new RegExp(`/${await numberOf("a")}_vm +public\\.a `));
  });

  it("finds one by number with no server, across its 1 GB files", async () => {
    const relation = await numberOf("b");
    await cluster.stop();
    const find = (options: object) =>
      pageCache("status", [], { pgdata: cluster.dataDir, relation, fork: "main", ...options });
    const first = (await find({})).files[0]?.path as string;
    expect(statSync(first).size).toBeGreaterThan(0);
    truncateSync(first, GB);
    writeFileSync(`${first}.1`, Buffer.alloc(MB));
    expect((await find({})).bytes).toBe(GB + MB);
    expect((await find({ blocks: "131070-131074" })).files).toMatchObject([
      { path: first, offset: GB - 2 * 8192, bytes: 2 * 8192 },
      { path: `${first}.1`, offset: 0, bytes: 3 * 8192 },
    ]);
    await expect(find({ relation: 1259 })).rejects.toThrow(/several databases.*1663\/1\/1259/);
    expect((await find({ relation: "1/1259" })).files[0]?.path).toMatch(/base\/1\/1259$/);
    expect((await find({ relation: 1262 })).files[0]?.path).toMatch(/global\/1262$/);
    await expect(find({ relation: 999999 })).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});
