// Seeded properties of the text reader, and its limits.
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { FORKS } from "../../lib/core/forks.js";
import { runCli } from "../support/cli.js";
import { fixture } from "../support/fixtures.js";
import { type Change, hardWrap, linesIn, MARGINS, pasted, softWrap } from "../support/pasting.js";
import { tempFolder } from "../support/temp.js";
import { attempt, readAll } from "../support/wal.js";

const RUNS = { seed: 20250131, numRuns: 100 };
const oid = fc.integer({ min: 0, max: 2 ** 32 - 2 });
const pages = fc.array(
  fc.record({ relation: oid, fork: fc.constantFrom(...FORKS), block: oid, image: fc.boolean() }),
  { minLength: 1, maxLength: 20 },
);
const COLUMNS = ["relation", "fork", "block", "image"] as const;
const saving = fc.record({
  lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
  encoding: fc.constantFrom("utf8", "marked", "utf16le", "utf16be"),
});

function saved(text: string, { lineEnd, encoding }: { lineEnd: string; encoding: string }): Buffer {
  const marked = (encoding === "utf8" ? "" : "\ufeff") + text.replaceAll("\n", lineEnd);
  const bytes = Buffer.from(marked, encoding.startsWith("utf16") ? "utf16le" : "utf8");
  return encoding === "utf16be" ? bytes.swap16() : bytes;
}

const blocksIn = async (text: Buffer) => (await readAll(text)).flatMap(({ blocks }) => blocks);

const records = (blocks: boolean): string[][] =>
  fixture(17)
    .waldump({ blocks })
    .split(/^(?=rmgr: )/m)
    .filter((record) => record.length < 5000)
    .map(linesIn);
const LISTINGS = [records(false), records(true)];
const excerpt = fc
  .tuple(fc.constantFrom(0, 1), fc.nat(LISTINGS[0].length - 1), fc.integer({ min: 1, max: 12 }))
  .map(([which, start, count]) => LISTINGS[which].slice(start, start + count).flat());

