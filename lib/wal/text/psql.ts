// Results as psql lays them out, aligned or expanded, with any border and line style.

import { BadLine, quoted } from "./bad-line.js";
import { checkCells, checkLength, checkParts } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { isFence, isPrompt } from "./surroundings.js";
import { knownColumns, Table } from "./table.js";

const RULE = /^[-+|:=\s\u2500-\u257f]*$/;
const RECORD_RULE = /^[-+\u2500-\u257f]{1,2}\[\sRECORD\s\d+\s\]/;
/** Without alignment, only its first field shows where an expanded record begins. */
const FIRST_UNALIGNED_FIELD = /^start_lsn\|[\dA-F]+\/[\dA-F]+$/;

export const isRule = (line: string): boolean => RULE.test(line) && /[-=─═]{3}/.test(line);

export const beginsExpanded = (trimmed: string): boolean =>
  RECORD_RULE.test(trimmed) || FIRST_UNALIGNED_FIELD.test(trimmed);

const withBars = (line: string): string => line.replace(/[│║]/g, "|");

export function cellsOf(line: string): string[] {
  const text = withBars(line);
  checkCells(text, "|");
  return text.split("|");
}

/** What psql puts in place of a cell's last space, where its value goes on in the next line. */
const GOES_ON: Record<string, string> = { "+": "\n", "↵": "\n", ".": "", "…": "" };

/** A value that may be spread over lines. */
class Cell {
  text = "";
  /** What to join the next line's part with, if there is one. */
  joint: string | undefined;

  /** `padded` says that a mark at the end cannot be part of the value. */
  add(part: string, padded: boolean): void {
    // A wrapped value's next part begins with the mark too.
    const start = this.joint === "" ? 1 : 0;
    const joint = padded ? GOES_ON[part.at(-1) ?? ""] : undefined;
    this.text +=
      (this.joint ?? "") + part.slice(start, joint === undefined ? undefined : -1).trim();
    this.joint = joint;
  }
}

export class Aligned implements Format {
  readonly #reading: Reading;
  #table: Table | undefined;
  #header = "";
  #ruleLength = 0;
  /** A row that goes on, where it began, and how long it is so far. */
  #cells: Cell[] = [];
  #line = 0;
  #length = 0;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(line: string): void {
    if (!this.#table) {
      this.#header = withBars(line);
      this.#table = new Table(cellsOf(line), this.#reading);
    } else if (this.#cells.length > 0) {
      this.#goOn(line, this.#split(line, this.#table));
    } else if (isRule(line)) {
      this.#ruleLength = line.length;
    } else {
      const parts = this.#split(line, this.#table);
      if (this.#table.skips(line.trim(), parts, this.#reading.line)) return;
      this.#line = this.#reading.line;
      this.#length = 0;
      if (/[+↵.…](?:[|│║]|$)/.test(line)) this.#goOn(line, parts);
      else this.#table.add(parts, this.#line);
    }
  }

  end(): void {
    if (this.#cells.length > 0) throw new BadLine("the row is cut off after a +", this.#line);
  }

  /** A value may hold a bar itself. Those between cells stand below the header's. */
  #split(line: string, table: Table): string[] {
    const parts = cellsOf(line);
    if (parts.length <= table.width) return parts;
    const cells: string[] = [];
    let at = 0;
    for (const part of parts) {
      if (at === 0 || this.#header[at - 1] === "|") cells.push(part);
      else cells[cells.length - 1] += `|${part}`;
      at += part.length + 1;
    }
    return cells.length === table.width ? cells : parts;
  }

  #goOn(line: string, parts: string[]): void {
    this.#length += line.length;
    checkLength(this.#length, "the row", this.#line);
    checkParts(this.#reading.line - this.#line, "lines in a row", this.#line);
    for (const [column, part] of parts.entries()) {
      this.#cells[column] ??= new Cell();
      this.#cells[column].add(part, column < parts.length - 1 || line.length >= this.#ruleLength);
    }
    if (this.#cells.some(({ joint }) => joint !== undefined)) return;
    this.#table?.add(
      this.#cells.splice(0).map(({ text }) => text),
      this.#line,
    );
  }
}

export class Expanded implements Format {
  readonly #reading: Reading;
  #table: Table | undefined;
  #header: string[] = [];
  // The record that is being gathered.
  #names: string[] = [];
  #cells: Cell[] = [];
  #line = 0;
  #length = 0;
  #unaligned = false;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(line: string): void {
    const text = line.trim();
    if (beginsExpanded(text)) {
      this.end();
      this.#line = this.#reading.line;
      this.#unaligned = !RECORD_RULE.test(text);
      if (!this.#unaligned) return;
    }
    this.#length += line.length;
    checkLength(this.#length, "the record", this.#line);
    // With a border, each line has a bar at either end.
    const inner = withBars(line.trimEnd()).replace(/^\|(.*)\|$/, "$1");
    const field = /^\s*(?:([\w?][\w? ]*))?[+.]?\|(.*)$/.exec(inner);
    if (field) this.#addField(field[1]?.trim(), field[2] as string);
    else if (!this.#skips(text))
      this.#addField(undefined, this.#unaligned ? text : this.#refuse(text));
  }

  end(): void {
    if (this.#names.length === 0) return;
    const [names, cells] = [this.#names.splice(0), this.#cells.splice(0)];
    this.#length = 0;
    if (!this.#table) {
      if (knownColumns(names) === 0) {
        throw new BadLine('the record has no "start_lsn", "lsn" or "block"', this.#line);
      }
      this.#header = names;
      this.#table = new Table(names, this.#reading);
    }
    if (names.join() !== this.#header.join()) {
      throw new BadLine(
        "the record has other fields than the first, as if it were cut off",
        this.#line,
      );
    }
    this.#table.add(
      cells.map(({ text }) => text),
      this.#line,
    );
  }

  #skips(text: string): boolean {
    return (
      text === "" ||
      isRule(text) ||
      isFence(text) ||
      isPrompt(text) ||
      /^(?:\(\d+ \p{L}+\)$|Time: )/u.test(text)
    );
  }

  #refuse(text: string): never {
    throw new BadLine(`expected a field's name, a bar and its value, not ${quoted(text)}`);
  }

  #addField(name: string | undefined, value: string): void {
    checkParts(this.#reading.line - this.#line, "lines in a record", this.#line);
    if (name !== undefined) {
      this.#names.push(name);
      this.#cells.push(new Cell());
    }
    const cell = this.#cells.at(-1) ?? this.#refuse(value);
    if (name === undefined) cell.joint ??= "\n";
    cell.add(value, !this.#unaligned);
  }
}
