// Tells the format by the first line that belongs to one, and passes the rest on to it.

import { Csv, separatorOf } from "./csv.js";
import { beginsDumpText, dumpText } from "./dump-text.js";
import { beginsJson, Json } from "./json.js";
import { isPartOfRecord, Listing, recordStart } from "./listing.js";
import { Aligned, beginsExpanded, cellsOf, Expanded, isRule } from "./psql.js";
import type { Format, Reading } from "./reading.js";
import { isComment, isFence, isPrompt, quotingOf } from "./surroundings.js";
import { knownColumns } from "./table.js";

/** A title, a query, a question or a log's other lines may come first. */
const MAX_PREAMBLE_LINES = 100;
/** No header is longer, and trying one as a header takes several passes. */
const MAX_HEADER_LENGTH = 2 ** 16;

export class UnknownText extends Error {}

/** A line that may be a table's header. The next one shows how the table is laid out. */
interface Header {
  text: string;
  line: number;
}

export class AnyText {
  readonly #reading: Reading;
  #format: Format | undefined;
  #header: Header | undefined;
  /** What a mail has put before each line. */
  #quoting = "";
  #tried = 0;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  read(lines: string[]): void {
    for (const line of lines) {
      this.#reading.line++;
      this.#readLine(line);
    }
    this.#format?.flush?.();
  }

  #readLine(line: string): void {
    const text = this.#quoting === "" ? line : this.#unquoted(line);
    if (this.#header) this.#beginTable(this.#header, text);
    if (this.#format) this.#format.read(text);
    else this.#recognise(line);
  }

  end(): void {
    if (this.#header) this.#beginTable(this.#header, "");
    if (!this.#format) throw new UnknownText();
    this.#format.end();
  }

  #unquoted(line: string): string {
    if (line.startsWith(this.#quoting)) return line.slice(this.#quoting.length);
    return line.slice(quotingOf(line).length);
  }

  #recognise(line: string): void {
    const reading = this.#reading;
    if (recordStart(line) >= 0) {
      this.#format = new Listing(reading);
      this.#format.read(line);
      return;
    }
    const quoting = quotingOf(line);
    const text = line.slice(quoting.length);
    const trimmed = text.trim();
    if (trimmed === "" || isComment(trimmed) || isFence(trimmed)) return;
    if (++this.#tried > MAX_PREAMBLE_LINES) throw new UnknownText();
    if (isPrompt(trimmed) || trimmed.startsWith('{"log":')) return;

    if (beginsDumpText(trimmed)) this.#format = dumpText(reading);
    else if (beginsJson(trimmed)) this.#format = new Json(reading);
    else if (beginsExpanded(trimmed)) this.#format = new Expanded(reading);
    else if (this.#mayBeHeader(text)) this.#header = { text, line: reading.line };
    else {
      if (isPartOfRecord(trimmed))
        reading.remarks.add(
          "ignoring the rest of a record whose beginning is missing",
          reading.line,
        );
      return;
    }
    this.#quoting = quoting;
    this.#format?.read(text);
  }

  #mayBeHeader(line: string): boolean {
    // psql pads a name to the width of its column.
    const text = line.replace(/ {2,}/g, " ");
    // A query names the columns too.
    if (
      text.length > MAX_HEADER_LENGTH ||
      /^\s*(?:select|\\?copy|psql)\s.*(?:\sfrom\s|,\s*$)/i.test(text)
    )
      return false;
    return knownColumns(cellsOf(text)) > 0 || separatorOf(text) !== undefined;
  }

  #beginTable({ text, line }: Header, next: string): void {
    const reading = this.#reading;
    const separator = separatorOf(text.replace(/ {2,}/g, " "));
    const aligned = separator === undefined || (isRule(next) && knownColumns(cellsOf(text)) > 0);
    this.#header = undefined;
    this.#format = aligned ? new Aligned(reading) : new Csv(separator, reading);
    const current = reading.line;
    reading.line = line;
    this.#format.read(text);
    reading.line = current;
  }
}
