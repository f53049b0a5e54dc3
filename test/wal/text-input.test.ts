import { readFileSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { replay } from "../../lib/index.js";
import { type DumpOptions, dump } from "../../lib/wal/dump.js";
import { FIXTURE_MAJORS, fixture } from "../support/fixtures.js";
import { tempFolder } from "../support/temp.js";
import { attempt, linesOf, readAll, visible } from "../support/wal.js";

async function dumped(wal: string | Buffer, options: DumpOptions): Promise<Buffer> {
  const path = join(tempFolder(), "dump");
  const file = await open(path, "w");
  await dump(wal, file.fd, options).finally(() => file.close());
  return readFileSync(path);
}

describe("what dump writes", () => {
  it.each(["text", "jsonl", "csv", "json"] as const)("reads back as %s", async (format) => {
    const wal = fixture(15).compressedWalDir;
    const text = await dumped(wal, { format });
    const { records, warnings } = await attempt(text);
    expect(warnings).toEqual([]);
    expect(linesOf(records)).toEqual(linesOf(await readAll(wal)));
    expect((await dumped(text, { format })).equals(text)).toBe(true);

    const range = { start: (records[10]?.lsn ?? 0n) + 1n, end: records[20]?.lsn };
    expect(await readAll(gzipSync(text), range)).toEqual(records.slice(11, 20));
  });

  it("is an error if its compressed file is cut short", async () => {
    const packed = gzipSync(await dumped(fixture(18).compressedWalDir, {}));
    expect((await attempt(packed.subarray(0, -2000))).error?.message).toContain("cut short");
  });
});

describe("pg_waldump's output", () => {
  const cases = FIXTURE_MAJORS.flatMap((major) =>
    [false, true].map((blocks) => ({ major, blocks })),
  );

  it.each(cases)(
    "of $major reads as its WAL, with one warning (-b: $blocks)",
    async ({ major, blocks }) => {
      const { waldump, compressedWalDir, startLsn: start, endLsn: end } = fixture(major);
      const truth = await readAll(compressedWalDir, { start, end });
      const { records, warnings, error, range } = await attempt(Buffer.from(waldump({ blocks })));
      expect(error).toBeUndefined();
      expect(warnings).toEqual([expect.stringContaining("does not carry")]);
      expect(linesOf(records.map(visible))).toEqual(linesOf(truth.map(visible)));
      // 17 words its records as 18 does.
      expect(range?.version).toBe(major === 17 ? 18 : major);

      const inits = (list: typeof truth) =>
        list.flatMap((r) => r.blocks.map((ref) => ref.willInit));
      const actual = inits(records);
      const wrong = inits(truth).filter((willInit, i) => willInit !== actual[i]);
      expect(wrong.length).toBeLessThan(actual.length / 500);
    },
  );

  it("replays with the real server's counters, given the relation sizes", async () => {
    const { waldump, unpackDataDir, recovery } = fixture(18);
    const path = join(tempFolder(), "waldump.txt");
    writeFileSync(path, waldump());
    const result = await replay(path, {
      policy: "window",
      pgdata: unpackDataDir(),
      scratch: tempFolder(),
    });
    for (const [name, count] of Object.entries(result.policies[0]?.counters ?? {})) {
      const real = recovery?.counters[name as keyof typeof recovery.counters] ?? Number.NaN;
      expect(Math.abs(count - real), name).toBeLessThanOrEqual(25);
    }
  });
});

describe("a typed file", () => {
  const CSV = "relation,block,image\n16400,7,false\n16400,8,true\n";
  const JSON_LINES = '{"relation":16400,"block":7}\n{"relation":16400,"block":8,"image":true}\n';
  const page = { tablespace: 1663, database: 5, relation: 16400, fork: "main", willInit: false };

  it.each(
    Object.entries({
      CSV,
      "a byte-order mark and CRLF": `\ufeff${CSV.replaceAll("\n", "\r\n")}`,
      "CR alone": CSV.replaceAll("\n", "\r"),
      "UTF-16": Buffer.from(`\ufeff${CSV.replaceAll(",", "\t")}`, "utf16le"),
      "semicolons, capitals and blank lines":
        "\nBLOCK ; Relation;FPW\n\n7;16400;No\n;;\n8;16400;YES",
      "a title, quotes and a repeated header":
        'Hot pages\n"rel","blk","image"\n"1663/5/16400",7,\n"rel","blk","image"\n"16,400",8.0,x\n',
      "a fence and a comment": `\`\`\`csv\n${CSV}# checked\n\`\`\`\n`,
      "a mail's quoting": CSV.replace(/^/gm, "> "),
      exponents: "relation block image\n1.6400E+04  7E+00 f\n16400 8 t\n",
      "a Markdown table": "| rel | blk | fpw |\n|---|---|---|\n| 16400 | 7 | |\n| 16400 | 8 | x |",
      "JSON Lines": JSON_LINES,
      "JSON with other letter case": `\ufeff${JSON_LINES.replace(/"\w+"/g, (key) => key.toUpperCase()).replaceAll("\n", "\r\n\r\n")}`,
      "no-break spaces": CSV.replaceAll(",", ",\u00a0"),
      "a title that begins like a WAL page": `"ёлка"\n${CSV}`,
      "an indented JSON array": JSON.stringify(
        [7, 8].map((block) => ({ blocks: [{ relation: "16400", block, image: block === 8 }] })),
        null,
        2,
      ),
    }),
  )("reads with %s", async (_, text) => {
    const { records, warnings, error } = await attempt(Buffer.from(text));
    expect({ error, warnings }).toEqual({ warnings: [] });
    expect(records.map((record) => record.blocks)).toEqual([
      [{ ...page, block: 7, image: false }],
      [{ ...page, block: 8, image: true }],
    ]);
  });

  it("joins rows with one LSN, and warns once of a column that it ignores", async () => {
    const text = 'lsn,block,note\n0/10,1,"two\nlines"\n0/10,2,"Hot" page\n0/20,3,\n';
    const { records, warnings } = await attempt(Buffer.from(text));
    expect(records.map(({ lsn, blocks }) => [lsn, blocks.length])).toEqual([
      [0x10n, 2],
      [0x20n, 1],
    ]);
    expect(warnings).toEqual([expect.stringContaining('"note"')]);
  });

  it.each([
    [
      "block\n1\n\nseven\n",
      'line 4: block must be plain digits, from 0 to 4294967294, not "seven"',
    ],
    ["block\n-1\n", "line 2: block must be"],
    ["block\n1.000\n", "line 2: block must be"],
    ["block\n1.5\n", "line 2: block must be"],
    ["block\n4294967295\n", "line 2: block must be"],
    ["block,fork\n1,heap\n", "line 2: fork must be"],
    ["block,image\n1,true,2\n", "line 2: there are more values"],
    ["relation,block\n16400,\n", "line 2: there is a relation, but no block"],
    ["relation,block\nn/a,7\n", 'line 2: there is a block, but no value for "relation"'],
    ["lsn,block\n0/20,1\n0/10,2\n", "line 3: the LSN 0/10 does not come after 0/20"],
    [`lsn,block\n${"0/10,1\n".repeat(34)}`, "line 35: a record can name at most 33 blocks"],
    ['{"block":1}\n{"block":2\n{"block":3}\n', "line 2: invalid JSON"],
    ['{"block":1}\n{"block":2', "line 2: invalid JSON"],
    ['{"block":1}\n{"block" 2}\n', "line 2: invalid JSON"],
    ["{rel: 16400, blk: 7,}", "line 1: invalid JSON"],
    ['{"lsn":1152921504606846977}', "line 1: an LSN this high loses digits"],
    ['block,note\n1,"a\n2,b\n', "line 2: the quote in the row"],
    ['{"block":[1]}', 'line 1: "block" must be a single value'],
    ["block\n1.64E+04\n", "line 2: block must be"],
    ...["#N/A", "#DIV/0!", "#NAME?", "#REF!", "#NV", "#¡VALOR!", "#####"].map((cell) => [
      `relation,block\n16400,7\n${cell},8\n16400,9\n`,
      `line 3: relation must be plain digits, from 0 to 4294967295, not "${cell}"`,
    ]),
    ["rmgr: Heap len (rec/tot): 59/ 59, tx: 7, lsn: 0/0100", 'line 1: "desc:" is missing'],
    ["0/10 Heap info 0x00 length 59 xid 7\n0/50 Heap info 0x00 len", 'line 2: "length" is missing'],
  ])("names the bad line in %j", async (text, message) => {
    const { error } = await attempt(Buffer.from(text));
    expect(error).toMatchObject({ code: "BAD_INPUT", message: expect.stringContaining(message) });
  });

  it.each([
    ["block,note\n7,\n,unknown\n", "line 3: ignoring a row with no block"],
    ["relation,block\n16400,7\n#16400,8\n", "line 3: ignoring a comment that could be a row"],
    ['{"relation":1,"block":7}\n{"relation":null,"block":8}', "line 2: there is a block but no"],
  ])("warns of the doubtful line in %j", async (text, warning) => {
    expect((await attempt(Buffer.from(text))).warnings.at(-1)).toContain(warning);
  });

  it("keeps all 64 bits of an LSN in decimal", async () => {
    expect((await readAll(Buffer.from('{"lsn":"1152921504606846977"}')))[0]?.lsn).toBe(
      2n ** 60n + 1n,
    );
  });

  it("gives the records before a bad line, which is no error beyond the range", async () => {
    const text = Buffer.from("lsn,block\n0/100,1\n0/200,2\n0/300,3\n0/400,x\n");
    const { records, error } = await attempt(text);
    expect([records.length, error?.code]).toEqual([3, "BAD_INPUT"]);
    expect(await readAll(text, { end: "0/200" })).toHaveLength(1);
  });

  it("reports progress, and stops when aborted", async () => {
    const controller = new AbortController();
    const phases: string[] = [];
    const { error } = await attempt(Buffer.from(`block\n${"7\n".repeat(500_000)}`), {
      signal: controller.signal,
      onProgress: ({ phase }) => {
        phases.push(phase);
        controller.abort();
      },
    });
    expect([error?.code, phases]).toEqual(["ABORTED", ["parsing text"]]);
  });

  it("refuses a line beyond the limit", async () => {
    const { error } = await attempt(Buffer.from(`block\n1\n${"9".repeat(17 * 2 ** 20)}`));
    expect(error?.message).toContain("line 3: the line is longer than the limit of 16.0 MiB");
  });
});
