// WAL in tar files, as GNU tar and pg_basebackup write them.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { stats } from "../../lib/index.js";
import { run } from "../harness/postgres/index.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { fixture } from "../support/fixtures.js";
import { describeNewestServer, startCluster } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";
import { attempt, expectRecords, readAll, segmentsIn } from "../support/wal.js";

const SEED = 20_150_601;
const { unpackWal, compressedWalDir } = fixture(18);
const all = await readAll(compressedWalDir);
const totals = ({ seconds: _, endDetail: __, ...rest }) => rest;
const tar = (folder: string, ...args: string[]) =>
  execFileSync("tar", ["-C", folder, "-cf", "-", ...args], { maxBuffer: 2 ** 25 });

function saved(bytes: Buffer): string {
  const path = join(tempFolder(), "wal.tar");
  writeFileSync(path, bytes);
  return path;
}

/** Sets a field of the first header, and repairs its checksum. */
function withField(bytes: Buffer, at: number, value: string | Buffer): Buffer {
  const header = Buffer.from(bytes.subarray(0, 512));
  Buffer.from(value).copy(header, at);
  const sum = header.fill(" ", 148, 156).reduce((a, b) => a + b, 0);
  header.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  return Buffer.concat([header, bytes.subarray(512)]);
}

it("reads any order, format and folder, among other files, compressed or not", async () => {
  const expected = totals(await stats(compressedWalDir));
  const layout = fc.record({
    format: fc.constantFrom("gnu", "pax", "ustar"),
    depth: fc.integer({ min: 0, max: 12 }),
    order: fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength: 5 }),
    otherBytes: fc.nat(1500),
    compressed: fc.boolean(),
  });
  const property = fc.asyncProperty(layout, async (each) => {
    const root = tempFolder();
    const inside = `./${"a folder/".repeat(each.depth)}`;
    mkdirSync(join(root, inside), { recursive: true });
    const names = [...segmentsIn(unpackWal(join(root, inside))).map((path) => basename(path)), "x"];
    writeFileSync(join(root, inside, "x"), Buffer.alloc(each.otherBytes, 1));
    const bytes = tar(root, `--format=${each.format}`, ...each.order.map((i) => inside + names[i]));
    const input = each.compressed ? gzipSync(bytes, { level: 1 }) : bytes;
    expect(totals(await stats(saved(input)))).toEqual(expected);
  });
  await fc.assert(property, { seed: SEED, numRuns: 20 });
});

it("gives every record or an error, wherever it is cut or a header is hit", async () => {
  const bytes = tar(unpackWal(), "--sort=name", ".");
  const headers = [0, 1, 2, 3, 4].map(
    (i) => 512 * Math.min(i, 1) + Math.max(i - 1, 0) * (2 ** 20 + 512),
  );
  const place = fc
    .tuple(fc.constantFrom(...headers), fc.nat(511))
    .map(([header, at]) => header + at);
  const property = fc.asyncProperty(
    fc.oneof(place, fc.nat(bytes.length)),
    fc.boolean(),
    async (at, cuts) => {
      const spoiled = Buffer.from(cuts ? bytes.subarray(0, at) : bytes);
      if (!cuts && headers.some((header) => at >= header && at < header + 512)) spoiled[at] ^= 0x10;
      const result = await stats(saved(spoiled)).catch((error) => error);
      if (result instanceof Error) expect(result.code).toBe("BAD_INPUT");
      else expect(result.records).toBe(all.length);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 60 });
});

it("follows a history file in it, and reads a partial segment only to its own end", async () => {
  const timeline = fixture("timeline");
  const folder = timeline.unpackWal();
  const last = segmentsIn(folder).at(-1);
  writeFileSync(`${last}.partial`, readFileSync(last).subarray(0, 512));
  renameSync(last, join(folder, "z"));
  const expected = await readAll(folder);
  await expectRecords(gzipSync(tar(folder, "--sort=name", ".")), expected);
});

it.each<[string, (bytes: Buffer) => Buffer]>([
  ["beyond the limit of 1.0 MiB", (b) => withField(withField(b, 156, "L"), 124, "77777777777")],
  [
    "a size is impossible",
    (b) => withField(b, 124, Buffer.from("800000001000000000000000", "hex")),
  ],
  ["is cut short", (b) => withField(b, 124, "77777777777")],
  ["an extended header is invalid", (b) => withField(withField(b, 156, "x"), 124, "00000000100")],
])("refuses in little memory: %s", async (message, spoil) => {
  const folder = unpackWal();
  const path = saved(spoil(tar(folder, ...readdirSync(folder).sort())));
  // Node itself reserves over half of this, and the header claims 8 GB.
  const limited = ["--data=1000000000", process.execPath, WALAHEAD_BIN, "stats", path];
  await expect(run("prlimit", limited)).rejects.toThrow(message);
});

it("refuses more segments than its limit", async () => {
  const folder = tempFolder();
  writeFileSync(join(folder, "000000010000000000000001"), "");
  const header = tar(folder, ...readdirSync(folder)).subarray(0, 512);
  const thousand = gzipSync(Buffer.alloc(512_000, header));
  const { error } = await attempt(saved(Buffer.concat(Array(251).fill(thousand))));
  expect(error?.message).toContain("more than the limit of 250000 segments");
});

describeNewestServer("pg_basebackup's tar files", (installation) => {
  itWith("lz4", "zstd")(
    "give the WAL that tar unpacks from them, alone or by their folder",
    async () => {
      const cluster = await startCluster(installation, { settings: { wal_keep_size: "64MB" } });
      const forms = [
        ["stream", "none"],
        ["stream", "gzip:1"],
        ["stream", "client-lz4"],
        ["fetch", "client-zstd"],
      ];
      for (const [method, codec] of forms) {
        const [backup, unpacked] = [join(cluster.folder, `${method}-${codec}`), tempFolder()];
        const flags = ["-Ft", "-X", method, `--compress=${codec}`, "-c", "fast", "--no-sync"];
        await cluster.tool("pg_basebackup", [...flags, "-D", backup]);
        const name = readdirSync(backup).find((each) =>
          each.startsWith(method === "stream" ? "pg_wal" : "base"),
        );
        await run("tar", [
          ...(name.endsWith("lz4") ? ["-I", "lz4"] : []),
          "-C",
          unpacked,
          "-xf",
          join(backup, name),
        ]);
        const expected = await readAll(method === "stream" ? unpacked : join(unpacked, "pg_wal"));
        await expectRecords(join(backup, name), expected);
        await expectRecords(backup, expected);
      }
    },
  );
});
