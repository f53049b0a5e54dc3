// `follow` while its data directory is removed, copied and replaced.

import { cpSync, mkdirSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { type FollowStatus, follow } from "../../lib/index.js";
import { waitFor } from "../harness/postgres/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import {
  commitSomething,
  Following,
  HELD_BACK,
  makeTemplate,
  PAGES,
  touchEveryPage,
} from "../support/following.js";
import { describeNewestServer, disposeAfterTest } from "../support/servers.js";
import { folderWith, tempFolder } from "../support/temp.js";

/** `follow` in this process, until the test ends. */
function followed(pgdata: string) {
  const stop = new AbortController();
  const said: string[] = [];
  let latest: FollowStatus | undefined;
  const ended = follow({
    pgdata,
    signal: stop.signal,
    onStatus: (status) => {
      latest = status;
    },
    onEvent: ({ message }) => said.push(message),
    onWarning: (message) => said.push(message),
  });
  onTestFinished(async () => {
    stop.abort();
    await ended;
  });
  const wait = (what: string, probe: () => unknown) =>
    Promise.race([ended, waitFor(what, probe, { timeoutMs: 30_000 })]);
  return {
    said,
    says: (text: string) => wait(text, () => said.some((line) => line.includes(text))),
    until: (wanted: (status: FollowStatus) => boolean) =>
      wait(String(wanted), () => latest && wanted(latest)),
  };
}

const unpacked = (version: number): string => fixture(version).unpackDataDir(tempFolder());
const controlOf = (pgdata: string): string => join(pgdata, "global/pg_control");

function replace(pgdata: string, successor: string): void {
  rmSync(pgdata, { recursive: true, force: true });
  renameSync(successor, pgdata);
}

describe("follow, started with no whole data directory", () => {
  const half = "holds only part of a data directory";
  const copyHalf = (pgdata: string) => {
    cpSync(unpacked(18), pgdata, { recursive: true });
    writeFileSync(join(pgdata, "postgresql.conf"), `data_directory = '${unpacked(17)}'\n`);
  };

  it.each<[string, string, (pgdata: string) => void]>([
    ["a missing one", "does not exist", () => {}],
    ["a new volume", "is empty", (at) => mkdirSync(join(at, "lost+found"), { recursive: true })],
    ["one half removed", half, (at) => mkdirSync(join(at, "pg_xact"), { recursive: true })],
    [
      "a copy that lacks pg_control",
      half,
      (at) => {
        copyHalf(at);
        rmSync(controlOf(at));
      },
    ],
    [
      "a copy with half of pg_control",
      half,
      (at) => {
        copyHalf(at);
        truncateSync(controlOf(at), 100);
      },
    ],
  ])("waits for %s", async (_, complaint, prepare) => {
    const pgdata = join(tempFolder(), "data");
    prepare(pgdata);
    const following = followed(pgdata);
    await following.says(`${pgdata} ${complaint}`);
    expect(following.said.join()).toContain("check `pgdata`");
    replace(pgdata, unpacked(18));
    await following.until((s) => s.replayLsn > 0n && !s.warnings.includes("failure"));
    expect(following.said.join()).toContain("now holds PostgreSQL 18");
  });

  it("refuses a path at which none is on its way", async () => {
    const damaged = unpacked(18);
    writeFileSync(controlOf(damaged), Buffer.alloc(8192, 1));
    await expect(follow({ pgdata: damaged })).rejects.toThrow("is damaged");
    for (const pgdata of [
      join(tempFolder(), "typo/main"),
      "/walahead-typo",
      folderWith({ "notes.txt": "" }),
      controlOf(damaged),
    ]) {
      await expect(follow({ pgdata })).rejects.toThrow(/not a (data )?directory/i);
    }
    const { status, stderr } = await runCli(["follow", "--pgdata", join(tempFolder(), "a/b")]);
    expect(status).toBe(1);
    expect(stderr).toContain("a/b is not a data directory");
  });
});

it("follow takes up another version, and says each reason for which it waits", async () => {
  const pgdata = unpacked(17);
  const following = followed(pgdata);
  await following.until((s) => s.idle);
  replace(pgdata, unpacked(18));
  await following.says("now holds PostgreSQL 18");

  renameSync(pgdata, `${pgdata}.old`);
  await following.until((s) => s.timeline === 0 && s.warnings.includes("failure"));
  writeFileSync(controlOf(`${pgdata}.old`), Buffer.alloc(8192, 1));
  renameSync(`${pgdata}.old`, pgdata);
  await following.says("is damaged");
});

describeNewestServer("follow", (installation) => {
  it("lets go of a standby that is cloned anew, and reads ahead for the clone", async () => {
    const primary = await disposeAfterTest(await makeTemplate(installation)).start();
    const standby = disposeAfterTest(await primary.standby({ settings: HELD_BACK }));
    const clone = disposeAfterTest(await standby.copy());
    await commitSomething(primary);
    await touchEveryPage(primary);
    await standby.start();
    // From inside it, so that its own working directory goes too.
    const following = new Following(standby, ["--pgdata", "."], { cwd: standby.dataDir });
    const needed = (s: { blocks: number; cachedBlocks: number }) => s.blocks + s.cachedBlocks;
    const before = await following.until((s) => s.source === "sql" && needed(s) >= PAGES && s.idle);

    // It looks again only when the clone, with the same identifier and position, is running.
    process.kill(following.child.pid, "SIGSTOP");
    try {
      await standby.kill();
      renameSync(standby.dataDir, `${standby.dataDir}.old`);
      renameSync(clone.dataDir, standby.dataDir);
      await standby.start();
    } finally {
      process.kill(following.child.pid, "SIGCONT");
    }
    await following.until((s) => s.source === "sql" && needed(s) >= needed(before) + PAGES);
    expect(following.child.stdout).toContain(`now holds PostgreSQL ${installation.major}`);
    expect(following.openFiles().filter((path) => path.includes(".old"))).toEqual([]);
    expect((await following.child.stop()).status).toBe(0);
  });
});
