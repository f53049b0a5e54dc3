import {
  appendFileSync,
  chmodSync,
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MB } from "../../lib/core/units.js";
import { type PreallocateResult, preallocate } from "../../lib/index.js";
import { checkpointSegment } from "../../lib/prealloc/reserve.js";
import { SegmentFolder, segmentNumber } from "../../lib/prealloc/segments.js";
import { littleToGain, segmentsWanted } from "../../lib/prealloc/sizing.js";
import { readWalSettings } from "../../lib/prealloc/wal-settings.js";
import { Cluster } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import { describeEachServer, describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { tempFolder } from "../support/temp.js";
import { expectWhole, listing, segmentInodes, stoppedClusters } from "../support/wal-folder.js";

describeEachServer("a reserve of segments", (installation) => {
  it("is used by the server, which is killed and recovers every row", async () => {
    const settings = { log_min_messages: "debug2" };
    const cluster = disposeAfterTest(
      await Cluster.create(installation, { segmentMb: 1, settings }),
    );
    const pgdata = cluster.dataDir;
    await preallocate({ pgdata, reclaim: true });
    const before = segmentInodes(cluster);
    expect(await preallocate({ pgdata, size: "11.5MB" })).toMatchObject({
      created: 12,
      existing: 0,
    });
    const made = segmentInodes(cluster);
    expect(made).toMatchObject(before);
    expect(await preallocate({ pgdata, size: "12MB" })).toMatchObject({ created: 0, existing: 12 });

    await cluster.start();
    await cluster.sql("create table t as select generate_series(1, 100000) n");
    expect(segmentInodes(cluster)).toEqual(made);
    expect(cluster.log()).not.toContain("creating and filling new WAL file");
    const status = await preallocate({ pgdata, status: true });
    expect(status.reserve).toBeLessThan(8);
    const current = await cluster.value("select pg_walfile_name(pg_current_wal_lsn())");
    expect(status.currentSegment).toBe(current);

    await cluster.kill();
    await cluster.start();
    expect(cluster.log()).toContain("redo starts at");
    expect(await cluster.value("select sum(n) from t")).toBe("5000050000");
  });
});

describeNewestServer("prealloc on a stopped primary", (installation) => {
  const stopped = stoppedClusters(installation);
  const cli = (cluster: Cluster, ...args: string[]) =>
    runCli(["prealloc", "--pgdata", cluster.dataDir, ...args]);
  const lastSegments = (cluster: Cluster, count: number) =>
    Object.keys(segmentInodes(cluster))
      .slice(-count)
      .map((name) => join(cluster.walDir, name));

  async function expectRefusal(cluster: Cluster, reason: RegExp): Promise<void> {
    const before = listing(cluster);
    for (const options of [{ size: "8MB" }, { reclaim: true }]) {
      await expect(preallocate({ pgdata: cluster.dataDir, ...options })).rejects.toMatchObject({
        code: "REFUSED",
        message: expect.stringMatching(reason),
      });
    }
    expect(listing(cluster)).toEqual(before);
  }

  it("creates min_wal_size, shows it and reclaims it, and a dry run does neither", async () => {
    const cluster = await stopped({ min_wal_size: "7MB" });
    const before = listing(cluster);
    expect((await cli(cluster, "--dry-run")).stdout).toContain("Would create 7 segments (7.0 MiB)");
    expect(listing(cluster)).toEqual(before);
    const created = await cli(cluster, "--json");
    expect(created.json<PreallocateResult>()).toMatchObject({ created: 7, existing: 0 });
    expect(created.stderr).toContain("little to gain");
    expect((await cli(cluster, "--reclaim", "--dry-run")).stdout).toContain("Would remove 7 seg");
    expect((await cli(cluster, "--status")).stdout).toContain("The reserve is 7 segments");
    expect((await cli(cluster, "--reclaim")).stdout).toContain("Removed 7 segments");
    expect(listing(cluster)).toEqual(before);
    await expectWhole(cluster);
  });

  it("writes real zeros with the server's owner and mode, through a linked pg_wal", async () => {
    const cluster = await stopped();
    renameSync(cluster.walDir, join(cluster.folder, "wal"));
    symlinkSync(join(cluster.folder, "wal"), cluster.walDir);
    const { uid, gid } = statSync(cluster.dataDir);
    for (const [size, folderMode, fileMode] of [
      ["1MB", 0o700, 0o600],
      ["2MB", 0o750, 0o640],
    ] as const) {
      chmodSync(cluster.dataDir, folderMode);
      await preallocate({ pgdata: cluster.dataDir, size });
      const [path = ""] = lastSegments(cluster, 1);
      expect(statSync(path)).toMatchObject({ uid, gid, nlink: 1, mode: 0o100000 | fileMode });
      expect(statSync(path).blocks * 512).toBeGreaterThanOrEqual(MB);
      expect(readFileSync(path).equals(Buffer.alloc(MB))).toBe(true);
    }
  });

  it("fills gaps, and replaces no segment, not even one that appears meanwhile", async () => {
    const cluster = await stopped();
    const pgdata = cluster.dataDir;
    await preallocate({ pgdata, size: "40MB" });
    const [first = "", ...rest] = lastSegments(cluster, 40);
    for (const path of rest) rmSync(path);
    const late = rest.at(-1) as string;
    writeFileSync(first, "recycled");
    const onProgress = ({ done }: { done: number }) => {
      if (done === 0) writeFileSync(late, "late", { flag: "wx" });
    };
    const result = await preallocate({ pgdata, size: "40MB", onProgress });
    expect(result).toMatchObject({ created: 38, existing: 2, reserve: 40 });
    expect([readFileSync(first, "utf8"), readFileSync(late, "utf8")]).toEqual(["recycled", "late"]);
  });

  it("reclaims recycled segments, but none that may hold WAL or is being archived", async () => {
    const cluster = await stopped();
    const pgdata = cluster.dataDir;
    await preallocate({ pgdata, size: "4MB" });
    const [current = "", real = "", archived = "", recycled = ""] = lastSegments(cluster, 5);
    const header = Buffer.alloc(24);
    header.writeBigUInt64LE(BigInt(segmentNumber(real.slice(-24), MB) * MB), 8);
    writeFileSync(real, header, { flag: "r+" });
    writeFileSync(join(cluster.walDir, "archive_status", `${archived.slice(-24)}.ready`), "");
    copyFileSync(current, recycled);
    const warnings: string[] = [];
    const result = await preallocate({ pgdata, reclaim: true, onWarning: (w) => warnings.push(w) });
    expect(result.removed).toBe(2);
    expect(warnings).toHaveLength(2);
    expect(lastSegments(cluster, 5)).toEqual([current, real, archived]);
  });

  it("refuses a size of zero or less, or above max_wal_size, and flags that clash", async () => {
    const cluster = await stopped({ max_wal_size: "16MB" });
    const before = listing(cluster);
    for (const [args, status, message] of [
      [["--size", "0"], 2, /--size must be a size from 1B/],
      [["--size", "-1MB"], 2, /--size must be a size from 1B/],
      [["--size", "17MB"], 1, /more than max_wal_size, which is 16MB .*auto\.conf, line/],
      [["--status", "--reclaim"], 2, /--reclaim cannot be combined with status/],
      [["--via-server"], 1, /no server is running/],
    ] as const) {
      const outcome = await cli(cluster, ...args);
      expect(outcome).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
    }
    expect(listing(cluster)).toEqual(before);
    await expect(preallocate({ pgdata: cluster.folder })).rejects.toThrow(/not a data directory/);
  });

  it("refuses a running server, a standby, a base backup and a crashed cluster", async () => {
    const cluster = await (await stopped()).start();
    await expectRefusal(cluster, /server is running.*`viaServer`/);
    const standby = disposeAfterTest(await cluster.standby());
    await expectRefusal(standby, /is a standby/);
    rmSync(join(standby.dataDir, "standby.signal"));
    await expectRefusal(standby, /backup_label/);
    await cluster.kill();
    await expectRefusal(cluster, /not shut down cleanly .*crashed/);
  });

  it("refuses a pg_wal that lacks the last checkpoint", async () => {
    const cluster = await stopped();
    rmSync(lastSegments(cluster, 1)[0] as string);
    await expectRefusal(cluster, /is missing, though it holds the last checkpoint/);
  });

  it("works on the timeline of a promoted standby", async () => {
    const primary = await (await stopped()).start();
    const cluster = await disposeAfterTest(await primary.standby()).start();
    await cluster.promote();
    await cluster.stop();
    const { currentSegment } = await preallocate({ pgdata: cluster.dataDir, size: "3MB" });
    expect(currentSegment).toMatch(/^00000002/);
    const later = Object.keys(segmentInodes(cluster)).filter((name) => name > currentSegment);
    expect(later).toHaveLength(3);
    await expectWhole(cluster);
  });

  it("reads max_wal_size as the server does", async () => {
    const cluster = await stopped();
    const path = (name: string) => join(cluster.dataDir, name);
    mkdirSync(path("conf.d"));
    for (const [file, text] of [
      ["postgresql.conf", "MAX_WAL_SIZE 0x30 # no equals sign\r\n#max_wal_size = 1GB\n"],
      ["postgresql.conf", "include_if_exists = 'absent'\nmax_wal_size = '0.25 GB'\n"],
      ["postgresql.conf", "include_dir 'conf.d'\ncluster_name = 'it''s # \\' fine'\n"],
      ["conf.d/b.conf", "max_wal_size = 0100\n"],
      ["conf.d/a.conf", "max_wal_size = 10GB\n"],
      ["conf.d/z.conf.off", "max_wal_size = 11GB\n"],
      ["conf.d/it's", "max_wal_size=99000kB"],
      ["conf.d/c.conf", "include 'it''s'\n"],
      ["postgresql.auto.conf", "max_wal_size = '33MB'\n"],
    ] as const) {
      appendFileSync(path(file), text);
      const servers = await cluster.tool("postgres", ["-D", cluster.dataDir, "-C", "max_wal_size"]);
      expect(readWalSettings(cluster.dataDir).maxWalSize, text).toBe(Number(servers) * MB);
    }
  });
});

describe("the settings of a stopped server", () => {
  it("come from the file and the command line of its last start", () => {
    const [pgdata, etc] = [tempFolder(), tempFolder()];
    expect(() => readWalSettings(pgdata)).toThrow(/`configFile`/);
    writeFileSync(join(etc, "main.conf"), "min_wal_size = 1GB\nwal_init_zero = false\n");
    const options = `postgres "-c" "config_file=${etc}/main.conf" "--max-wal-size=3GB"\n`;
    writeFileSync(join(pgdata, "postmaster.opts"), options);
    expect(readWalSettings(pgdata)).toMatchObject({
      minWalSize: 1024 * MB,
      maxWalSize: 3072 * MB,
      walInitZero: false,
    });
  });

  it.each([
    ["max_wal_size = 1gb", /line 1: "1gb" is not a valid max_wal_size/],
    ["\nmax_wal_size = '1GB", /line 2: this is not of the form/],
    ["include 'absent'", /line 1: .*absent does not exist/],
    ["include 'postgresql.conf'", /nested too deeply/],
  ])("name the line at fault in %j", (text, message) => {
    const pgdata = tempFolder();
    writeFileSync(join(pgdata, "postgresql.conf"), text);
    expect(() => readWalSettings(pgdata)).toThrow(message);
  });
});

describe("planning a reserve", () => {
  it("starts after the last byte of a checkpoint record that straddles two segments", () => {
    const at = (lsn: number) => checkpointSegment({ checkpointLsn: BigInt(lsn), segmentSize: MB });
    expect([at(5 * MB - 120), at(5 * MB - 112)]).toEqual([4, 5]);
  });

  it("names segments across a 4 GB boundary", () => {
    const wal = new SegmentFolder("", 10, 16 * MB);
    const names = ["0000000A00000000000000FF", "0000000A0000000100000000"];
    expect([wal.nameOf(255), wal.nameOf(256)]).toEqual(names);
    expect(names.map((name) => segmentNumber(name, 16 * MB))).toEqual([255, 256]);
  });

  it("never rounds up past max_wal_size", () => {
    const limits = { minWalSize: 0, maxWalSize: 100 * MB, maxWalSizeSource: "" };
    const warnings: string[] = [];
    const settings = { ...limits, walInitZero: true, fsync: true };
    expect(segmentsWanted(100 * MB, 16 * MB, settings, (w) => warnings.push(w))).toBe(6);
    expect(warnings).toEqual([expect.stringContaining("stopping at 6 segments")]);
  });

  it("sees little to gain on ZFS only with wal_init_zero off", () => {
    const zfs = 0x2fc12fc1;
    expect(littleToGain({ walInitZero: false, fsync: true }, zfs)).toMatch(/ZFS is copy-on-write/);
    expect(littleToGain({ walInitZero: true, fsync: true }, zfs)).toBeUndefined();
  });
});
