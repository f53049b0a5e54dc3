// One pass over a text: what every format writes to.

import { earlierOf, formatLsn } from "../../core/lsn.js";
import { BadLine } from "./bad-line.js";
import { BLOCK_SIZE, Draft } from "./draft.js";
import { Versions } from "./kinds.js";
import { Remarks } from "./remarks.js";
import { spooled } from "./spool.js";

/** A kind of text. Its functions throw BadLine. */
export interface Format {
  read(line: string): void;
  /** For one that gathers lines: no more are at hand for now. */
  flush?(): void;
  end(): void;
}

const RECORD_HEADER_BYTES = 24;
const REF_HEADER_BYTES = 20;
const WAL_PAGE_BYTES = 8192;
const PAGE_HEADER_BYTES = 24;
const LONG_HEADER_BYTES = 40n;
const SMALLEST_SEGMENT = 1n << 20n;
const XLOG_SWITCH = 0x40;
/** Where a new cluster's first record is. */
const FIRST_LSN = 0x1000028n;
/** Leaves the core room for its arithmetic. */
const TOO_HIGH_LSN = 1n << 62n;

const CUT_OFF =
  "block references are missing or cut off, so counts will be too low. " +
  "Copy whole lines, with every blkref";

/** Shares the image bytes among the images whose length is not known. Gives the record's length. */
function settleLengths(draft: Draft): number {
  const headers = RECORD_HEADER_BYTES + REF_HEADER_BYTES * draft.refs.length;
  const images = draft.refs.flatMap(({ image }) => image ?? []);
  let unknown = images.filter(({ length }) => !length).length;
  const length = draft.length ?? headers + unknown * BLOCK_SIZE;
  let left = draft.imageBytes ?? Math.max(length - headers, 0);
  for (const image of images) {
    image.length ||= Math.min(Math.floor(left / unknown--), BLOCK_SIZE);
    left = Math.max(left - image.length, 0);
  }
  return length;
}

/** Allows for the page headers on the way, and for padding. */
function endOfRecord(lsn: bigint, length: number): bigint {
  const beyond = length - (WAL_PAGE_BYTES - Number(lsn % BigInt(WAL_PAGE_BYTES)));
  const pages = beyond > 0 ? Math.ceil(beyond / (WAL_PAGE_BYTES - PAGE_HEADER_BYTES)) : 0;
  return (lsn + BigInt(length + pages * PAGE_HEADER_BYTES) + 7n) & ~7n;
}

/** The size of a segment is not known, but the next record shows where one has begun. */
function endOfDraft({ lsn, rmgr, info }: Draft, length: number, next = 0n): bigint {
  const end = endOfRecord(lsn, length);
  const isSwitch = rmgr === 0 && info === XLOG_SWITCH;
  if (isSwitch && next % SMALLEST_SEGMENT === LONG_HEADER_BYTES) return next - LONG_HEADER_BYTES;
  const mayCross = lsn / SMALLEST_SEGMENT !== end / SMALLEST_SEGMENT;
  return mayCross && next - end === LONG_HEADER_BYTES - BigInt(PAGE_HEADER_BYTES) ? next : end;
}

/** Holds each record back until the next begins, since more lines may belong to it. */
export class Reading {
  /** Finished records that have not been written yet. */
  readonly spool: Buffer[] = [];
  readonly remarks = new Remarks();
  readonly versions = new Versions();
  /** The number of the line that is being read, from 1. */
  line = 0;
  /** The program that described the records, if they were not written for us. */
  describer: "pg_waldump" | "pg_walinspect" | undefined;
  /** How many records are finished. */
  records = 0;
  open: Draft | undefined;
  #next = FIRST_LSN;

  /** Finishes the open record and opens another. With no LSN, it follows directly. */
  begin(lsn: bigint | undefined, line = this.line): Draft {
    if (lsn !== undefined && this.open && lsn <= this.open.lsn) {
      const [late, early] = [lsn, this.open.lsn].map(formatLsn);
      throw new BadLine(`the LSN ${late} does not come after ${early}; sort the records by LSN`);
    }
    if (lsn && lsn >= TOO_HIGH_LSN) throw new BadLine(`the LSN ${formatLsn(lsn)} is too high`);
    this.finish(lsn);
    this.open = new Draft(lsn ?? this.#next, line);
    return this.open;
  }

  /** As `begin`, but gives the open record if that has this LSN. */
  beginOrContinue(lsn: bigint | undefined, line = this.line): Draft {
    return this.open && lsn === this.open.lsn ? this.open : this.begin(lsn, line);
  }

  /** `next` is where the following record begins, if that is known. */
  finish(next?: bigint): void {
    const draft = this.open;
    if (!draft) return;
    this.open = undefined;
    if (draft.lacksRefs()) this.remarks.add(CUT_OFF, draft.line);
    const length = settleLengths(draft);
    const end = draft.end ?? endOfDraft(draft, Math.max(length, 1), next);
    this.#next = earlierOf(end, next ?? end);
    this.spool.push(spooled(draft, length, this.#next));
    this.records++;
  }
}
