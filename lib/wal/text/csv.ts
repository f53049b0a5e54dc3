// Separated values: what dump, spreadsheets, COPY, and psql's --csv and --no-align write.

import Papa from "papaparse";
import { BadLine, quoted } from "./bad-line.js";
import { REF_MARK } from "./block-refs.js";
import { checkCells, checkLength, checkParts } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { addListedRefs, Field } from "./row.js";
import { knownColumns, Table } from "./table.js";

/** A space comes last, so that "will init" stays one column where there is another separator. */
const SEPARATORS = [",", ";", "\t", "|", " "];

interface Split {
  cells: string[];
  /** A quoted value goes on in the next line. */
  open: boolean;
}

function splitter(separator: string): (text: string) => Split {
  const parser = new Papa.Parser({ delimiter: separator, newline: "\n" });
  const unquoted = new Papa.Parser({ delimiter: separator, newline: "\n", fastMode: true });
  // People type a space after the separator, which would make the quote part of the value.
  const spacedQuote = new RegExp(`(^|[${separator}]) +"`, "g");
  return (given) => {
    let text = separator === " " ? given.trim().replace(/ +/g, " ") : given;
    checkCells(text, separator);
    if (text.includes('"')) text = text.trimEnd().replace(spacedQuote, '$1"');
    const { data, errors }: Papa.ParseResult<string[]> = parser.parse(text, 0, false);
    const fault = errors[0]?.code;
    if (fault === undefined || fault === "MissingQuotes")
      return { cells: data[0] ?? [""], open: fault !== undefined };
    if (text.includes("\n")) throw new BadLine("the quotes do not pair up");
    // As in `"Hot" page`, these quotes are part of the text.
    return { cells: unquoted.parse(text, 0, false).data[0], open: false };
  };
}

/** The separator by which the line is a header, if there is one. */
export function separatorOf(line: string): string | undefined {
  let best: string | undefined;
  let mostKnown = 0;
  for (const separator of SEPARATORS) {
    const { cells, open } = splitter(separator)(line);
    const known = open ? 0 : knownColumns(cells);
    // A sentence that mentions a block is a title, not a header.
    if (known <= mostKnown || (separator === " " && known < cells.length)) continue;
    [best, mostKnown] = [separator, known];
  }
  return best;
}

export class Csv implements Format {
  readonly #reading: Reading;
  readonly #split: (text: string) => Split;
  #table: Table | undefined;
  /** A row whose quote is not closed yet, and its line. */
  #unfinished = "";
  #line = 0;

  constructor(separator: string, reading: Reading) {
    this.#reading = reading;
    this.#split = splitter(separator);
  }

  read(line: string): void {
    if (this.#unfinished !== "") {
      this.#goOn(line);
      return;
    }
    const { cells, open } = this.#split(line);
    this.#line = this.#reading.line;
    if (!this.#table) {
      this.#table = new Table(cells, this.#reading);
    } else if (cells.length === 1 && this.#continuesRefs(line, this.#table)) {
      return;
    } else if (!this.#table.skips(line, cells)) {
      if (open) this.#unfinished = line;
      else this.#table.add(cells, this.#line);
    }
  }

  end(): void {
    if (this.#unfinished === "") return;
    throw new BadLine(
      `the quote in the row ${quoted(this.#unfinished)} is never closed`,
      this.#line,
    );
  }

  /** --no-align puts no quotes around the lines of block_ref. */
  #continuesRefs(line: string, table: Table): boolean {
    const { open } = this.#reading;
    if (!open || !line.trimStart().startsWith(REF_MARK) || !table.has(Field.BlockRefs))
      return false;
    addListedRefs(open, line);
    return true;
  }

  #goOn(line: string): void {
    this.#unfinished += `\n${line}`;
    const what = "the quoted value that begins here";
    checkLength(this.#unfinished.length, what, this.#line);
    checkParts(this.#reading.line - this.#line, `lines in ${what}`, this.#line);
    // Looking at this line alone keeps the time linear.
    if (!line.includes('"') || this.#split(`"${line}`).open) return;
    const { cells } = this.#split(this.#unfinished);
    this.#unfinished = "";
    this.#table?.add(cells, this.#line);
  }
}