describe("for any text", () => {
  it("a table reads the same with any separator, order, quoting, notes and encoding", async () => {
    const layout = fc.record({
      separator: fc.constantFrom(",", ";", "\t", "|", ", "),
      order: fc.shuffledSubarray([...COLUMNS], { minLength: COLUMNS.length }),
      quote: fc.constantFrom("", '"'),
      note: fc.string({ unit: fc.constantFrom(...'a é表,;|"#\n') }),
    });
    const property = fc.asyncProperty(pages, layout, saving, async (rows, how, file) => {
      const line = (cells: unknown[], note: string) =>
        [
          ...cells.map((cell) => `${how.quote}${cell}${how.quote}`),
          `"${note.replaceAll('"', '""')}"`,
        ].join(how.separator);
      const body = rows.map((row) =>
        line(
          how.order.map((name) => row[name]),
          how.note,
        ),
      );
      expect(
        await blocksIn(saved([line(how.order, "note"), ...body].join("\n"), file)),
      ).toMatchObject(rows);
    });
    await fc.assert(property, RUNS);
  });

  it("JSON reads the same in any layout, whatever else it holds", async () => {
    const property = fc.asyncProperty(
      pages,
      fc.jsonValue({ maxDepth: 2 }),
      fc.nat(2),
      fc.boolean(),
      saving,
      async (rows, extra, indent, asArray, file) => {
        const objects = rows.map((row) => ({ extra, blocks: [row] }));
        const documents = (asArray ? [objects] : objects).map((each) =>
          JSON.stringify(each, null, indent),
        );
        expect(await blocksIn(saved(documents.join("\n"), file))).toMatchObject(rows);
      },
    );
    await fc.assert(property, RUNS);
  });

  it("a listing reads the same at any width, behind any margin", async () => {
    const wrapping = fc.tuple(
      fc.constantFrom(hardWrap, softWrap),
      fc.integer({ min: 40, max: 200 }),
    );
    const margin = fc.constantFrom<Change>((lines) => lines, ...Object.values(MARGINS));
    const property = fc.asyncProperty(
      excerpt,
      wrapping,
      margin,
      async (lines, [wrap, width], before) => {
        const { records, warnings } = await attempt(pasted(lines, wrap(width), before));
        expect(records).toEqual(await readAll(pasted(lines)));
        expect(warnings).toHaveLength(1);
      },
    );
    await fc.assert(property, { ...RUNS, numRuns: 200 });
  });

  it("a row with any first cell is read, or named by its line", async () => {
    const cell = fc.oneof(fc.string(), fc.string({ unit: fc.constantFrom(..."#/N$A!(1 -.") }));
    const property = fc.asyncProperty(
      cell.filter((text) => !/[,"]/.test(text)),
      async (text) => {
        const { records, warnings, error } = await attempt(
          Buffer.from(`relation,block\n1,7\n${text},8\n1,9\n`),
        );
        const named = [error?.message, ...warnings].some((message) => message?.includes("line 3:"));
        expect(named || records.length === 3).toBe(true);
      },
    );
    await fc.assert(property, RUNS);
  });

  it("damage gives records in order, or an error of ours", async () => {
    const sample = fc.oneof(
      excerpt.map((lines) => lines.join("\n")),
      fc.constantFrom(
        'lsn,rmgr,block,note\n0/10,Heap,1,"a\nb"\n0/20,Btree,2,\n',
        '[{"lsn":"0/10","blocks":[{"block":1}]},\n{"block":2}]',
        "0/10 Heap/INSERT info 0x00 length 59 xid 7, 1663/5/1 main 6 image\n",
        " lsn  | block_ref\n------+------\n 0/10 | blkref #0: rel 1/2/3 blk 4+\n      | \n(1 row)\n",
        "-[ RECORD 1 ]\nlsn   | 0/10\nblock | 1\n",
      ),
    );
    const edits = fc.array(
      fc.tuple(
        fc.nat(),
        fc.nat(9),
        fc.string({ unit: fc.constantFrom(...'\n\t ,"|{}[]:/#+09x\\') }),
      ),
      { maxLength: 4 },
    );
    const property = fc.asyncProperty(sample, edits, async (whole, changes) => {
      const text = changes.reduce(
        (all, [at, cut, added]) =>
          all.slice(0, at % (all.length + 1)) + added + all.slice((at % (all.length + 1)) + cut),
        whole,
      );
      const { records, error } = await attempt(Buffer.from(text));
      if (error) expect(["BAD_INPUT", "NOT_FOUND"], error.stack).toContain(error.code);
      expect(records.every(({ lsn }, i) => i === 0 || lsn > records[i - 1].lsn)).toBe(true);
    });
    await fc.assert(property, { ...RUNS, numRuns: 500 });
  });
});

describe("with a heap of 96 MB", () => {
  const RECORD = "rmgr: Heap len (rec/tot): 54/54, tx: 7, lsn: 0/28, desc: LOCK\n";

  async function statsOf(start: string, filler: string, megabytes: number, end = "") {
    const path = join(tempFolder(), "text.gz");
    const megabyte = filler.repeat(2 ** 20 / filler.length);
    await pipeline(
      [start, ...Array(megabytes).fill(megabyte), end],
      createGzip({ level: 1 }),
      createWriteStream(path),
    );
    return runCli(["stats", path, "--json"], {
      env: { ...process.env, NODE_OPTIONS: "--max-old-space-size=96" },
    });
  }

  it.each([
    ["block\n", "9", 200, "", "line 2: the line is longer than the limit of 16.0 MiB"],
    ["block,fork\n", ",", 15, "\n", "line 2: there are more than the limit of 262,144 values"],
    ['block,note\n1,"', "a\n", 200, "", "line 2: there are more than the limit of 262,144 lines"],
    [
      'block,note\n1,"',
      `${"a".repeat(1023)}\n`,
      200,
      "",
      "line 2: the quoted value that begins here is longer",
    ],
    ['{"block":1,"x":', "[", 15, "}\n", "line 1: there are more than the limit of 262,144 values"],
    [
      '{"block":1,"x":[\n',
      "{},\n",
      200,
      "",
      "line 1: there are more than the limit of 262,144 values",
    ],
    ['{"block":1,"x":', "a ", 15, "}\n", "line 1: invalid JSON"],
    [RECORD, "a\n", 200, "", "line 1: there are more than the limit of 262,144 lines"],
    [
      " lsn | note\n-----+-----\n",
      " 0/1 | a  +\n",
      200,
      "",
      "line 3: there are more than the limit",
    ],
    ["-[ RECORD 1 ]\nlsn | 0/1\n", "|\n", 200, "", "line 1: there are more than the limit"],
  ])("%j, and then %j without end, is refused", async (start, filler, megabytes, end, message) => {
    const { status, stderr } = await statsOf(start, filler, megabytes, end);
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining(message) });
  });

  it("a file larger than the heap is read", async () => {
    const row = `7,${"a".repeat(1021)}\n`;
    expect((await statsOf("block,note\n", row, 128)).json()).toMatchObject({ records: 2 ** 17 });
  });
});
