// One record of pg_waldump 13 to 18, with or without --bkp-details, once its lines are joined.

import { BadLine, quoted } from "./bad-line.js";
import { REF_MARK, readRefs } from "./block-refs.js";
import { alphabet, type Cursor, label } from "./cursor.js";
import { describe } from "./description.js";
import type { Draft } from "./draft.js";
import type { Reading } from "./reading.js";
import { MAX_RECORD_LENGTH, toNumber, toRmgr } from "./values.js";

export const RECORD_MARK = "rmgr:";
/** What comes before a description is longer than this, and has "(rec/tot)" within it. */
export const LEAST_HEAD_LENGTH = 40;

const LEN = label("len");
const LENGTH = label("(rec/tot):");
const TOTAL_LENGTH = label("/");
const XID = label(", tx:");
const LSN = label(", lsn:");
const PREVIOUS = label(", prev");
const DESCRIPTION = label(", desc:");
const WORD = alphabet(/\w/);
const CAPITALS = alphabet(/[A-Z_+]/);
/** Capitals do not show where these names end. */
const ODD_NAMES = ["Generic", "RESTORE_POINT"];

function unreadableHead(text: string): BadLine {
  const missing = ["(rec/tot):", "tx:", "lsn:", "desc:"].find((word) => !text.includes(word));
  if (missing) return new BadLine(`"${missing}" is missing, as if the line were cut off`);
  return new BadLine(`expected a line of pg_waldump's, not ${quoted(text)}`);
}

function readRmgr(cursor: Cursor): string {
  cursor.at += RECORD_MARK.length;
  const word = cursor.word(WORD);
  // Wrapping may have taken the spaces between them.
  return cursor.take(LEN) ? word : word.replace(/len$/, "");
}

function readName(cursor: Cursor): string {
  const name = cursor.word(CAPITALS);
  if (name.length > 1 && name.length <= "RESTORE_POINT".length) return name;
  const start = cursor.at - name.length;
  const odd = ODD_NAMES.find((whole) => cursor.text.startsWith(whole, start));
  if (odd) cursor.at = start + odd.length;
  return odd ?? name;
}

/** Leaves the cursor after the last reference, or else at the end. */
export function readRecord(cursor: Cursor, reading: Reading, line: number): Draft {
  const { text, at: start } = cursor;
  const rmgrName = readRmgr(cursor);
  const withoutImages = cursor.numberAfter(LENGTH);
  const length = cursor.numberAfter(TOTAL_LENGTH);
  const xid = cursor.numberAfter(XID);
  const lsn = cursor.take(LSN) ? cursor.position() : undefined;
  if (cursor.take(PREVIOUS)) cursor.position();
  if (Math.min(withoutImages, length, xid) < 0 || !lsn || !cursor.take(DESCRIPTION)) {
    cursor.at = start;
    throw unreadableHead(cursor.rest());
  }
  const rmgr = toRmgr(rmgrName);
  const draft = reading.begin(lsn, line);
  draft.rmgr = rmgr;
  draft.length = toNumber(length, "length", MAX_RECORD_LENGTH);
  draft.imageBytes = Math.max(length - withoutImages, 0);
  draft.xid = xid;

  const name = readName(cursor);
  const refsAt = cursor.find(REF_MARK);
  const description = text.slice(cursor.next(), refsAt < 0 ? cursor.end : refsAt);
  describe(draft, rmgr, name, description, reading.versions);
  if (
    description.length > LEAST_HEAD_LENGTH &&
    !draft.kind?.holdsAnyText &&
    description.includes("rec/tot")
  ) {
    throw new BadLine("a second record begins within the line");
  }
  if (refsAt >= 0 && !draft.kind?.holdsAnyText) readRefs(draft, cursor, refsAt);
  else cursor.at = cursor.end;
  return draft;
}
