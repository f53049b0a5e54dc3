// Separated values: what dump, spreadsheets, COPY, and psql's --csv and --no-align write.

import { CsvError, type Options, parse } from "csv-parse/sync";
import { attempt } from "../../core/errors.js";
import { atLine, BadLine, quoted } from "./bad-line.js";
import { REF_MARK } from "./block-refs.js";
import { checkCells, checkLength, checkParts, MAX_LENGTH } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { addListedRefs } from "./row.js";
import { knownColumns, Table } from "./table.js";

/** A space comes last, so that "will init" stays one column where there is another separator. */
const SEPARATORS = [",", ";", "\t", "|", " "];

const AS_TYPED: Options = {
  record_delimiter: "\n",
  trim: true,
  relax_quotes: true,
  relax_column_count: true,
};

/** Any number of spaces is one separator. */
const withoutGaps = (cells: string[], separator: string): string[] =>
  separator === " " ? cells.filter(Boolean) : cells;

/** The separator by which the line is a header, if there is one. */
export function separatorOf(line: string): string | undefined {
  const counts = SEPARATORS.map((delimiter) => {
    const cells = withoutGaps(
      attempt(() => parse(line, { ...AS_TYPED, delimiter })[0]) ?? [],
      delimiter,
    );
    const known = knownColumns(cells);
    // A sentence that mentions a block is a title, not a header.
    return delimiter === " " && known < cells.length ? 0 : known;
  });
  return SEPARATORS[counts.indexOf(Math.max(...counts, 1))];
}

export class Csv implements Format {
  readonly #reading: Reading;
  readonly #separator: string;
  #table: Table | undefined;
  /** Lines that are no whole row yet, and the number of the first. */
  #lines: string[] = [];
  #firstLine = 0;
  #length = 0;
  /** An open quote is tried again only with twice the text, which keeps the time linear. */
  #lengthToRetry = 0;

  constructor(separator: string, reading: Reading) {
    this.#reading = reading;
    this.#separator = separator;
  }

  read(line: string): void {
    checkCells(line, this.#separator);
    if (this.#lines.push(line) === 1) this.#firstLine = this.#reading.line;
    this.#length += line.length + 1;
  }

  flush(): void {
    if (this.#length < this.#lengthToRetry) return;
    while (this.#parseRows());
    const what = "the quoted value that begins here";
    checkLength(this.#length, what, this.#firstLine);
    checkParts(this.#lines.length, `lines in ${what}`, this.#firstLine);
    this.#lengthToRetry = Math.min(2 * this.#length, MAX_LENGTH);
  }

  end(): void {
    this.#lengthToRetry = 0;
    this.flush();
    if (this.#lines.length > 0)
      throw new BadLine(
        `the quote in the row ${quoted(this.#lines[0])} is never closed`,
        this.#firstLine,
      );
  }

  /** Returns whether there are more to parse. */
  #parseRows(): boolean {
    const lines = this.#lines;
    let done = 0;
    const addRow = (cells: string[], end: number): undefined => {
      this.#addRow(
        withoutGaps(cells, this.#separator),
        lines[done] as string,
        this.#firstLine + done,
      );
      for (const line of lines.slice(done, end)) this.#length -= line.length + 1;
      done = end;
    };
    try {
      const on_record: Options["on_record"] = (cells, context) => addRow(cells, context.lines);
      if (lines.length > 0)
        parse(`${lines.join("\n")}\n`, { ...AS_TYPED, delimiter: this.#separator, on_record });
      return false;
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      if (error.code === "CSV_QUOTE_NOT_CLOSED") return false;
      if (error.lines !== done + 1)
        throw new BadLine("the quotes do not pair up", this.#firstLine + done);
      // As in `"Hot" page`, these quotes are part of the text.
      addRow((lines[done] as string).split(this.#separator), done + 1);
      return true;
    } finally {
      this.#lines = lines.slice(done);
      this.#firstLine += done;
    }
  }

  #addRow(cells: string[], firstLine: string, line: number): void {
    const [table, { open }, text] = [this.#table, this.#reading, firstLine.trim()];
    atLine(line, () => {
      if (!table) this.#table = new Table(cells, this.#reading);
      // --no-align puts no quotes around the lines of block_ref.
      else if (
        open &&
        table.has("blockRefs") &&
        cells.length < table.width &&
        text.startsWith(REF_MARK)
      )
        addListedRefs(open, text);
      else if (!table.skips(text, cells, line)) table.add(cells, line);
    });
  }
}
