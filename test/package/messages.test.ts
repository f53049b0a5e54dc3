// The library's messages name options, and the command's name flags.

import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { analyze, replay } from "../../lib/index.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";

const wal = fixture(18).compressedWalDir;

it("an error of the core names the option or the flag, and leaves a path as it is", async () => {
  const scratch = join(tempFolder(), "a --start b");
  mkdirSync(scratch);
  const { message } = await replay(wal, { scratch, maxScratch: "1MB" }).catch((error) => error);
  expect(message).toMatch(
    /a --start b.* Raise `maxScratch`, or replay less with `start` and `end`/,
  );
  const { stderr } = await runCli(["replay", wal, "--scratch", scratch, "--max-scratch", "1MB"]);
  expect(stderr).toContain("Raise --max-scratch, or replay less with --start and --end");
});

it("so does a result", async () => {
  expect((await analyze(wal)).assumptions.join()).toContain("`fetchTime`");
  expect((await runCli(["analyze", wal, "--json"])).stdout).toContain("--fetch-time");
});

it("every flag that a message spells is an option of the library", () => {
  const sources = ["lib", "native"].flatMap((tree) =>
    readdirSync(tree, { recursive: true })
      .filter((name) => /\.(ts|cc)$/.test(name))
      .map((name) => readFileSync(join(tree, name), "utf8")),
  );
  const parts = sources.join().match(/spelled`[^`]*`|Spelled\((\s*"[^"]*")+/g);
  const flags = new Set(parts.join().match(/(?<=--(no-)?)(?!no-)[a-z][a-z-]*/g));
  const types = readFileSync("dist/index.d.ts", "utf8");
  const optionOf = (flag) => flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  expect(flags.size).toBeGreaterThan(30);
  expect(
    [...flags].filter(
      (flag) => !types.includes(`\t${optionOf(flag)}?:`) && !types.includes(`\t${optionOf(flag)}:`),
    ),
  ).toEqual(["watch"]);
});
