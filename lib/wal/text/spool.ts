// A finished record, in the form that native/wal/text_source.cc reads.

import type { Draft } from "./draft.js";

const RECORD_BYTES = 33;
const REF_BYTES = 26;
const [HAS_IMAGE, APPLY_IMAGE, WILL_INIT] = [0x01, 0x02, 0x04];
const RMGR_XLOG = 0;
const XLOG_FPI = 0xb0;
/** Its redo visits the pages that a record names, and nothing else. */
const RMGR_GENERIC = 20;

export function spooled(draft: Draft, length: number, end: bigint): Buffer {
  const { lsn, xid, refs, mainData, kind, rmgr = RMGR_GENERIC } = draft;
  const info = draft.info ?? (rmgr === RMGR_XLOG ? XLOG_FPI : 0);
  const bytes = Buffer.allocUnsafe(RECORD_BYTES + REF_BYTES * refs.length + 4 * mainData.length);
  let at = bytes.writeBigUInt64LE(end, bytes.writeBigUInt64LE(lsn));
  const put = (width: number, numbers: number[]): void => {
    for (const number of numbers) at = bytes.writeUIntLE(number, at, width);
  };
  put(4, [length, xid, 4 * mainData.length]);
  put(1, [refs.length, rmgr, info, kind?.since ?? 0, Math.min(kind?.until ?? 0xff, 0xff)]);
  for (const { relation, block, image, fork, id, willInit } of refs) {
    const flags =
      (image ? HAS_IMAGE : 0) | (image?.isApplied ? APPLY_IMAGE : 0) | (willInit ? WILL_INIT : 0);
    put(4, [relation.tablespace, relation.database, relation.relation, block]);
    put(2, [image?.length ?? 0, image?.holeOffset ?? 0, image?.holeLength ?? 0]);
    put(1, [fork, id, flags, image?.codec ?? 0]);
  }
  put(4, mainData);
  return bytes;
}
