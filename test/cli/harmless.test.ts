// What no command may do: sync a cluster's file, or show a secret.

import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { pageCache } from "../../lib/index.js";
import { atExit } from "../harness/postgres/cleanup.js";
import { Child } from "../harness/postgres/index.js";
import { titleOf } from "../harness/proc.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli } from "../support/cli.js";
import { Following, fileOf, HELD_BACK } from "../support/following.js";
import { Restoring, suiteSource } from "../support/restoring.js";
import { describeNewestServer } from "../support/servers.js";
import { diskFolder, smallDisk, tempFolder } from "../support/temp.js";
import { itWith } from "../support/tools.js";

it("cache evict leaves a failed write for the file's owner to hear of", async (context) => {
  // A volume that is larger than what lies behind it.
  const [behind, volume] = [smallDisk(context), tempFolder()];
  const image = join(behind, "image");
  execFileSync("mkfs.ext4", ["-q", "-O", "^has_journal", image, "256M"], { stdio: "ignore" });
  if (spawnSync("mount", ["-o", "loop", image, volume]).status !== 0)
    context.skip("needs a loop device");
  onTestFinished(atExit(() => execFileSync("umount", [volume])));
  const table = join(volume, "16384");
  fs.writeFileSync(table, Buffer.alloc(96 << 20, 1));

  await pageCache("evict", table);
  const checkpointers = fs.openSync(table, "r+");
  try {
    expect(() => fs.fsyncSync(checkpointers)).toThrow(/ENOSPC|EIO/);
  } finally {
    fs.closeSync(checkpointers);
  }
});

it("cache evict drops pages that were dirty", async () => {
  const file = join(diskFolder(), "file");
  fs.writeFileSync(file, Buffer.alloc(32 << 20, 1));
  expect(await pageCache("evict", file)).toMatchObject({ residentBytes: 0 });
});

describeNewestServer("every command", (installation) => {
  const source = suiteSource(installation, 1);
  const SECRET = "s3cr3tMarker";

  /** A standby that is held back, with a secret in its command and in the way to it. */
  async function withSecrets() {
    const command = `KEY=${SECRET} cp ${source.archive}/%f %p`;
    const settings = { ...HELD_BACK, primary_conninfo: `host=/nonexistent password=${SECRET}` };
    const restoring = await Restoring.start(source, {
      command: () => command,
      standby: true,
      settings,
    });
    await restoring.cluster.waitUntilReady();
    const dsn = restoring.cluster.dsn.replace("postgres@", `postgres:${SECRET}@`);
    return { restoring, command, dsn };
  }

  itWith("strace")("neither syncs a cluster's file nor shows a secret", async () => {
    const { restoring, command, dsn } = await withSecrets();
    const { cluster } = restoring;
    const pgdata = ["--pgdata", cluster.dataDir];
    const out = diskFolder();
    const heap = join(cluster.dataDir, await fileOf(cluster, "touched"));
    const index = join(cluster.dataDir, await fileOf(cluster, "pg_class_oid_index"));
    const catalog = join(cluster.dataDir, await fileOf(cluster, "pg_class"));
    const slowArchive = ["--fetch-time", "1s", "--restore-command", command];
    const commands = [
      ["stats", ...pgdata, "--cluster-restore-command"],
      ["dump", ...pgdata, "--limit", "5", "--restore-command", command],
      ["capture", ...pgdata, "--output", join(out, "trace"), "--json"],
      ["analyze", ...pgdata, ...slowArchive, "--html", join(out, "report")],
      ["analyze", ...pgdata, "--dsn", dsn, "--fetch-time", "1s", "--json"],
      [
        "export",
        ...pgdata,
        ...slowArchive,
        "--format",
        "fio",
        "--output",
        join(out, "log"),
        "--json",
      ],
      ["lookup", ...pgdata, "--dsn", dsn, "--capacities", "4", "--repeat", "1", "--json"],
      ["replay", ...pgdata, "--policy", "off", "--scratch", out, "--json"],
      ["warm", ...pgdata, "--restore-command", command, "--json"],
      ["status", ...pgdata, "--dsn", dsn, "--json"],
      ["status", ...pgdata, "--dsn", dsn, "--probe"],

      ["cache", "evict", heap],
      ["cache", "load", "--dsn", dsn, "--relation", "touched"],
      ["scan", "--index", index, "--heap", catalog],
      ["prealloc", ...pgdata, "--status"],
    ];
    const syncs = "trace=fsync,fdatasync,sync,syncfs,msync,sync_file_range";
    for (const args of commands) {
      const calls = join(out, "calls");
      const strace = [
        "--seccomp-bpf",
        "-fy",
        "-e",
        syncs,
        "-o",
        calls,
        process.execPath,
        WALAHEAD_BIN,
      ];
      const { status, stdout, stderr } = await new Child("strace", [
        ...strace,
        ...args,
        "--verbose",
      ]).outcome;
      expect(status, `${args[0]}: ${stderr}`).toBe(0);
      expect(stdout + stderr).not.toContain(SECRET);
      const waits = fs
        .readFileSync(calls, "utf8")
        .split("\n")
        .filter((line) => /sync\w*\(/.test(line) && !line.includes(out))
        .filter((line) => !/, SYNC_FILE_RANGE_WRITE[) ]/.test(line));
      expect(waits, args.join(" ")).toEqual([]);
    }
    for (const name of ["trace", "report", "log"])
      expect(fs.readFileSync(join(out, name), "latin1")).not.toContain(SECRET);

    const flags = ["--dsn", dsn, `--restore-command=${command}`, "--verbose"];
    const following = new Following(cluster, flags);
    await following.until((s) => s.source === "sql");
    expect(restoring.background()).toHaveLength(2);
    for (const pid of [following.child.pid, ...restoring.background()])
      expect(titleOf(pid)).not.toContain(SECRET);
    const { stdout, stderr } = await following.child.stop();
    expect(stdout + stderr + cluster.log()).not.toContain(SECRET);
  });

  it("keeps a secret out of its advice and its complaints", async () => {
    const command = `KEY=${SECRET} cp ${source.archive}/%f %p`;
    const { cluster } = await Restoring.prepare(source, { command: () => command, plain: true });
    const uri = `postgresql://me:${SECRET}@%2Fnonexistent/db`;
    const advice = await runCli(["analyze", cluster.dataDir, source.archive, "--fetch-time", "1s"]);
    expect(advice.stdout).toContain("--print-line");
    const mistakes = [
      ["analyze", uri],
      ["status", "--pgdata", uri],
      ["status", `--dns=${uri}`],
      ["status", `-d${uri}`],
      ["analyze", "--dsn", uri],
      [
        "stats",
        "--start",
        "0/100000",
        "--restore-command",
        `cp /nonexistent/%f?sig=a%%2B${SECRET}%%3D %p`,
      ],
      ["stats", "--start", "0/100000", "--restore-command", `ls --key=${SECRET} %f %p`],
    ];
    const failures = await Promise.all(mistakes.map((args) => runCli(args)));
    for (const { status } of failures) expect(status).not.toBe(0);
    for (const { stdout, stderr } of [advice, ...failures])
      expect(stdout + stderr).not.toContain(SECRET);
  });
});
