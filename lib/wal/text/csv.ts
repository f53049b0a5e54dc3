// Separated values: what dump, spreadsheets, COPY, and psql's --csv and --no-align write.

import Papa from "papaparse";
import { BadLine, quoted } from "./bad-line.js";
import { REF_MARK } from "./block-refs.js";
import { checkCells, checkLength, checkParts, MAX_PARTS } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { addListedRefs, Field } from "./row.js";
import { knownColumns, Table } from "./table.js";

/** A space comes last, so that "will init" stays one column where there is another separator. */
const SEPARATORS = [",", ";", "\t", "|", " "];

/** The cells of more than this would not stay in the processor's cache. */
const BATCH_LENGTH = 8192;

/** Cuts text into cells at one separator. */
class Splitter {
  readonly separator: string;
  readonly #parser: Papa.Parser;
  /** People type a space after the separator, which would make the quote part of the value. */
  readonly #spacedQuote: RegExp;

  constructor(separator: string) {
    this.separator = separator;
    // What Papa Parse calls its fast mode is the slower one.
    this.#parser = new Papa.Parser({ delimiter: separator, newline: "\n", fastMode: false });
    this.#spacedQuote = new RegExp(`(^|[${separator}]) +"`, "gm");
  }

  parse(given: string): Papa.ParseResult<string[]> {
    let text = this.separator === " " ? given.replace(/ +/g, " ").replace(/^ | $/gm, "") : given;
    if (text.includes('"') && text.includes(' "')) text = text.replace(this.#spacedQuote, '$1"');
    return this.#parser.parse(text, 0, false);
  }

  /** `open` says that a quoted value goes on in the next line. */
  row(text: string): { cells: string[]; open: boolean } {
    checkCells(text, this.separator);
    const trimmed = text.endsWith(" ") ? text.trimEnd() : text;
    const { data, errors } = this.parse(trimmed.endsWith('"') ? trimmed : text);
    const fault = errors[0]?.code;
    if (fault !== "InvalidQuotes") return { cells: data[0] ?? [""], open: fault !== undefined };
    if (text.includes("\n")) throw new BadLine("the quotes do not pair up");
    // As in `"Hot" page`, these quotes are part of the text.
    return { cells: text.split(this.separator), open: false };
  }
}

/** The separator by which the line is a header, if there is one. */
export function separatorOf(line: string): string | undefined {
  let best: string | undefined;
  let mostKnown = 0;
  for (const separator of SEPARATORS) {
    const { cells, open } = new Splitter(separator).row(line);
    const known = open ? 0 : knownColumns(cells);
    // A sentence that mentions a block is a title, not a header.
    if (known <= mostKnown || (separator === " " && known < cells.length)) continue;
    [best, mostKnown] = [separator, known];
  }
  return best;
}

export class Csv implements Format {
  readonly #reading: Reading;
  readonly #splitter: Splitter;
  #table: Table | undefined;
  /** A row whose quote is not closed yet, and its line. */
  #unfinished = "";
  #line = 0;

  constructor(separator: string, reading: Reading) {
    this.#reading = reading;
    this.#splitter = new Splitter(separator);
  }

  read(line: string): void {
    if (this.#unfinished !== "") {
      this.#goOn(line);
      return;
    }
    const { cells, open } = this.#splitter.row(line);
    this.#line = this.#reading.line;
    if (!this.#table) this.#table = new Table(cells, this.#reading);
    else if (!this.#isRow(this.#table, line, cells)) return;
    else if (open) this.#unfinished = line;
    else this.#table.add(cells, this.#line);
  }

  /** Hands the parser many lines at a time, wherever each is a row. */
  readMany(lines: string): boolean {
    for (let start = 0, end = 0; start <= lines.length; start = end + 1) {
      end = lines.indexOf("\n", start + BATCH_LENGTH);
      if (end < 0) end = lines.length;
      const batch = lines.slice(start, end);
      if (this.#readRows(batch)) continue;
      for (const line of batch.split("\n")) {
        this.#reading.line++;
        this.read(line);
      }
    }
    return true;
  }

  #readRows(lines: string): boolean {
    const table = this.#table;
    if (!table || this.#unfinished !== "" || lines.length > MAX_PARTS) return false;
    const { data, errors } = this.#splitter.parse(lines);
    if (errors.length > 0 || data.length === 0) return false;
    if (lines.includes('"') && data.length !== lines.split("\n").length) return false;
    const reading = this.#reading;
    for (const cells of data) {
      reading.line++;
      if (
        table.isPlainRow(cells) ||
        this.#isRow(table, cells.join(this.#splitter.separator), cells)
      ) {
        table.add(cells, reading.line);
      }
    }
    return true;
  }

  end(): void {
    if (this.#unfinished === "") return;
    throw new BadLine(
      `the quote in the row ${quoted(this.#unfinished)} is never closed`,
      this.#line,
    );
  }

  #isRow(table: Table, line: string, cells: string[]): boolean {
    const { open } = this.#reading;
    // --no-align puts no quotes around the lines of block_ref.
    if (
      open &&
      table.has(Field.BlockRefs) &&
      cells.length < table.width &&
      line.trimStart().startsWith(REF_MARK)
    ) {
      addListedRefs(open, line);
      return false;
    }
    return !table.skips(line, cells);
  }

  #goOn(line: string): void {
    this.#unfinished += `\n${line}`;
    const what = "the quoted value that begins here";
    checkLength(this.#unfinished.length, what, this.#line);
    checkParts(this.#reading.line - this.#line, `lines in ${what}`, this.#line);
    // Looking at this line alone keeps the time linear.
    if (!line.includes('"') || this.#splitter.row(`"${line}`).open) return;
    const { cells } = this.#splitter.row(this.#unfinished);
    this.#unfinished = "";
    this.#table?.add(cells, this.#line);
  }
}
