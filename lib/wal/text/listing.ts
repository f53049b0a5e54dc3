// pg_waldump's output as it was saved, logged or pasted: finds the lines of each record.
//
// A record's first line shows the margin, such as "> " or a time, that the others may have too.
// The lines after it are joined with nothing between them, which undoes wrapping at spaces and
// within words alike. Those that then turn out to be no part of the record are strays: an error
// between two records, and a warning where the listing has ended.

import { BadLine, quoted } from "./bad-line.js";
import { REF_MARK, readTail } from "./block-refs.js";

import { checkLength, checkParts, MAX_PARTS } from "./limits.js";
import type { Format, Reading } from "./reading.js";
import { isComment, isElision, isFence, isPrompt, marginLike } from "./surroundings.js";
import { RECORD_MARK, readRecord } from "./waldump.js";

/** A line that was joined to a record's first. */
interface Piece {
  text: string;
  line: number;
  /** Where it begins in the joined text. */
  at: number;
  /** The line before it had no room for its first word. */
  wrapped: boolean;
}

/** Wrappers that balance their lines leave this much of the width in use. */
const LEAST_FILL = 0.75;
const TAB_EXTRA_COLUMNS = 7;
const SHORT_START = /^rmgr:\s*(?:\w+(?:\s+(?:le?|len|len\s.*))?\s*)?$/;
const NEXT_START = /rmgr:(?:\s*\w{1,20}\s+len\s+\(rec\/tot|(?:\s+\w{1,20}(?:\s+len)?)?\s*$)/g;
const HEAD_TRACES = /rec\/tot|lsn:\s*\w{1,8}\/\w{1,8},\s*prev|prev\s*\w{1,8}\/\w{1,8},\s*desc:/;
/** With 2>&1 they end up in the file, and the first of them even without. */
const REMARK = /^(?:pg_waldump:|first record is after)/;

const STRAY = "ignoring text that is no part of a record";

export const isPartOfRecord = (text: string): boolean =>
  HEAD_TRACES.test(text) || /blkref\s*#\d|\brel \d+\/\d+\/\d+.{0,12} blk \d/.test(text);

/** Where a record begins on the line, or -1. */
export function recordStart(line: string): number {
  const at = line.indexOf(RECORD_MARK);
  if (at <= 0) return at;
  if (isComment(line.trimStart())) return -1;
  if (line.includes("(rec/tot)", at)) return at;
  return SHORT_START.test(line.slice(at)) && !isPrompt(line.trimStart()) ? at : -1;
}

/** Docker's own log files keep each line in JSON. */
function unwrapped(line: string): string {
  if (!line.startsWith('{"log":') || line.length > MAX_PARTS) return line;
  try {
    return String(JSON.parse(line).log).trimEnd();
  } catch {
    return line;
  }
}

const isDigit = (character = ""): boolean => /\d/.test(character);

const notOurs = ({ text, line }: Pick<Piece, "text" | "line">): BadLine =>
  new BadLine(`expected a line of pg_waldump's, not ${quoted(text)}`, line);

export class Listing implements Format {
  readonly #reading: Reading;

  // The record whose lines are being gathered.
  #text = "";
  #line = 0;
  #pieces: Piece[] = [];
  /** One of them does not begin with a block reference. */
  #unchecked = false;
  #margin = "";
  #marginPattern = /^/;
  #previous = "";
  /** Of the longest first line in this paste: the width, if it is wrapped. */
  #widest = 0;
  /** A prompt, a fence or a remark has come since the last record. */
  #ended = false;

  constructor(reading: Reading) {
    this.#reading = reading;
    reading.describer = "pg_waldump";
  }

  read(given: string): void {
    const line = unwrapped(given);
    const at = recordStart(line);
    if (at < 0) {
      this.#readOther(line);
      return;
    }
    const before = line.slice(0, at);
    if (this.#endsRecord(before)) this.#readOther(before);
    else this.#margin = before;
    // Filling a paragraph, or a web page, runs records together.
    for (let start = at, end = 0; start < line.length; start = end) {
      NEXT_START.lastIndex = start + 1;
      end = NEXT_START.exec(line)?.index ?? line.length;
      this.#begin(line.length);
      this.#text = line.slice(start, end).trimEnd();
      this.#line = this.#reading.line;
    }
    this.#previous = line;
  }

  /** Whether what stands before a record is the end of the last one, rather than a margin. */
  #endsRecord(before: string): boolean {
    if (before === "" || this.#ended || this.#text === "") return false;
    const rest = this.#withoutMargin(before);
    if (rest.trim() === "" || (rest === before && this.#margin !== "")) return false;
    return this.#unchecked || !this.#text.includes("desc:") || /\bblk \d|FPW|[;,] /.test(rest);
  }

  /** At a record's first line. */
  #begin(width: number): void {
    this.#close();
    this.#widest = Math.max(this.#ended ? 0 : this.#widest, width);
    this.#ended = false;
  }

  end(): void {
    this.#ended = true;
    this.#close();
  }

  #withoutMargin(line: string): string {
    if (this.#margin === "") return line;
    if (this.#marginPattern.exec(this.#margin)?.[0] !== this.#margin) {
      this.#marginPattern = marginLike(this.#margin);
    }
    // rsyslog writes a tab as #011.
    return line.replace(this.#marginPattern, "").replace(/^#011/, "");
  }

  #readOther(line: string): void {
    const text = this.#withoutMargin(line).trim();
    if (text.startsWith(REF_MARK)) {
      this.#join(text, line, true);
    } else if (isFence(text) || isElision(text) || REMARK.test(text)) {
      this.#ended = true;
    } else if (text === "" || isComment(text)) {
      return;
    } else if (isPrompt(text)) {
      this.#ended = true;
    } else if (this.#ended) {
      this.#ignore({ text, line: this.#reading.line });
    } else {
      this.#unchecked = true;
      const needed = this.#previous.length + 1 + `${text} `.indexOf(" ");
      this.#join(text, line, needed >= LEAST_FILL * this.#widest);
    }
  }

  /** Only a line that was filled to its last column can have been broken within a number. */
  #splitsNumber(): boolean {
    const columns = this.#previous.length + (this.#previous.includes("\t") ? TAB_EXTRA_COLUMNS : 0);
    return columns >= this.#widest && isDigit(this.#previous.at(-1));
  }

  #join(text: string, line: string, wrapped: boolean): void {
    if (isDigit(text[0]) && isDigit(this.#previous.trimEnd().at(-1)) && !this.#splitsNumber()) {
      this.#text += " ";
    }
    const piece = { text, line: this.#reading.line, at: this.#text.length, wrapped };
    checkParts(this.#pieces.push(piece), "lines in a record", this.#line);
    checkLength(piece.at + text.length, "the record", this.#line);
    this.#text += text;
    this.#previous = line;
  }

  #ignore(stray: Pick<Piece, "text" | "line">): void {
    if (!this.#ended || isPartOfRecord(stray.text)) throw notOurs(stray);
    this.#reading.remarks.add(STRAY, stray.line);
  }

  /** Nothing checks a description, so one goes on only where its line was full. */
  #endOfDescription(): number {
    const text = this.#text;
    const start = text.indexOf("desc:") + "desc:".length;
    const ahead = this.#pieces.find((piece) => piece.at > start && HEAD_TRACES.test(piece.text));
    if (ahead && start >= "desc:".length) throw notOurs(ahead);
    if (
      text.includes(REF_MARK) ||
      /^\s*(?:MESSAGE|RESTORE_POINT|PREPARE)/.test(text.slice(start))
    ) {
      return text.length;
    }
    return this.#pieces.find(({ at, wrapped }) => at > start && !wrapped)?.at ?? text.length;
  }

  #close(): void {
    if (this.#text === "") return;
    const pieces = this.#pieces;
    const cursor = { text: this.#text, at: 0 };
    let strays: Piece[] = [];
    try {
      if (this.#unchecked) cursor.text = this.#text.slice(0, this.#endOfDescription());
      const draft = readRecord(cursor, this.#reading, this.#line);
      if (cursor.at < this.#text.length) {
        strays = pieces.filter(({ at }) => at >= cursor.at);
        // Its digits were taken for the rest of a block's number.
        const last = pieces[pieces.length - strays.length - 1];
        if (last && /^\d+[-:./]\d/.test(last.text) && cursor.at < last.at + last.text.length) {
          throw notOurs(last);
        }
      }
      readTail(draft, cursor, strays[0]?.at);
    } catch (error) {
      if (!(error instanceof BadLine) || error.line !== undefined) throw error;
      throw new BadLine(
        error.message,
        pieces.findLast(({ at }) => at <= cursor.at)?.line ?? this.#line,
      );
    }
    this.#text = "";
    this.#unchecked = false;
    this.#pieces = [];
    // Whatever follows, this record is whole.
    try {
      for (const stray of strays) this.#ignore(stray);
    } catch (error) {
      this.#reading.finish();
      throw error;
    }
  }
}
