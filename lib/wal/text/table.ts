// A header, and a row for each block reference, however the cells were laid out.

import { BadLine, quoted } from "./bad-line.js";
import type { Reading } from "./reading.js";
import {
  addBlock,
  areWalinspects,
  emptyRow,
  Field,
  fieldsOf,
  namesWholeRelation,
  type Row,
  toRecord,
} from "./row.js";
import { isElision, isFence, isPrompt } from "./surroundings.js";
import { decimalIn, type Value } from "./values.js";
import { WordCache } from "./word-cache.js";

const NO_VALUE = /^(?:-|\\N|null|\(null\)|\[null\]|¤|∅|na|n\/a)$/i;
/** #N/A, #DIV/0!, #NAME?, their translations, and what a column that is too narrow shows. */
const ERROR_CELL = /^#(?:[¡¿]?[\p{Lu}\d/_.]+[!?]|\p{Lu}\/?\p{Lu}|GETTING_DATA)$/u;
const ROW_COUNT = /^\((\d+) \p{L}+\)$/u;
const PSQL_REMARK = /^(?:Time: [\d.,]+ ms|COPY \d+$|Expanded display is|Output format is)/;
const MAX_NAMED_COLUMNS = 20;

const NO_VALUES = new WordCache((cell) => NO_VALUE.test(cell));
const MAX_DIGITS = 10;

const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;

/** Undefined if the cell is empty, or says that it has no value. */
function valueIn(cell: string, field: Field): Value | undefined {
  const number = cell.length <= MAX_DIGITS ? decimalIn(cell, 0, cell.length) : -1;
  if (number >= 0) return field === Field.Fork || field === Field.Lsn ? cell : number;
  if (cell === "false" && (field === Field.Image || field === Field.WillInit)) return false;
  const text = cell.trim();
  return text === "" || (text.length <= 6 && NO_VALUES.get(text)) ? undefined : text;
}

/** How many of the cells name a field, if they can be a header, and otherwise 0. */
export function knownColumns(cells: readonly string[]): number {
  const fields = fieldsOf(cells).filter((field) => field !== undefined);
  return fields.includes(Field.Block) || fields.includes(Field.Lsn) ? fields.length : 0;
}

export class Table {
  readonly #reading: Reading;
  readonly #header: readonly string[];
  readonly #fields: (Field | undefined)[];
  /** The columns of the tablespace, the database and the relation. */
  readonly #relationColumns: number[];
  /** A program wrote it, so every row is as wide as the header. */
  readonly #inspected: boolean;
  readonly #row = emptyRow();
  readonly #above: string[];
  #rowsSinceFooter = 0;

