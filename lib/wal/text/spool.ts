// Finished records, in the form that native/wal/text_source.cc reads.

import type { Draft, Ref } from "./draft.js";
import type { Position } from "./position.js";

const RECORD_BYTES = 33;
const REF_BYTES = 26;
const FIRST_CAPACITY = 2 ** 20;
const [HAS_IMAGE, APPLY_IMAGE, WILL_INIT] = [0x01, 0x02, 0x04];
const RMGR_XLOG = 0;
const XLOG_FPI = 0xb0;
/** Its redo visits the pages that a record names, and nothing else. */
const RMGR_GENERIC = 20;

function putRef(view: DataView, at: number, ref: Ref): void {
  view.setUint32(at, ref.tablespace, true);
  view.setUint32(at + 4, ref.database, true);
  view.setUint32(at + 8, ref.relation, true);
  view.setUint32(at + 12, ref.block, true);
  view.setUint16(at + 16, ref.imageLength, true);
  view.setUint16(at + 18, ref.holeOffset, true);
  view.setUint16(at + 20, ref.holeLength, true);
  view.setUint8(at + 22, ref.fork);
  view.setUint8(at + 23, ref.id);
  const image = (ref.hasImage ? HAS_IMAGE : 0) | (ref.appliesImage ? APPLY_IMAGE : 0);
  view.setUint8(at + 24, image | (ref.willInit ? WILL_INIT : 0));
  view.setUint8(at + 25, ref.codec);
}

export class Spool {
  #view = new DataView(new ArrayBuffer(FIRST_CAPACITY));
  #capacity = FIRST_CAPACITY;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** What was added since the last call. It is valid until more is added. */
  take(): Uint8Array {
    const bytes = new Uint8Array(this.#view.buffer, 0, this.#size);
    this.#size = 0;
    return bytes;
  }

  #reserve(bytes: number): number {
    const at = this.#size;
    this.#size += bytes;
    if (this.#size > this.#capacity) {
      this.#capacity = 2 * this.#size;
      const larger = new Uint8Array(this.#capacity);
      larger.set(new Uint8Array(this.#view.buffer, 0, at));
      this.#view = new DataView(larger.buffer);
    }
    return at;
  }

  add(draft: Draft, length: number, end: Position): void {
    const { lsn, refCount, mainData, kind, rmgr = RMGR_GENERIC } = draft;
    let at = this.#reserve(RECORD_BYTES + REF_BYTES * refCount + 4 * mainData.length);
    const view = this.#view;
    view.setUint32(at, lsn.low, true);
    view.setUint32(at + 4, lsn.high, true);
    view.setUint32(at + 8, end.low, true);
    view.setUint32(at + 12, end.high, true);
    view.setUint32(at + 16, length, true);
    view.setUint32(at + 20, draft.xid, true);
    view.setUint32(at + 24, 4 * mainData.length, true);
    view.setUint8(at + 28, refCount);
    view.setUint8(at + 29, rmgr);
    view.setUint8(at + 30, draft.info ?? (rmgr === RMGR_XLOG ? XLOG_FPI : 0));
    view.setUint8(at + 31, kind?.since ?? 0);
    view.setUint8(at + 32, kind?.until ?? 0xff);
    at += RECORD_BYTES;
    for (let i = 0; i < refCount; i++, at += REF_BYTES) putRef(view, at, draft.ref(i));
    for (let i = 0; i < mainData.length; i++)
      view.setUint32(at + 4 * i, mainData[i] as number, true);
  }
}
