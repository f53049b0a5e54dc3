// What the columns of a table, or the keys of an object, mean.

import { BadLine } from "./bad-line.js";
import { REF_MARK, readRefs, readTail } from "./block-refs.js";
import { describe } from "./description.js";
import { addDetails, detailsInText } from "./details.js";
import { BLOCK_SIZE, type Draft, IMAGE_CODECS, type Image, MAX_BLOCK_ID } from "./draft.js";
import { kindsOf } from "./kinds.js";
import type { Reading } from "./reading.js";
import {
  MAX_BLOCK,
  MAX_RECORD_LENGTH,
  type Relation,
  toFlag,
  toFork,
  toLsn,
  toNumber,
  toRelation,
  toRmgr,
  type Value,
} from "./values.js";

/** The names of each field, without their punctuation. */
const NAMES = {
  lsn: ["lsn", "startlsn"],
  rmgr: ["rmgr", "resourcemanager"],
  info: ["info"],
  length: ["length", "len", "recordlength"],
  xid: ["xid"],
  tablespace: ["tablespace", "reltablespace"],
  database: ["database", "db", "reldatabase"],
  relation: ["relation", "rel", "relfilenode", "relfilenumber"],
  fork: ["fork", "relforknumber"],
  block: ["block", "blk", "blkno", "blocknumber", "relblocknumber"],
  image: ["image", "fpw", "fpi"],
  willInit: ["willinit", "init"],
  operation: ["operation"],
  endLsn: ["endlsn"],
  details: ["details"],
  unused: ["name", "maindata"],
};

/** These have their meaning only in a result of pg_walinspect. */
const WALINSPECT_NAMES = {
  recordType: ["recordtype"],
  imageBytes: ["fpilength"],
  blockRefs: ["blockref"],
  imageLength: ["blockfpilength"],
  imageInfo: ["blockfpiinfo"],
  description: ["description"],
  blockId: ["blockid"],
  unused: ["prevlsn", "maindatalength", "blockdatalength", "blockdata", "blockfpidata"],
};

/** Each of these shows such a result. */
const WALINSPECT_SIGNS =
  /^(?:resourcemanager|relblocknumber|fpilength|blockref|blockfpi(?:length|info))$/;

export type Field = keyof typeof NAMES | keyof typeof WALINSPECT_NAMES;
export type Row = Partial<Record<Field, Value>>;

const byName = (names: Record<string, string[]>): Map<string, Field> =>
  new Map(
    Object.entries(names).flatMap(([field, all]) => all.map((name) => [name, field as Field])),
  );
const [FIELDS, ALL_FIELDS] = [
  byName(NAMES),
  new Map([...byName(NAMES), ...byName(WALINSPECT_NAMES)]),
];

const simplified = (name: string): string => name.toLowerCase().replace(/[^a-z\d]+/g, "");

export const areWalinspects = (names: readonly string[]): boolean =>
  names.some((name) => WALINSPECT_SIGNS.test(simplified(name)));

/** Each name's field, whatever its letter case, spaces and punctuation. */
export function fieldsOf(names: readonly string[]): (Field | undefined)[] {
  const fields = areWalinspects(names) ? ALL_FIELDS : FIELDS;
  return names.map((name) => fields.get(simplified(name)));
}

/** Where a file gives only block numbers: a new cluster's first table. */
export const DEFAULT_RELATION: Relation = { tablespace: 1663, database: 5, relation: 16384 };

/** As pg_get_wal_records_info lists them. */
export function addListedRefs(draft: Draft, text: string): void {
  const cursor = { text, at: text.indexOf(REF_MARK) };
  draft.cutOff ||= cursor.at < 0;
  if (cursor.at < 0) return;
  readRefs(draft, cursor);
  readTail(draft, cursor);
}

function addInspected(draft: Draft, row: Row, reading: Reading): void {
  const { recordType, description = "", endLsn, imageBytes, blockRefs } = row;
  if (recordType !== undefined && draft.rmgr !== undefined && draft.info === undefined) {
    reading.describer = "pg_walinspect";
    describe(draft, draft.rmgr, String(recordType), String(description), reading.versions);
  }
  if (endLsn !== undefined) {
    const end = toLsn(endLsn);
    if (end <= draft.lsn || end - draft.lsn > 2 ** 32)
      throw new BadLine("end_lsn must come shortly after start_lsn");
    draft.end = end;
  }
  if (imageBytes !== undefined) draft.imageBytes = toNumber(imageBytes, "fpi_length");
  // A join of the two functions has each block twice.
  if (blockRefs !== undefined && row.block === undefined) addListedRefs(draft, String(blockRefs));
}

/** Opens the record that the row describes, or goes on with the one that has its LSN. */
export function toRecord(row: Row, reading: Reading, line = reading.line): Draft {
  const { lsn, rmgr, info, length, xid, operation, details } = row;
  const draft = reading.beginOrContinue(lsn === undefined ? undefined : toLsn(lsn), line);
  if (rmgr !== undefined) draft.rmgr = toRmgr(rmgr);
  if (info !== undefined) draft.info = toNumber(info, "info", 0xff);
  if (length !== undefined) draft.length = toNumber(length, "length", MAX_RECORD_LENGTH);
  if (xid !== undefined) draft.xid = toNumber(xid, "xid");
  const kind = draft.rmgr === undefined ? undefined : kindsOf(draft.rmgr).get(String(operation));
  if (kind) reading.versions.learnFrom(kind);
  if (details !== undefined) addDetails(draft, detailsInText(String(details)));
  addInspected(draft, row, reading);
  return draft;
}

export const namesWholeRelation = (value: Value | undefined): value is string =>
  typeof value === "string" && /^\d.*\//.test(value);

function relationOf(row: Row): Relation {
  if (namesWholeRelation(row.relation)) return toRelation(row.relation);
  const part = (name: keyof Relation): number =>
    toNumber(row[name] ?? DEFAULT_RELATION[name], name);
  return { tablespace: part("tablespace"), database: part("database"), relation: part("relation") };
}

/** pg_get_wal_block_info gives a length, and flags such as "{HAS_HOLE,APPLY}". */
function imageOf({ image = false, imageLength, imageInfo }: Row): Image | undefined {
  const length =
    imageLength === undefined ? undefined : toNumber(imageLength, "block_fpi_length", BLOCK_SIZE);
  if (!(length ?? imageInfo)) return toFlag(image, "image") ? { isApplied: true } : undefined;
  const flags = String(imageInfo ?? "APPLY").toLowerCase();
  const codec = IMAGE_CODECS.findIndex((name) => flags.includes(name));
  return { isApplied: flags.includes("apply"), length, codec: Math.max(codec, 0) };
}

/** Adds the block that the row describes, if it does. */
export function addBlock(draft: Draft, row: Row): void {
  const { block, blockId, fork = "main", willInit } = row;
  if (block === undefined) {
    if (row.relation !== undefined) throw new BadLine("there is a relation, but no block");
    return;
  }
  const id = blockId === undefined ? undefined : toNumber(blockId, "block_id", MAX_BLOCK_ID);
  const ref = draft.addRef(relationOf(row), toFork(fork), toNumber(block, "block", MAX_BLOCK), id);
  ref.image = imageOf(row);
  if (willInit !== undefined) ref.willInit = toFlag(willInit, "willInit");
}