  constructor(header: readonly string[], reading: Reading) {
    this.#reading = reading;
    this.#header = header.map((name) => name.trim());
    this.#fields = fieldsOf(header);
    this.#above = header.map(() => "");
    this.#inspected = areWalinspects(header) && this.has(Field.RecordType);
    this.#relationColumns = [Field.Tablespace, Field.Database, Field.Relation]
      .map((field) => this.#fields.indexOf(field))
      .filter((column) => column >= 0);
    this.#checkHeader();
  }

  get width(): number {
    return this.#header.length;
  }

  has(field: Field): boolean {
    return this.#fields.includes(field);
  }

  #checkHeader(): void {
    const { remarks } = this.#reading;
    const unknown: string[] = [];
    for (const [column, name] of this.#header.entries()) {
      const field = this.#fields[column];
      if (field === undefined) {
        if (name !== "" && unknown.length < MAX_NAMED_COLUMNS) unknown.push(quoted(name));
      } else if (field !== Field.Unused && this.#fields.indexOf(field) < column) {
        throw new BadLine(`the column ${quoted(name)} repeats an earlier one`);
      }
    }
    if (unknown.length > 0) remarks.add(`ignoring unknown columns: ${unknown.join(", ")}`);
    const images = [Field.Image, Field.ImageLength, Field.ImageInfo].some((field) =>
      this.has(field),
    );
    if (areWalinspects(this.#header) && this.has(Field.Block) && !images) {
      remarks.add("no block is taken to have a page image. Select block_fpi_length too");
    }
  }

  /** Whether the cells are surely a row, so that `skips` need not be asked. */
  isPlainRow(cells: readonly string[]): boolean {
    const first = cells[0] as string;
    return cells.length === this.#header.length && first.length > 0 && isDigit(first.charCodeAt(0));
  }

  /** Whether the line is something around the rows. `cells` are what it would hold as a row. */
  skips(line: string, cells: readonly string[]): boolean {
    const text = line.trim();
    const fits = cells.length === this.width;
    // Files that were joined repeat their header.
    if (this.#header.every((name, column) => cells[column]?.trim() === name)) return true;
    if (text.startsWith("#") || text.startsWith("//")) {
      const first = (cells[0] as string).trim();
      if (ERROR_CELL.test(first) || (fits && this.width > 1 && /^#+$/.test(first))) return false;
      if (fits && (this.width > 1 || !/^(?:#+|\/\/) /.test(text))) {
        this.#reading.remarks.add("ignoring a comment that could be a row", this.#reading.line);
      }
      return true;
    }
    if (fits && this.width > 1) return false;
    const count = ROW_COUNT.exec(text)?.[1];
    if (count !== undefined) this.#checkCount(Number(count));
    if (count !== undefined || isFence(text) || isPrompt(text)) return true;
    return text === "" || isElision(text) || PSQL_REMARK.test(text);
  }

  #checkCount(count: number): void {
    if (count > this.#rowsSinceFooter) {
      const what = "psql counted more rows than are here. Copy all of them";
      this.#reading.remarks.add(what, this.#reading.line);
    }
    this.#rowsSinceFooter = 0;
  }

  /** `line` is where the row begins. */
  add(cells: readonly string[], line: number): void {
    try {
      this.#addRow(cells, line);
    } catch (error) {
      throw error instanceof BadLine ? new BadLine(error.message, line) : error;
    }
  }

  /** False if no known column has a value. */
  #fill(row: Row, cells: readonly string[]): boolean {
    const fields = this.#fields;
    const above = this.#above;
    let filled = false;
    for (let column = 0; column < fields.length; column++) {
      const field = fields[column];
      if (field === undefined || field === Field.Unused) continue;
      const cell = column < cells.length ? (cells[column] as string) : "";
      // Most cells repeat the one above, whose value is in the row still.
      if (cell !== above[column]) {
        above[column] = cell;
        row[field] = valueIn(cell, field);
      }
      if (row[field] !== undefined) filled = true;
    }
    return filled;
  }

  #checkWidth(cells: readonly string[]): void {
    const extra = cells.slice(this.width).find((cell) => valueIn(cell, Field.Unused) !== undefined);
    if (extra !== undefined) {
      throw new BadLine(
        `there are more values than the header's ${this.width} columns, beginning with ${quoted(extra.trim())}`,
      );
    }
    const lost = this.#fields
      .slice(cells.length)
      .some((field) => field !== undefined && field !== Field.Unused);
    if (this.#inspected && lost && cells.some((cell) => cell.trim() !== "")) {
      throw new BadLine(
        `the row has ${cells.length} of the header's ${this.width} columns, as if it were cut off or wrapped`,
      );
    }
  }

  #addRow(cells: readonly string[], line: number): void {
    const row = this.#row;
    const { remarks } = this.#reading;
    if (cells.length !== this.width) this.#checkWidth(cells);
    this.#rowsSinceFooter++;
    if (!this.#fill(row, cells)) {
      if (cells.some((cell) => cell.trim() !== ""))
        remarks.add("ignoring a row with no block and no LSN", line);
      return;
    }
    if (row[Field.Block] !== undefined) this.#requireRelation(row);
    else if ((row[Field.Lsn] ?? row[Field.Rmgr]) === undefined)
      remarks.add("the row names no block", line);
    addBlock(toRecord(row, this.#reading, line), row);
  }

  /** A default is right for a column that is absent. For a gap in one, it would name another file. */
  #requireRelation(row: Row): void {
    for (let i = 0; i < this.#relationColumns.length; i++) {
      const column = this.#relationColumns[i] as number;
      if (row[this.#fields[column] as Field] !== undefined) continue;
      if (namesWholeRelation(row[Field.Relation])) return;
      throw new BadLine(`there is a block, but no value for ${quoted(this.#header[column])}`);
    }
  }
}
