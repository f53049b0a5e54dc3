// Block references, as pg_waldump and pg_walinspect word them:
//
//   blkref #1: rel 1663/5/16396 fork vm blk 0 FPW
//   blkref #0: rel 1663/5/1259 fork main blk 0 (FPW); hole: offset: 104, length: 608
//
// Nothing here needs a space, since wrapping may have taken any of them.

import { FORKS } from "../../core/forks.js";
import { BadLine, quoted } from "./bad-line.js";
import { type Cursor, type Label, label } from "./cursor.js";
import { BLOCK_SIZE, type Draft, IMAGE_CODECS, MAX_BLOCK_ID, type Ref } from "./draft.js";
import { MAX_BLOCK, toNumber } from "./values.js";

export const REF_MARK = "blkref";

const ID = label("blkref #");
const RELATION = label(": rel");
const FORK = label("fork");
const FORK_NAMES = FORKS.map(label);
const BLOCK = label("blk");
const IMAGE = label("FPW");
const DETAILED_IMAGE = label("(FPW");
const FOR_CHECKING = label("for WAL verification");
const DETAILED_IMAGE_END = label(")");
const HOLE_OFFSET = label("; hole: offset:");
const HOLE_LENGTH = label(", length:");
const SAVED = label(", compression saved:");
const METHODS = IMAGE_CODECS.map((codec) => label(`, method: ${codec}`));
/** The beginning of a reference, and perhaps a pager's sign that the line goes on. */
const CUT_REF = /^blkref ?(?:#\d*:? ?(?:re?|rel ?[\d/]* ?(?:f[a-z ]*|bl?|blk)?)?)?\W{0,8}$/;
/** What may be left of the text after a block's number. */
const CUT_TAIL = /^\s*(?:[,;…]|\.\.\.|(?:\(|\(?FP?|f[a-zA-Z ]{0,20})\W{0,8}$)/;
const DAMAGED_REF = /\b(?:rel|blk)\s*\d|rec\/tot/;

function unreadable(cursor: Cursor): BadLine {
  const found = quoted(cursor.rest());
  return new BadLine(
    `expected a reference such as "blkref #0: rel 1663/5/16384 blk 7", not ${found}`,
  );
}

function readImage(ref: Ref, cursor: Cursor): void {
  const detailed = cursor.take(DETAILED_IMAGE);
  if (!detailed && !cursor.take(IMAGE)) return;
  ref.hasImage = true;
  ref.appliesImage = !cursor.take(FOR_CHECKING);
  if (detailed) cursor.take(DETAILED_IMAGE_END);
  const offset = cursor.numberAfter(HOLE_OFFSET);
  const hole = cursor.numberAfter(HOLE_LENGTH);
  if (offset < 0 || hole < 0) return;
  const saved = Math.max(cursor.numberAfter(SAVED), 0);
  if (hole + Math.max(offset, saved) > BLOCK_SIZE) {
    throw new BadLine("the page image has an impossible size");
  }
  ref.holeOffset = offset;
  ref.holeLength = hole;
  ref.imageLength = BLOCK_SIZE - hole - saved;
  // Before version 15 there was only pglz, which goes unnamed.
  if (saved > 0)
    ref.codec = Math.max(
      METHODS.findIndex((method) => cursor.take(method)),
      1,
    );
}

function readFork(cursor: Cursor): number {
  if (!cursor.take(FORK)) return 0;
  for (let fork = 0; fork < FORK_NAMES.length; fork++) {
    if (cursor.take(FORK_NAMES[fork] as Label)) return fork;
  }
  return -1;
}

function readRef(draft: Draft, cursor: Cursor): void {
  const start = cursor.at;
  const id = cursor.numberAfter(ID);
  const relation = cursor.take(RELATION) ? cursor.relation() : undefined;
  const fork = readFork(cursor);
  const block = cursor.numberAfter(BLOCK);
  if (id >= 0 && relation && fork >= 0 && block >= 0) {
    toNumber(id, "a block id", MAX_BLOCK_ID);
    readImage(draft.addRef(relation, fork, toNumber(block, "block", MAX_BLOCK), id), cursor);
    return;
  }
  cursor.at = start;
  if (!CUT_REF.test(cursor.rest())) throw unreadable(cursor);
  draft.cutOff = true;
  cursor.at = cursor.end;
}

/** From the `REF_MARK` at `start` on. Leaves the cursor after the last reference, or at a fault. */
export function readRefs(draft: Draft, cursor: Cursor, start: number): void {
  const { text } = cursor;
  for (let next = start; next >= 0; ) {
    cursor.at = next;
    readRef(draft, cursor);
    next = cursor.find(REF_MARK);
    if (next - cursor.at > ", ".length && DAMAGED_REF.test(text.slice(cursor.at, next))) {
      throw unreadable(cursor);
    }
  }
}

/** Judges what follows the last reference, up to `end`: a person's note is fine. */
export function readTail(draft: Draft, cursor: Cursor, end = cursor.end): void {
  if (cursor.at >= end) return;
  const tail = cursor.text.slice(cursor.at, end);
  if (DAMAGED_REF.test(tail)) throw unreadable(cursor);
  if (CUT_TAIL.test(tail)) draft.cutOff = true;
  else if (/^(?:\w|\.\d)/.test(tail))
    throw new BadLine(`a block reference ends in ${quoted(tail)}`);
}
