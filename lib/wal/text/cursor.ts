// Walks along a line. It reads a copy in a typed array, which is faster than charCodeAt, and cuts
// out no string for a number.

import type { Position } from "./position.js";
import { MAX_UINT32, type Relation } from "./values.js";

/** Fixed words to look for. They match with any spaces, or none, between their characters. */
export type Label = Uint16Array;

export const label = (words: string): Label =>
  Uint16Array.from(words.replaceAll(" ", ""), (character) => character.charCodeAt(0));

/** Characters that a word is made of. */
export type Alphabet = Uint8Array;

export const alphabet = (pattern: RegExp): Alphabet =>
  Uint8Array.from({ length: 0x80 }, (_, code) =>
    Number(code > 0 && pattern.test(String.fromCharCode(code))),
  );

const [TAB, SPACE, SLASH] = [0x09, 0x20, 0x2f];
const DIGIT_VALUES = Uint8Array.from({ length: 0x80 }, (_, code) => {
  const value = Number.parseInt(String.fromCharCode(code), 16);
  return Number.isNaN(value) ? 0xff : value;
});

/** Each function first passes spaces. One that finds nothing leaves `at` where it was. */
export class Cursor {
  text = "";
  at = 0;
  /** Of the part that is being read: the text's end, or a line's. */
  end = 0;
  // The last search.
  #mark = "";
  #searchedFrom = 0;
  #foundAt = -1;
  #bytes = Buffer.allocUnsafeSlow(4096);
  /** The text, and a zero. That or a line's end stops every loop. */
  #codes = new Uint16Array(this.#bytes.buffer);

  reset(text: string): void {
    if (text.length >= this.#codes.length) {
      this.#bytes = Buffer.allocUnsafeSlow(2 * (text.length + 4096));
      this.#codes = new Uint16Array(this.#bytes.buffer);
    }
    this.#bytes.write(text, "ucs2");
    this.#codes[text.length] = 0;
    this.text = text;
    this.at = 0;
    this.end = text.length;
    this.#foundAt = -1;
  }

  /** Where the line that holds `from` ends. */
  lineEnd(from: number): number {
    const end = this.text.indexOf("\n", from);
    return end < 0 ? this.text.length : end;
  }

  /** Whether exactly these characters stand at `at`. */
  holds(words: Label, at: number): boolean {
    if (at + words.length > this.text.length) return false;
    for (let i = 0; i < words.length; i++) if (this.#codes[at + i] !== words[i]) return false;
    return true;
  }

  /** Where `mark` next stands, or -1. A search that passes `end` serves the later lines too. */
  find(mark: string): number {
    if (this.at >= this.end) return -1;
    if (mark !== this.#mark || this.at < this.#searchedFrom || this.at > this.#foundAt) {
      const at = this.text.indexOf(mark, this.at);
      this.#mark = mark;
      this.#searchedFrom = this.at;
      this.#foundAt = at < 0 ? this.text.length : at;
    }
    return this.#foundAt < this.end ? this.#foundAt : -1;
  }

  /** The text from `start` on, or from the cursor. */
  rest(start = this.at): string {
    return this.text.slice(start, this.end);
  }

  /** Where the next character is that is no space. */
  next(): number {
    const codes = this.#codes;
    let at = this.at;
    while (codes[at] === SPACE || codes[at] === TAB) at++;
    return at;
  }

  get ended(): boolean {
    return this.next() >= this.end;
  }

  take(words: Label): boolean {
    const codes = this.#codes;
    let at = this.at;
    for (let i = 0; i < words.length; at++) {
      const code = codes[at];
      if (code === words[i]) i++;
      else if (code !== SPACE && code !== TAB) return false;
    }
    this.at = at;
    return true;
  }

  word(letters: Alphabet): string {
    const codes = this.#codes;
    const start = this.next();
    let at = start;
    while ((codes[at] as number) < 0x80 && letters[codes[at] as number] === 1) at++;
    if (at > start) this.at = at;
    return this.text.slice(start, at);
  }

  /** -1 if there is none that fits 32 bits. */
  number(base: 10 | 16 = 10): number {
    const codes = this.#codes;
    const start = this.next();
    let number = 0;
    let at = start;
    for (; (codes[at] as number) < 0x80; at++) {
      const digit = DIGIT_VALUES[codes[at] as number] as number;
      if (digit >= base) break;
      number = number * base + digit;
    }
    if (at === start || number > MAX_UINT32) return -1;
    this.at = at;
    return number;
  }

  numberAfter(words: Label, base: 10 | 16 = 10): number {
    const start = this.at;
    const number = this.take(words) ? this.number(base) : -1;
    if (number < 0) this.at = start;
    return number;
  }

  #numberAfterSlash(base: 10 | 16): number {
    if (this.#codes[this.at] !== SLASH) return -1;
    this.at++;
    return this.number(base);
  }

  /** "0/14A9C830" */
  position(): Position | undefined {
    const start = this.at;
    const high = this.number(16);
    const low = this.#numberAfterSlash(16);
    if (high >= 0 && low >= 0) return { high, low };
    this.at = start;
    return undefined;
  }

  /** "1663/5/16384" */
  relation(): Relation | undefined {
    const start = this.at;
    const tablespace = this.number();
    const database = this.#numberAfterSlash(10);
    const relation = this.#numberAfterSlash(10);
    if (tablespace >= 0 && database >= 0 && relation >= 0)
      return { tablespace, database, relation };
    this.at = start;
    return undefined;
  }
}
