// pg_waldump's listings as people paste them.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { analyze } from "../../lib/index.js";
import { fixture } from "../support/fixtures.js";
import {
  type Change,
  fenced,
  hardWrap,
  linesIn,
  MARGINS,
  pasted,
  softWrap,
} from "../support/pasting.js";
import { tempFolder } from "../support/temp.js";
import { attempt, linesOf, readAll, visible } from "../support/wal.js";

const CAVEAT = expect.stringContaining("does not carry");
const quote = MARGINS["a quote in a quote"] as Change;
const journald = MARGINS.journald as Change;

const PASTES: Record<string, Change[]> = {
  ...Object.fromEntries(Object.entries(MARGINS).map(([name, change]) => [name, [change]])),
  "a prompt and a fence": [fenced],
  "a quoted fence": [fenced, quote],
  "hard wrapping": [hardWrap(80)],
  "soft wrapping": [softWrap(72)],
  "soft wrapping with an indent": [softWrap(100, "    ")],
  "wrapping, then quoting": [hardWrap(117), quote],
  "logging, then wrapping": [journald, hardWrap(132)],
  "its lines run together": [(lines) => [lines.join(" ").replace(/\s+/g, " ")]],
  "its lines filled as a paragraph": [
    (lines) => [lines.join(" ").replace(/\s+/g, " ")],
    softWrap(76),
    quote,
  ],
  "its lines joined in pairs": [
    (lines) =>
      lines
        .join("\n")
        .replace(/\n(.*\n)/g, " $1")
        .split("\n"),
  ],
  colours: [(lines) => lines.map((line) => line.replace(/blkref|rmgr/g, "\x1b[1;31m$&\x1b[0m"))],
  "no-break spaces": [(lines) => lines.map((line) => line.replaceAll(" ", "\u00a0"))],
  "Docker's JSON": [
    (lines) => lines.map((line) => JSON.stringify({ log: `${line}\n`, stream: "stdout" })),
  ],
};

describe.each([
  { major: 13, blocks: false },
  { major: 18, blocks: true },
])("a listing of $major (-b: $blocks)", ({ major, blocks }) => {
  const { waldump, compressedWalDir, startLsn: start, endLsn: end } = fixture(major);
  const lines = linesIn(waldump({ blocks })).map((line) =>
    line.replace(/(bytes\): .{999}).*/, "$1"),
  );
  const truth = readAll(compressedWalDir, { start, end }).then((all) => linesOf(all.map(visible)));

  it.each(Object.entries(PASTES))("reads as its WAL with %s", async (_, changes) => {
    const { records, warnings, error, range } = await attempt(pasted(lines, ...changes));
    expect({ error, warnings, version: range?.version }).toEqual({
      warnings: [CAVEAT],
      version: major,
    });
    expect(linesOf(records.map(visible))).toEqual(await truth);
  });

  it("has the same effects when it is wrapped", async () => {
    const predict = async (...changes: Change[]) => {
      const path = join(tempFolder(), "listing");
      writeFileSync(path, pasted(lines, ...changes));
      return (await analyze(path, { policy: "window" })).policies;
    };
    expect(await predict(hardWrap(61))).toEqual(await predict());
  });
});

describe("a listing that is not whole", () => {
  const head = (lsn: string) =>
    `rmgr: Heap        len (rec/tot):     92/    92, tx:        754, lsn: 0/${lsn}, prev 0/00, desc:`;
  const insert = (lsn: string) =>
    `${head(lsn)} INSERT off: 2, flags: 0x00, blkref #0: rel 1663/5/16384 blk 12`;
  const [first, second, third] = ["0100", "0200", "0300"].map(insert) as [string, string, string];
  const read = (...lines: string[]) => attempt(pasted(lines));

  it("gets a warning wherever its references were cut off", async () => {
    for (let length = head("0200").length; length < second.length - 1; length++) {
      const { records, warnings } = await read(first, second.slice(0, length), third);
      expect(
        records.map(({ blocks }) => blocks.length),
        `at ${length}`,
      ).toEqual([1, 0, 1]);
      expect(warnings).toEqual([
        expect.stringMatching(/line 2: block references .* cut off/),
        CAVEAT,
      ]);
    }
  });

  it.each([
    ["the word FPW", second.replace("92/    92", "92/  8000")],
    [
      "a truncation's size",
      `${head("0200").replace("Heap   ", "Storage")} TRUNCATE base/5/16384 to`,
    ],
    ["a second reference", `${second}, blkr…`],
  ])("gets a warning if it lost %s", async (_, line) => {
    expect((await read(first, line)).warnings[0]).toMatch(/line 2: block references .* cut off/);
  });

  it("names the first lines that lost them, and counts the rest", async () => {
    const lines = linesIn(fixture(16).waldump({ blocks: true })).filter((line) =>
      line.startsWith("rmgr"),
    );
    expect((await read(...lines)).warnings[0]).toMatch(
      /lines (\d+, ){9}\d+ and [\d,]+ more: block/,
    );
  });

  it.each([
    ["other text", "and then"],
    ["a record with no beginning", second.slice(3)],
    ["a log's line", "2025-01-31 10:00:00 UTC LOG:  checkpoint starting"],
    ["a damaged reference", `${second}, blkrf #1: rel 1663/5/16384 blk 3`],
    ["a block that is no number", `${second}x`],
  ])("names the line that holds %s", async (_, line) => {
    const { error } = await read(first, line, third);
    expect(error).toMatchObject({ code: "BAD_INPUT", message: expect.stringContaining("line 2:") });
  });

  it("names what it ignores before and after the records", async () => {
    const { records, warnings } = await read(first.slice(90), second, third, "", "Is that normal?");
    expect(records.map(({ blocks }) => blocks[0]?.block)).toEqual([12, 12]);
    expect(warnings).toEqual([
      expect.stringContaining("line 1:"),
      expect.stringContaining("line 5:"),
      CAVEAT,
    ]);
  });
});
