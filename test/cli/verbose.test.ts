import { join } from "node:path";
import { expect, it } from "vitest";
import { commands } from "../../lib/cli/commands.js";
import { fixtureFiles } from "../support/btree.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

/** For each command: its arguments, something that --verbose must tell, and any status but 0. */
const CASES = {
  demo: () => [[], "scratch files of"],
  analyze: (pgdata) => [[pgdata], `relation sizes come from ${pgdata}`],
  replay: (pgdata) => [[pgdata, "--policy", "off"], "replaying with off"],
  lookup: (pgdata) => [[pgdata, "--capacities", "4"], "timing look-ups"],
  warm: (pgdata) => [["--pgdata", pgdata, "--dry-run"], "no more WAL can be seen"],

  status: (pgdata) => [["--pgdata", pgdata], "no server is seen"],
  stats: (pgdata) => [[pgdata], `opened ${pgdata}/pg_wal/000000010000000000000011`],
  dump: (pgdata) => [[pgdata, "--limit", "1"], ", the redo point"],
  targets: (pgdata) => [[pgdata], `opened ${pgdata}/pg_wal/000000010000000000000011`],
  verify: (pgdata) => [[pgdata], "checking WAL", 1],
  capture: (pgdata) => [[pgdata, "-o", join(tempFolder(), "trace")], "PostgreSQL 18 on timeline 1"],
  export: (pgdata) => [
    [pgdata, "--format", "fio", "-o", join(tempFolder(), "log")],
    "writing the log",
  ],
  cache: (pgdata) => [["status", `${pgdata}/PG_VERSION`], `selected ${pgdata}/PG_VERSION`],
  prealloc: (pgdata) => [["--pgdata", pgdata, "--status"], "the WAL ends in"],
  scan: () => {
    const { index, heap } = fixtureFiles();
    return [["--index", index, "--heap", heap], `opened the index ${index}`];
  },
};

// These two need a server, and have tests of their own.
it.each(commands.map(({ name }) => name).filter((name) => !["follow", "recover"].includes(name)))(
  "%s explains itself only with --verbose",
  async (name) => {
    const [args, told, status = 0] = CASES[name](fixture(18).unpackDataDir());
    const [quiet, verbose] = [
      await runCli([name, ...args]),
      await runCli([name, ...args, "--json", "--verbose"]),
    ];
    expect(quiet).toMatchObject({ status, stderr: expect.not.stringContaining("verbose") });
    expect(verbose.json()).toBeTypeOf("object");
    const lines = verbose.stderr
      .split("\n")
      .filter((line) => line.startsWith("walahead: verbose: "));
    expect(lines).toContainEqual(expect.stringContaining(told));
  },
);
