// One record of pg_waldump, with or without --bkp-details, once its lines are joined.

import { BadLine, quoted } from "./bad-line.js";
import { type Cursor, loosely, REF_MARK, readRefs, take } from "./block-refs.js";
import { describe } from "./description.js";
import type { Draft } from "./draft.js";
import type { Reading } from "./reading.js";
import { MAX_RECORD_LENGTH, toLsn, toNumber, toRmgr } from "./values.js";

export const RECORD_MARK = "rmgr:";

const HEAD = loosely(
  /rmgr: (\w{1,30}?) len \(rec\/tot\): (\d+)\/ (\d+), tx: (\d+), lsn: (\w+\/\w+)/,
  // Capitals do not show where the first two names end.
  /(?:, prev \w+\/\w+)?, desc: (Generic|RESTORE_POINT|[A-Z_+]*) /,
);

function unreadableHead(text: string): BadLine {
  const missing = ["(rec/tot):", "tx:", "lsn:", "desc:"].find((word) => !text.includes(word));
  if (missing) return new BadLine(`"${missing}" is missing, as if the line were cut off`);
  return new BadLine(`expected a line of pg_waldump's, not ${quoted(text)}`);
}

/** Leaves the cursor after the last reference, or else at the end. */
export function readRecord(cursor: Cursor, reading: Reading, line: number): Draft {
  const { text } = cursor;
  const [rmgrName, withoutImages, length = "", xid = "", lsn = "", name = ""] =
    take(cursor, HEAD) ?? [];
  if (rmgrName === undefined) throw unreadableHead(text);
  const rmgr = toRmgr(rmgrName);
  const draft = reading.begin(toLsn(lsn), line);
  draft.rmgr = rmgr;
  draft.length = toNumber(length, "length", MAX_RECORD_LENGTH);
  draft.imageBytes = Math.max(draft.length - Number(withoutImages), 0);
  draft.xid = toNumber(xid, "tx");

  const refsAt = text.indexOf(REF_MARK, cursor.at);
  const description = text.slice(cursor.at, refsAt < 0 ? undefined : refsAt);
  describe(draft, rmgr, name, description, reading.versions);
  const isFree = draft.kind?.holdsAnyText;
  if (!isFree && description.includes("rec/tot"))
    throw new BadLine("a second record begins within the line");
  cursor.at = refsAt < 0 || isFree ? text.length : refsAt;
  if (cursor.at < text.length) readRefs(draft, cursor);
  return draft;
}
