// The parts of `follow` that need no server.

import { describe, expect, it } from "vitest";
import { runCli } from "../support/cli.js";
import { folderWith } from "../support/temp.js";

describe.each(["warm", "follow"])("%s with bad input", (command) => {
  it("names a folder that is no data directory, or no archive", async () => {
    const folder = folderWith({ "main/PG_VERSION": 18 });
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

it("refuses a --dsn that is malformed without repeating it", async () => {
  const { status, stderr } = await runCli(["follow", "--pgdata", ".", "--dsn", "password=so hush"]);
  expect(status).toBe(2);
  expect(stderr).toContain('--dsn cannot be used: missing "=" after "..."');
  expect(stderr).not.toContain("hush");
});
