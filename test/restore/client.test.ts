// The walahead-restore command by itself, with no server.

import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Child, run } from "../harness/postgres/index.js";
import { segmentNames } from "../harness/postgres/recording.js";
import { walaheadRestore } from "../harness/walahead-command.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

const restore = (args: string[], cwd = tempFolder()) =>
  new Child(walaheadRestore(), args, { cwd, env: { PATH: "/usr/bin:/bin" } }).outcome;

it("passes on the command's status, signal and output", async () => {
  const ending = (code: string) =>
    restore(["name", "path", `echo %f %p %%f; echo trouble >&2; ${code}`]);
  expect(await ending("exit 74")).toEqual({
    status: 74,
    signal: null,
    stdout: "name path %f\n",
    stderr: "trouble\n",
  });
  expect(await ending("exit 126")).toMatchObject({ status: 126 });
  expect(await ending("kill -TERM $$")).toMatchObject({ signal: "SIGTERM" });
});

it.each([
  [[], "three arguments"],
  [["f", "p", "cp", "/archive/%f", "%p"], "in double quotes"],
  [["f", "p", "pgbackrest", "--stanza=main", "archive-get"], "in double quotes"],
  [["--help", "f", "p", "cp %f %p"], "--help is not an option here"],
  [["--job", "2", "f", "p", "cp %f %p"], "--job is not an option"],
  [["--jobs=0", "f", "p", "cp %f %p"], "from 1 to 256"],
  [["--max-spool", "64", "f", "p", "cp %f %p"], "a size from 1MB"],
  [["--max-spool", "1 furlong", "f", "p", "cp %f %p"], "a size from 1MB"],
  [["f", "p", "cp %f %p", "--spool"], "--spool needs a value"],
  [["name", "path", "cp %%f %p"], "needs both %f"],
])("takes %j as wrong usage, with a status at which a server stops", async (args, message) => {
  const { status, stderr } = await restore(args);
  expect(status).toBeGreaterThan(125);
  expect(stderr).toContain(message);
});

it.each(["1GB", "1gb", "512 MB", "1.5GiB", "16777216", "2048kB"])(
  "takes --max-spool %s",
  async (size) => {
    expect(await restore(["--max-spool", size, "f", "p", ": %f %p"])).toMatchObject({
      status: 0,
      stderr: "",
    });
  },
);

it("has help with an example, and runs through a link with nothing on PATH", async () => {
  const link = join(tempFolder(), "walahead-restore");
  symlinkSync(walaheadRestore(), link);
  const help = await run(link, ["--help"], { env: { PATH: "/nonexistent" } });
  expect(help).toContain("restore_command = 'walahead-restore %f %p");
  await expect(`${help.match(/^ {2}--[a-z-]+/gm).join("\n")}\n`).toMatchFileSnapshot(
    "../snapshots/restore-flags.txt",
  );
});

describe.each([...FIXTURE_MAJORS, "timeline", "overwrite", "overwrite-19"])(
  "the segments of the fixture %s",
  (name) => {
    it("are all accepted, and not under another's name", async () => {
      const pgdata = fixture(name).unpackDataDir();
      const archive = fixture(name).unpackWal();
      const names = segmentNames(archive);
      for (const segment of names) {
        const outcome = await restore(
          [segment, "pg_wal/RECOVERYXLOG", `cp ${archive}/%f %p`],
          pgdata,
        );
        expect(outcome).toMatchObject({ status: 0, stderr: "" });
        expect(
          readFileSync(join(pgdata, "pg_wal/RECOVERYXLOG")).equals(
            readFileSync(join(archive, segment)),
          ),
        ).toBe(true);
      }
      const mixedUp = await restore(
        [names[1], "pg_wal/RECOVERYXLOG", `cp ${archive}/${names[0]} %p # %f`],
        pgdata,
      );
      expect(mixedUp).toMatchObject({
        status: 200,
        stderr: expect.stringContaining(`holds the segment ${names[0]}`),
      });
      expect(existsSync(join(pgdata, "pg_wal/RECOVERYXLOG"))).toBe(false);
    });
  },
);
