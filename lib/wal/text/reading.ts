// One pass over a text: what every format writes to.

import { BadLine } from "./bad-line.js";
import { BLOCK_SIZE, Draft, type Ref } from "./draft.js";
import { compare, formatPosition, type Position, place } from "./position.js";
import { Remarks } from "./remarks.js";
import { Spool } from "./spool.js";
import { Versions } from "./versions.js";

/** A kind of text. Its functions throw BadLine. */
export interface Format {
  read(line: string): void;
  /** Takes many lines at once, and counts them, unless it returns false. */
  readMany?(lines: string): boolean;
  end(): void;
}

const RECORD_HEADER_BYTES = 24;
const REF_HEADER_BYTES = 20;
const WAL_PAGE_BYTES = 8192;
const PAGE_HEADER_BYTES = 24;
/** Where a new cluster's first record is. */
const FIRST_LSN: Position = { high: 0, low: 0x1000028 };
/** Leaves the core room for its arithmetic. */
const MAX_HIGH_HALF = 2 ** 30 - 1;

const CUT_OFF =
  "block references are missing or cut off, so counts will be too low. " +
  "Copy whole lines, with every blkref";

const lacksLength = (ref: Ref): boolean => ref.hasImage && ref.imageLength === 0;

/** Shares the image bytes among the images whose length is not known. Gives the record's length. */
function settleLengths(draft: Draft): number {
  const headers = RECORD_HEADER_BYTES + REF_HEADER_BYTES * draft.refCount;
  let unknown = 0;
  for (let i = 0; i < draft.refCount; i++) if (lacksLength(draft.ref(i))) unknown++;
  const length = draft.length ?? headers + unknown * BLOCK_SIZE;
  if (unknown === 0) return length;
  let left = draft.imageBytes ?? Math.max(length - headers, 0);
  for (let i = 0; i < draft.refCount; i++) {
    const ref = draft.ref(i);
    if (lacksLength(ref)) {
      ref.imageLength = Math.min(Math.floor(left / unknown--), BLOCK_SIZE);
    }
    left = Math.max(left - ref.imageLength, 0);
  }
  return length;
}

/** Allows for the page headers on the way, and for padding. */
function bytesTaken(lsn: Position, length: number): number {
  const beyond = length - (WAL_PAGE_BYTES - (lsn.low & (WAL_PAGE_BYTES - 1)));
  const pages = beyond > 0 ? Math.ceil(beyond / (WAL_PAGE_BYTES - PAGE_HEADER_BYTES)) : 0;
  const bytes = length + pages * PAGE_HEADER_BYTES;
  return bytes + ((8 - ((lsn.low + bytes) & 7)) & 7);
}

/** Holds each record back until the next begins, since more lines may belong to it. */
export class Reading {
  readonly spool = new Spool();
  readonly remarks = new Remarks();
  readonly versions = new Versions();
  /** The number of the line that is being read, from 1. */
  line = 0;
  /** The program that described the records, if they were not written for us. */
  describer: "pg_waldump" | "pg_walinspect" | undefined;
  /** How many records are finished. */
  records = 0;
  readonly #draft = new Draft();
  #isOpen = false;
  readonly #next = { ...FIRST_LSN };

  get open(): Draft | undefined {
    return this.#isOpen ? this.#draft : undefined;
  }

  /** Finishes the open record and opens another. With no LSN, it follows directly. */
  begin(lsn: Position | undefined, line = this.line): Draft {
    if (lsn && this.open && compare(lsn, this.open.lsn) <= 0) {
      const [late, early] = [lsn, this.open.lsn].map(formatPosition);
      throw new BadLine(`the LSN ${late} does not come after ${early}; sort the records by LSN`);
    }
    if (lsn && lsn.high > MAX_HIGH_HALF) {
      throw new BadLine(`the LSN ${formatPosition(lsn)} is too high`);
    }
    this.finish(lsn);
    this.#draft.reset(lsn ?? this.#next, line);
    this.#isOpen = true;
    return this.#draft;
  }

  /** As `begin`, but gives the open record if that has this LSN. */
  beginOrContinue(lsn: Position | undefined, line = this.line): Draft {
    const open = this.open;
    return lsn && open && compare(lsn, open.lsn) === 0 ? open : this.begin(lsn, line);
  }

  /** `next` is where the following record begins, if that is known. */
  finish(next?: Position): void {
    const draft = this.open;
    if (!draft) return;
    this.#isOpen = false;
    if (draft.lacksRefs()) this.remarks.add(CUT_OFF, draft.line);
    const length = settleLengths(draft);
    if (draft.end) place(this.#next, draft.end);
    else place(this.#next, draft.lsn, bytesTaken(draft.lsn, Math.max(length, 1)));
    if (next && compare(next, this.#next) < 0) place(this.#next, next);
    this.spool.add(draft, length, this.#next);
    this.records++;
  }
}
