// One record of pg_waldump 13 to 18, with or without --bkp-details, once its lines are joined.

import { BadLine, quoted } from "./bad-line.js";
import { REF_MARK, RefReader } from "./block-refs.js";
import { describe } from "./description.js";
import type { Draft } from "./draft.js";
import type { Reading } from "./reading.js";
import { MAX_RECORD_LENGTH, toNumber, toPosition, toRmgr } from "./values.js";

export const RECORD_MARK = "rmgr:";

/** It needs no space, since wrapping may have taken any of them. */
const HEAD =
  /^rmgr:\s*(\w+?)\s*(?:len\s*)?\(rec\/tot\):\s*(\d+)\/\s*(\d+),\s*tx:\s*(\d+),\s*lsn:\s*([^\s,]+),\s*(?:prev\s*[^\s,]+,\s*)?desc:\s*(RESTORE_POINT|Generic|[A-Z_+]*)\s*/;
const LABELS = ["(rec/tot):", "tx:", "lsn:", "desc:"];

function unreadableHead(text: string): BadLine {
  const missing = LABELS.find((label) => !text.includes(label));
  if (missing) return new BadLine(`"${missing}" is missing, as if the line were cut off`);
  return new BadLine(`expected a line of pg_waldump's, not ${quoted(text)}`);
}

export class WaldumpRecord {
  readonly refs = new RefReader();
  readonly #reading: Reading;

  constructor(reading: Reading) {
    this.#reading = reading;
    reading.describer = "pg_waldump";
  }

  /** Afterwards, `refs.at` is where the last reference ends, or else the text. */
  read(text: string, line: number): Draft {
    this.refs.at = 0;
    const head = HEAD.exec(text);
    if (!head) throw unreadableHead(text);
    const rmgr = toRmgr(head[1] as string);
    const withoutImages = toNumber(head[2] as string, "length");
    const length = toNumber(head[3] as string, "length", MAX_RECORD_LENGTH);
    const xid = toNumber(head[4] as string, "tx");

    const draft = this.#reading.begin(toPosition(head[5] as string), line);
    draft.rmgr = rmgr;
    draft.length = length;
    draft.imageBytes = Math.max(length - withoutImages, 0);
    draft.xid = xid;
    const refsAt = text.indexOf(REF_MARK, head[0].length);
    const description = text.slice(head[0].length, refsAt < 0 ? text.length : refsAt);
    describe(draft, rmgr, head[6] as string, description, this.#reading.versions);

    this.refs.at = text.length;
    if (refsAt >= 0 && !draft.kind?.holdsAnyText) this.refs.read(draft, text, refsAt);
    return draft;
  }
}
