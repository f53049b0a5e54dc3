// Block references, as pg_waldump and pg_walinspect word them:
//
//   blkref #1: rel 1663/5/16396 fork vm blk 0 FPW
//   blkref #0: rel 1663/5/1259 fork main blk 0 (FPW); hole: offset: 104, length: 608
//
// No pattern here needs a space, since wrapping may have taken any of them.

import { BadLine, quoted } from "./bad-line.js";
import { BLOCK_SIZE, type Draft, IMAGE_CODECS, MAX_BLOCK_ID, type Ref } from "./draft.js";
import { MAX_BLOCK, toFork, toNumber, toRelation } from "./values.js";

export const REF_MARK = "blkref";

const REF = /blkref\s*#(\d+):\s*rel\s*([\d/]+)\s*(?:fork\s*(\w{1,4}?)\s*)?blk\s*(\d+)/y;
const IMAGE = /\s*\(?FPW(\s*for\s*WAL\s*verification)?\)?/y;
const IMAGE_DETAILS =
  /;\s*hole:\s*offset:\s*(\d+),\s*length:\s*(\d+)(?:,\s*compression\s*saved:\s*(\d+)(?:,\s*method:\s*(pglz|lz4|zstd|unknown))?)?/y;
/** The beginning of a reference, and perhaps a pager's sign that the line goes on. */
const CUT_REF = /^blkref ?(?:#\d*:? ?(?:re?|rel ?[\d/]* ?(?:f[a-z ]*|bl?|blk)?)?)?\W{0,8}$/;
/** What may be left of the text after a block's number. */
const CUT_TAIL = /^\s*(?:[,;…]|\.\.\.|(?:\(|\(?FP?|f[a-zA-Z ]{0,20})\W{0,8}$)/;
const DAMAGED_REF = /\b(?:rel|blk)\s*\d/;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** Returns where the words about the image end. */
function readImage(ref: Ref, text: string, at: number): number {
  const image = matchAt(IMAGE, text, at);
  if (!image) return at;
  ref.hasImage = true;
  ref.appliesImage = image[1] === undefined;
  const details = matchAt(IMAGE_DETAILS, text, IMAGE.lastIndex);
  if (!details) return IMAGE.lastIndex;
  const [offset, hole, saved] = [Number(details[1]), Number(details[2]), Number(details[3] ?? 0)];
  if (hole + Math.max(offset, saved) > BLOCK_SIZE) {
    throw new BadLine("the page image has an impossible size");
  }
  ref.holeOffset = offset;
  ref.holeLength = hole;
  ref.imageLength = BLOCK_SIZE - hole - saved;
  if (saved > 0) ref.codec = Math.max(IMAGE_CODECS.indexOf(details[4] ?? "pglz"), 1);
  return IMAGE_DETAILS.lastIndex;
}

/** Reads the references in a text, one after another. */
export class RefReader {
  /** How far the text has been understood, also after an error. */
  at = 0;

  /** `start` is at a `REF_MARK`. Stops after the last reference. */
  read(draft: Draft, text: string, start: number): void {
    for (let next = start; next >= 0; ) {
      this.at = next;
      const match = matchAt(REF, text, next);
      if (!match) {
        if (!CUT_REF.test(text.slice(next))) throw this.#unreadable(text);
        draft.cutOff = true;
        this.at = text.length;
        return;
      }
      const ref = draft.addRef(
        toRelation(match[2] as string),
        match[3] === undefined ? 0 : toFork(match[3]),
        toNumber(match[4] as string, "block", MAX_BLOCK),
        toNumber(match[1] as string, "a block id", MAX_BLOCK_ID),
      );
      this.at = REF.lastIndex;
      if (this.at === text.length) return;
      this.at = readImage(ref, text, this.at);
      next = text.indexOf(REF_MARK, this.at);
      if (next - this.at > ", ".length && DAMAGED_REF.test(text.slice(this.at, next))) {
        throw this.#unreadable(text);
      }
    }
  }

  /** Judges what follows the last reference on its line: a person's note is fine. */
  readTail(draft: Draft, text: string, end = text.length): void {
    if (this.at >= end) return;
    const tail = text.slice(this.at, end);
    if (DAMAGED_REF.test(tail)) throw this.#unreadable(text);
    if (CUT_TAIL.test(tail)) draft.cutOff = true;
    else if (/^(?:\w|\.\d)/.test(tail))
      throw new BadLine(`a block reference ends in ${quoted(tail)}`);
  }

  #unreadable(text: string): BadLine {
    const found = quoted(text.slice(this.at));
    return new BadLine(
      `expected a reference such as "blkref #0: rel 1663/5/16384 blk 7", not ${found}`,
    );
  }
}
