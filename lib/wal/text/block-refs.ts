// Block references, as pg_waldump and pg_walinspect word them:
//
//   blkref #1: rel 1663/5/16396 fork vm blk 0 FPW
//   blkref #0: rel 1663/5/1259 fork main blk 0 (FPW); hole: offset: 104, length: 608

import { BadLine, quoted } from "./bad-line.js";
import { BLOCK_SIZE, type Draft, IMAGE_CODECS, type Image, MAX_BLOCK_ID } from "./draft.js";
import { MAX_BLOCK, toFork, toNumber, toRelation } from "./values.js";

export const REF_MARK = "blkref";

/** A text, and how far it has been understood. */
export interface Cursor {
  text: string;
  at: number;
}

/** A pattern for `take`, in which a space stands for any or none: wrapping may have taken them. */
export const loosely = (...parts: RegExp[]): RegExp =>
  new RegExp(parts.map(({ source }) => source.replaceAll(" ", String.raw`\s*`)).join(""), "y");

/** Moves past the pattern and gives its groups, if it stands at the cursor. */
export function take(cursor: Cursor, pattern: RegExp): (string | undefined)[] | undefined {
  pattern.lastIndex = cursor.at;
  const match = pattern.exec(cursor.text);
  if (match) cursor.at = pattern.lastIndex;
  return match?.slice(1);
}

const REF = loosely(/blkref #(\d+): rel (\d+\/\d+\/\d+) (?:fork (main|fsm|vm|init) )?blk (\d+)/);
const IMAGE = loosely(/ \(?FPW( for WAL verification)?\)?/);
const HOLE = loosely(
  /; hole: offset: (\d+), length: (\d+)/,
  /(?:, compression saved: (\d+)(?:, method: (pglz|lz4|zstd))?)?/,
);
/** The beginning of a reference, and perhaps a pager's sign that the line goes on. */
const CUT_REF = /^blkref ?(?:#\d*:? ?(?:re?|rel ?[\d/]* ?(?:f[a-z ]*|bl?|blk)?)?)?\W{0,8}$/;
/** What may be left of the text after a block's number. */
const CUT_TAIL = /^\s*(?:[,;…]|\.\.\.|(?:\(|\(?FP?|f[a-zA-Z ]{0,20})\W{0,8}$)/;
const DAMAGED_REF = /\b(?:rel|blk)\s*\d|rec\/tot/;

function unreadable({ text, at }: Cursor): BadLine {
  const found = quoted(text.slice(at));
  return new BadLine(
    `expected a reference such as "blkref #0: rel 1663/5/16384 blk 7", not ${found}`,
  );
}

function readImage(cursor: Cursor): Image | undefined {
  const image = take(cursor, IMAGE);
  if (!image) return undefined;
  const isApplied = image[0] === undefined;
  const details = take(cursor, HOLE);
  if (!details) return { isApplied };
  const [holeOffset = 0, holeLength = 0, saved = 0] = details.map((text) => Number(text ?? 0));
  if (holeLength + Math.max(holeOffset, saved) > BLOCK_SIZE)
    throw new BadLine("the page image has an impossible size");
  // Before version 15 there was only pglz, which goes unnamed.
  const codec = saved > 0 ? IMAGE_CODECS.indexOf(details[3] ?? "pglz") : 0;
  return { isApplied, length: BLOCK_SIZE - holeLength - saved, holeOffset, holeLength, codec };
}

function readRef(draft: Draft, cursor: Cursor): void {
  const [id, relation = "", fork = "main", block = ""] = take(cursor, REF) ?? [];
  if (id === undefined) {
    if (!CUT_REF.test(cursor.text.slice(cursor.at))) throw unreadable(cursor);
    draft.cutOff = true;
    cursor.at = cursor.text.length;
    return;
  }
  const number = toNumber(block, "block", MAX_BLOCK);
  const ref = draft.addRef(
    toRelation(relation),
    toFork(fork),
    number,
    toNumber(id, "a block id", MAX_BLOCK_ID),
  );
  ref.image = readImage(cursor);
}

/** From the `REF_MARK` at the cursor on. Leaves the cursor after the last reference, or at a fault. */
export function readRefs(draft: Draft, cursor: Cursor): void {
  for (;;) {
    readRef(draft, cursor);
    const next = cursor.text.indexOf(REF_MARK, cursor.at);
    if (next < 0) return;
    if (DAMAGED_REF.test(cursor.text.slice(cursor.at, next))) throw unreadable(cursor);
    cursor.at = next;
  }
}

/** Judges what follows the last reference, up to `end`: a person's note is fine. */
export function readTail(draft: Draft, cursor: Cursor, end?: number): void {
  const tail = cursor.text.slice(cursor.at, end);
  if (DAMAGED_REF.test(tail)) throw unreadable(cursor);
  if (CUT_TAIL.test(tail)) draft.cutOff = true;
  else if (/^(?:\w|\.\d)/.test(tail))
    throw new BadLine(`a block reference ends in ${quoted(tail)}`);
}
