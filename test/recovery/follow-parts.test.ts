// The parts of `follow` that need no server.

import { describe, expect, it } from "vitest";

import { causeOf, type Evidence } from "../../lib/recovery/check.js";
import { runCli } from "../support/cli.js";
import { tempFolder } from "../support/temp.js";

describe("what holds replay back", () => {
  const sql = { wait: null, paused: false, delayed: false, caughtUp: false };

  it.each<[Evidence, string]>([
    [{ processState: "D", sql: { ...sql, wait: "IO/DataFileRead" } }, "reads"],
    [{ processState: "R", sql: { ...sql, wait: "IO/DataFileRead" } }, "cpu"],
    [{ sql: { ...sql, wait: "IO/DataFileFlush" } }, "writes"],
    [{ sql: { ...sql, wait: "IO/WalRead" } }, "wal-supply"],
    [{ sql: { ...sql, wait: "IPC/RestoreCommand" } }, "wal-supply"],
    [{ sql: { ...sql, wait: "" } }, "cpu"],
    [{ processState: "D", systemCall: "writes" }, "writes"],
    [{ processState: "D", kernelFunction: "balance_dirty_pages" }, "writes"],
    [{ processState: "D", kernelFunction: "folio_wait_bit_common" }, "reads"],
    [{ processState: "S", awaitsSegment: true }, "wal-supply"],
    [{ processState: "S", checkpointing: true }, "writes"],
    [{ processState: "S" }, "unknown"],
    [{ sql }, "unknown"],
  ])("%j is %s", (evidence, cause) => {
    expect(causeOf(evidence)).toBe(cause);
  });
});

describe.each(["warm", "follow"])("%s with bad input", (command) => {
  it("names a folder that is no data directory, or no archive", async () => {
    const folder = tempFolder();
    const noCluster = await runCli([command, "--pgdata", folder]);
    expect(noCluster).toMatchObject({ status: 1, stdout: "" });
    expect(noCluster.stderr).toContain(`${folder} is not a data directory`);
    const noArchive = await runCli([command, "--pgdata", folder, "--wal", `${folder}/typo`]);
    expect(noArchive.status).toBe(1);
    expect(noArchive.stderr).toContain(`${folder}/typo`);
  });

  it("takes a bad flag as wrong usage", async () => {
    const { status, stderr } = await runCli([command, "--pgdata", ".", "--max-cache", "lots"]);
    expect(status).toBe(2);
    expect(stderr).toContain("--max-cache must be a size");
  });
});

it("refuses a --dsn that is no URI without repeating it", async () => {
  const { status, stderr } = await runCli(["follow", "--pgdata", ".", "--dsn", "password=hush"]);
  expect(status).toBe(2);
  expect(stderr).toContain("--dsn must be a URI");
  expect(stderr).not.toContain("hush");
});
