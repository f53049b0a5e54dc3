// A header, and a row for each block reference, however the cells were laid out.

import { atLine, BadLine, quoted } from "./bad-line.js";
import type { Reading } from "./reading.js";
import {
  addBlock,
  areWalinspects,
  type Field,
  fieldsOf,
  namesWholeRelation,
  type Row,
  toRecord,
} from "./row.js";
import { isElision, isFence, isPrompt } from "./surroundings.js";

const NO_VALUE = /^(?:|-|\\N|null|\(null\)|\[null\]|¤|∅|na|n\/a)$/i;
/** #N/A, #DIV/0!, #NAME?, their translations, and what a column that is too narrow shows. */
const ERROR_CELL = /^#(?:[¡¿]?[\p{Lu}\d/_.]+[!?]|\p{Lu}\/?\p{Lu}|GETTING_DATA)$/u;
const ROW_COUNT = /^\((\d+) \p{L}+\)$/u;
const PSQL_REMARK = /^(?:Time: [\d.,]+ ms|COPY \d+$|Expanded display is|Output format is)/;
const MAX_NAMED_COLUMNS = 20;

/** How many of the cells name a field, if they can be a header, and otherwise 0. */
export function knownColumns(cells: readonly string[]): number {
  const fields = fieldsOf(cells).filter((field) => field !== undefined);
  return fields.includes("block") || fields.includes("lsn") ? fields.length : 0;
}

export class Table {
  readonly width: number;
  readonly #reading: Reading;
  readonly #header: readonly string[];
  /** The column of each field that it has. */
  readonly #columns = new Map<Field, number>();
  /** A program wrote it, so every row has at least this many cells. */
  readonly #leastWidth: number;
  #rowsSinceFooter = 0;

  constructor(header: readonly string[], reading: Reading) {
    this.width = header.length;
    this.#reading = reading;
    this.#header = header.map((name) => name.trim());
    const fields = fieldsOf(header);
    for (const [column, field] of fields.entries()) {
      if (field === undefined || field === "unused") continue;
      if (this.has(field))
        throw new BadLine(`the column ${quoted(this.#header[column])} repeats an earlier one`);
      this.#columns.set(field, column);
    }
    this.#leastWidth = this.has("recordType") ? Math.max(...this.#columns.values()) + 1 : 0;

    const unknown = this.#header
      .filter((name, column) => name && !fields[column])
      .slice(0, MAX_NAMED_COLUMNS);
    if (unknown.length > 0)
      reading.remarks.add(`ignoring unknown columns: ${unknown.map(quoted).join(", ")}`);
    const hasImages = this.has("image") || this.has("imageLength") || this.has("imageInfo");
    if (areWalinspects(header) && this.has("block") && !hasImages)
      reading.remarks.add("no block is taken to have a page image. Select block_fpi_length too");
  }

  has(field: Field): boolean {
    return this.#columns.has(field);
  }

  /** Whether the text is something around the rows. `cells` are what it would hold as a row. */
  skips(text: string, cells: readonly string[], line: number): boolean {
    const { remarks } = this.#reading;
    const fits = cells.length === this.width;
    // Files that were joined repeat their header.
    if (this.#header.every((name, column) => cells[column]?.trim() === name)) return true;
    if (text.startsWith("#") || text.startsWith("//")) {
      const first = (cells[0] as string).trim();
      if (ERROR_CELL.test(first) || (fits && this.width > 1 && /^#+$/.test(first))) return false;
      if (fits && (this.width > 1 || !/^(?:#+|\/\/) /.test(text)))
        remarks.add("ignoring a comment that could be a row", line);
      return true;
    }
    if (fits && this.width > 1) return false;
    const count = ROW_COUNT.exec(text)?.[1];
    if (count === undefined)
      return (
        text === "" || isFence(text) || isPrompt(text) || isElision(text) || PSQL_REMARK.test(text)
      );
    if (Number(count) > this.#rowsSinceFooter)
      remarks.add("psql counted more rows than are here. Copy all of them", line);
    this.#rowsSinceFooter = 0;
    return true;
  }

  /** `line` is where the row begins. */
  add(cells: readonly string[], line: number): void {
    atLine(line, () =>
      this.#addRow(
        cells.map((cell) => cell.trim()),
        line,
      ),
    );
  }

  #checkWidth(cells: readonly string[]): void {
    const extra = cells.slice(this.width).find((cell) => !NO_VALUE.test(cell));
    if (extra !== undefined) {
      throw new BadLine(
        `there are more values than the header's ${this.width} columns, beginning with ${quoted(extra)}`,
      );
    }
    if (cells.length < this.#leastWidth) {
      throw new BadLine(
        `the row has ${cells.length} of the header's ${this.width} columns, as if it were cut off or wrapped`,
      );
    }
  }

  #addRow(cells: readonly string[], line: number): void {
    const { remarks } = this.#reading;
    this.#rowsSinceFooter++;
    if (cells.every((cell) => cell === "")) return;
    this.#checkWidth(cells);
    const row: Row = {};
    for (const [field, column] of this.#columns) {
      if (!NO_VALUE.test(cells[column] ?? "")) row[field] = cells[column];
    }
    if (Object.keys(row).length === 0) {
      remarks.add("ignoring a row with no block and no LSN", line);
      return;
    }
    if (row.block !== undefined) this.#requireRelation(row);
    else if ((row.lsn ?? row.rmgr) === undefined) remarks.add("the row names no block", line);
    addBlock(toRecord(row, this.#reading, line), row);
  }

  /** A default is right for a column that is absent. For a gap in one, it would name another file. */
  #requireRelation(row: Row): void {
    for (const field of ["tablespace", "database", "relation"] as const) {
      const column = this.#columns.get(field);
      if (column !== undefined && row[field] === undefined && !namesWholeRelation(row.relation))
        throw new BadLine(`there is a block, but no value for ${quoted(this.#header[column])}`);
    }
  }
}
