// What an output may replace, and what a full disk or kill -9 does to it and to temporary folders.

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { analyze } from "../../lib/index.js";
import { run, waitFor } from "../harness/postgres/processes.js";
import { WALAHEAD_BIN } from "../harness/walahead-command.js";
import { runCli, startCli } from "../support/cli.js";
import { smallDisk, tempFolder } from "../support/temp.js";

const demo = fileURLToPath(new URL("../../demo", import.meta.url));
const WRITERS = [
  ["analyze", demo, "--policy", "off", "--html"],
  ["capture", demo, "--output"],
  ["export", demo, "--format", "fio", "--output"],
  ["export", demo, "--format", "oracleGeneral", "--output"],
];

it.for(WRITERS)("%s keeps the earlier file on a full disk", async (args, context) => {
  const disk = smallDisk(context);
  const [output, filler] = [join(disk, "output"), join(disk, "filler")];
  fs.writeFileSync(output, "", { mode: 0o600 });
  await runCli([...args, output]);
  const earlier = fs.readFileSync(output);
  expect(() => fs.writeFileSync(filler, Buffer.alloc(64 << 20))).toThrow(/ENOSPC/);
  const { status, stderr } = await runCli([...args, output]);
  expect(stderr).toContain(`could not write ${output}: No space left on device`);
  expect(status).toBe(1);
  expect(fs.readFileSync(output).equals(earlier)).toBe(true);
  expect(fs.readdirSync(disk).sort()).toEqual(["filler", "output"]);

  fs.rmSync(filler);
  fs.symlinkSync(output, join(disk, "link"));
  expect((await runCli([...args, join(disk, "link")])).status).toBe(0);
  expect(fs.statSync(output).size).toBeGreaterThan(1000);
  expect(fs.statSync(output).mode & 0o777).toBe(0o600);
});

const PLOT = ["lookup", demo, "--capacities", "4", "--repeat", "1", "--plot"];

it.for([...WRITERS, PLOT])("%s replaces only an earlier output of its kind", async (args) => {
  const folder = tempFolder();
  const at = (name: string) => join(folder, `${name}.svg`);
  const [segment] = fs.readdirSync(demo).filter((name) => /^[\dA-F]{24}/.test(name));
  fs.copyFileSync(join(demo, segment), at("wal"));
  fs.writeFileSync(at("notes"), "<svg>someone's own</svg>");
  fs.writeFileSync(at(segment), "");
  const refusals = {
    wal: "it exists, and is no",
    notes: "it exists, and is no",
    [segment]: "name of a WAL file",
  };
  for (const [name, why] of Object.entries(refusals)) {
    const before = fs.readFileSync(at(name));
    expect(await runCli([...args, at(name)])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(why),
    });
    expect(fs.readFileSync(at(name)).equals(before)).toBe(true);
  }
  for (const _ of ["new", "again"]) expect((await runCli([...args, at("own")])).status).toBe(0);

  if (process.getuid?.() !== 0) return;
  for (const target of [at("own"), at("absent")]) {
    fs.symlinkSync(target, at("link"));
    fs.lchownSync(at("link"), 12345, 12345);
    expect((await runCli([...args, at("link")])).stderr).toContain("another user's link");
    fs.rmSync(at("link"));
  }
  expect(fs.existsSync(at("absent"))).toBe(false);
});

it.for([...WRITERS, PLOT])(
  "%s writes - to standard output, and nothing else there",
  async (args) => {
    const folder = tempFolder();
    const output = join(folder, "out.svg");
    const fd = fs.openSync(output, "w");
    const { status } = spawnSync(process.execPath, [WALAHEAD_BIN, ...args, "-"], {
      cwd: folder,
      stdio: ["ignore", fd, "ignore"],
    });
    fs.closeSync(fd);
    expect([status, fs.readdirSync(folder)]).toEqual([0, ["out.svg"]]);
    const piped = fs.readFileSync(output);
    expect((await runCli([...args, output])).status).toBe(0);
    // A plot has measured times in it.
    if (args === PLOT) expect(piped.toString()).toMatch(/^<svg.*<\/svg>\s*$/s);
    else expect(fs.readFileSync(output).equals(piped)).toBe(true);
  },
);

it.for(["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])("takes %s for -", (name) => {
  const piped = (output: string) =>
    spawnSync("sh", ["-c", '"$@" | cksum', "sh", WALAHEAD_BIN, "capture", demo, "-o", output], {
      encoding: "utf8",
    });
  expect(piped(name)).toMatchObject({
    stdout: piped("-").stdout,
    stderr: expect.stringContaining("Wrote"),
  });
});

it("writes a report into a pipe, and leaves it a pipe", async () => {
  const pipe = join(tempFolder(), "pipe");
  await run("mkfifo", [pipe]);
  const [report] = await Promise.all([run("cat", [pipe]), analyze(demo, { html: pipe })]);
  expect(report).toMatch(/^<!doctype html>.*<\/html>\s*$/is);
  expect(fs.statSync(pipe).isFIFO()).toBe(true);
});

it("removes what kill -9 left, and nothing that is alive, kept or another user's", async () => {
  const folder = tempFolder();
  const env = { ...process.env, TMPDIR: folder };
  const list = () => fs.readdirSync(folder).sort();
  /** A run that has made its folder and is waiting for its restore command. */
  const startWaiting = async () => {
    const before = list();
    const command = 'while [ -d "/proc/$PPID" ] && [ -d "$TMPDIR" ]; do sleep 0.1; done # %f %p';
    const child = startCli(["stats", "--start", "0/1000000", "--restore-command", command], {
      env,
    });
    const isInUse = (name: string) => fs.readdirSync(join(folder, name)).length > 1;
    const made = () => list().find((name) => !before.includes(name) && isInUse(name));
    return { child, name: await waitFor("a temporary folder", made) };
  };
  const [live, dead, kept] = [await startWaiting(), await startWaiting(), await startWaiting()];
  const foreign = process.getuid?.() === 0 ? [await startWaiting()] : [];
  for (const { child } of [dead, kept, ...foreign]) await child.stop("SIGKILL");
  for (const { name } of foreign) fs.chownSync(join(folder, name), 12345, 12345);
  fs.renameSync(join(folder, kept.name), join(folder, "walahead-restore-keepme"));
  expect(list()).toContain(dead.name);

  expect((await runCli(["capture", demo, "--output", join(folder, "trace")])).status).toBe(0);
  const others = [live, ...foreign].map(({ name }) => name);
  expect(list()).toEqual([...others, "trace", "walahead-restore-keepme"].sort());
});

it("clears up after a demo that was killed", async () => {
  const folder = tempFolder();
  const env = { ...process.env, TMPDIR: folder };
  const child = startCli(["demo"], { env });
  const isInUse = (name: string) => fs.readdirSync(join(folder, name)).length > 1;
  const bothInUse = () => fs.readdirSync(folder).filter(isInUse).length === 2;
  await waitFor("its WAL and its scratch files", bothInUse, { intervalMs: 2 });
  await child.stop("SIGKILL");
  expect(fs.readdirSync(folder)).toHaveLength(2);
  expect((await runCli(["replay", demo, "--policy", "off"], { env })).status).toBe(0);
  expect(fs.readdirSync(folder)).toEqual([]);
});
