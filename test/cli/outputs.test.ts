// What a full disk or kill -9 does to output files and temporary folders.

import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { analyze } from "../../lib/index.js";
import { run, waitFor } from "../harness/postgres/processes.js";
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
  fs.writeFileSync(output, "earlier", { mode: 0o600 });
  expect(() => fs.writeFileSync(filler, Buffer.alloc(64 << 20))).toThrow(/ENOSPC/);
  const { status, stderr } = await runCli([...args, output]);
  expect(stderr).toContain(`could not write ${output}: No space left on device`);
  expect(status).toBe(1);
  expect(fs.readFileSync(output, "utf8")).toBe("earlier");
  expect(fs.readdirSync(disk).sort()).toEqual(["filler", "output"]);

  fs.rmSync(filler);
  fs.symlinkSync(output, join(disk, "link"));
  expect((await runCli([...args, join(disk, "link")])).status).toBe(0);
  expect(fs.statSync(output).size).toBeGreaterThan(1000);
  expect(fs.statSync(output).mode & 0o777).toBe(0o600);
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
