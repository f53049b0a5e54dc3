// What the columns of a table, or the keys of an object, mean.

import { BadLine } from "./bad-line.js";
import { REF_MARK, readRefs, readTail } from "./block-refs.js";
import { Cursor } from "./cursor.js";
import { describe } from "./description.js";
import { BLOCK_SIZE, type Draft, IMAGE_CODECS, MAX_BLOCK_ID, type Ref } from "./draft.js";
import { compare } from "./position.js";
import type { Reading } from "./reading.js";
import {
  MAX_BLOCK,
  MAX_RECORD_LENGTH,
  type Relation,
  toFlag,
  toFork,
  toNumber,
  toPosition,
  toRelation,
  toRmgr,
  type Value,
} from "./values.js";

export enum Field {
  Lsn,
  Rmgr,
  Info,
  Length,
  Xid,
  Tablespace,
  Database,
  Relation,
  Fork,
  Block,
  Image,
  WillInit,
  // From here on they are pg_walinspect's alone.
  RecordType,
  ImageBytes,
  BlockRefs,
  ImageLength,
  ImageInfo,
  // And these have their meaning only beside one of its other columns.
  EndLsn,
  Description,
  BlockId,
  Unused,
}

/** Values by field. One that was not given is undefined. */
export type Row = (Value | undefined)[];

const EMPTY_ROW: Row = Array.from({ length: Field.Unused + 1 });

export const emptyRow = (): Row => EMPTY_ROW.slice();

const NAMES: [Field, string][] = [
  [Field.Lsn, "lsn start_lsn"],
  [Field.Rmgr, "rmgr resource_manager"],
  [Field.Info, "info"],
  [Field.Length, "length len record_length"],
  [Field.Xid, "xid"],
  [Field.Tablespace, "tablespace reltablespace"],
  [Field.Database, "database db reldatabase"],
  [Field.Relation, "relation rel relfilenode relfilenumber"],
  [Field.Fork, "fork relforknumber"],
  [Field.Block, "block blk blkno block_number relblocknumber"],
  [Field.Image, "image fpw fpi"],
  [Field.WillInit, "will_init init"],
  [Field.RecordType, "record_type"],
  [Field.ImageBytes, "fpi_length"],
  [Field.BlockRefs, "block_ref"],
  [Field.ImageLength, "block_fpi_length"],
  [Field.ImageInfo, "block_fpi_info"],
  [Field.EndLsn, "end_lsn"],
  [Field.Description, "description"],
  [Field.BlockId, "block_id"],
  [Field.Unused, "prev_lsn main_data_length block_data_length block_data block_fpi_data"],
];
const MAX_NAME_LENGTH = 256;

const simplified = (name: string): string =>
  name
    .trim()
    .slice(0, MAX_NAME_LENGTH)
    .toLowerCase()
    .replace(/[^a-z\d]/g, "");

const FIELDS = new Map(
  NAMES.flatMap(([field, names]) =>
    names.split(" ").map((name) => [simplified(name), field] as const),
  ),
);

/** Whether these are the columns of a result of pg_walinspect. */
export function areWalinspects(names: readonly string[]): boolean {
  return names.map(simplified).some((name) => {
    const field = FIELDS.get(name) ?? Field.Lsn;
    return (
      name === "relblocknumber" ||
      (field >= Field.ImageBytes && field < Field.EndLsn) ||
      name === "resourcemanager"
    );
  });
}

/** Each name's field, whatever its letter case, spaces and punctuation. */
export function fieldsOf(names: readonly string[]): (Field | undefined)[] {
  const last = areWalinspects(names) ? Field.Unused : Field.WillInit;
  return names.map((name) => {
    const field = FIELDS.get(simplified(name));
    return field !== undefined && field <= last ? field : undefined;
  });
}

/** Where a file gives only block numbers: a new cluster's first table. */
export const DEFAULT_RELATION: Relation = { tablespace: 1663, database: 5, relation: 16384 };

const REFS = new Cursor();

/** As pg_get_wal_records_info lists them. */
export function addListedRefs(draft: Draft, text: string): void {
  const start = text.indexOf(REF_MARK);
  if (start < 0) {
    draft.cutOff = true;
    return;
  }
  REFS.reset(text);
  readRefs(draft, REFS, start);
  readTail(draft, REFS);
}

function addInspected(draft: Draft, row: Row, reading: Reading): void {
  const type = row[Field.RecordType];
  if (type !== undefined && draft.rmgr !== undefined && draft.info === undefined) {
    reading.describer = "pg_walinspect";
    describe(
      draft,
      draft.rmgr,
      String(type),
      String(row[Field.Description] ?? ""),
      reading.versions,
    );
  }
  const end = row[Field.EndLsn];
  const imageBytes = row[Field.ImageBytes];
  const refs = row[Field.BlockRefs];
  if (end !== undefined) {
    draft.end = toPosition(end);
    if (compare(draft.end, draft.lsn) <= 0 || draft.end.high > draft.lsn.high + 1) {
      throw new BadLine("end_lsn must come shortly after start_lsn");
    }
  }
  if (imageBytes !== undefined) draft.imageBytes = toNumber(imageBytes, "fpi_length");
  // A join of the two functions has each block twice.
  if (refs !== undefined && row[Field.Block] === undefined) addListedRefs(draft, String(refs));
}

/** Opens the record that the row describes, or goes on with the one that has its LSN. */
export function toRecord(row: Row, reading: Reading, line = reading.line): Draft {
  const lsn = row[Field.Lsn];
  const draft = reading.beginOrContinue(lsn === undefined ? undefined : toPosition(lsn), line);
  const rmgr = row[Field.Rmgr];
  const info = row[Field.Info];
  const length = row[Field.Length];
  const xid = row[Field.Xid];
  if (rmgr !== undefined) draft.rmgr = toRmgr(rmgr);
  if (info !== undefined) draft.info = toNumber(info, "info", 0xff);
  if (length !== undefined) draft.length = toNumber(length, "length", MAX_RECORD_LENGTH);
  if (xid !== undefined) draft.xid = toNumber(xid, "xid");
  addInspected(draft, row, reading);
  return draft;
}

export const namesWholeRelation = (value: Value | undefined): value is string =>
  typeof value === "string" && /^\d.*\//.test(value);

function relationOf(row: Row): Relation {
  const tablespace = row[Field.Tablespace];
  const database = row[Field.Database];
  const given = row[Field.Relation] ?? DEFAULT_RELATION.relation;
  if (namesWholeRelation(given)) return toRelation(given);
  return {
    tablespace:
      tablespace === undefined ? DEFAULT_RELATION.tablespace : toNumber(tablespace, "tablespace"),
    database: database === undefined ? DEFAULT_RELATION.database : toNumber(database, "database"),
    relation: toNumber(given, "relation"),
  };
}

/** As pg_get_wal_block_info gives it: a length, and flags such as "{HAS_HOLE,APPLY}". */
function addInspectedImage(ref: Ref, length: Value | undefined, info: Value | undefined): void {
  if (length !== undefined) ref.imageLength = toNumber(length, "block_fpi_length", BLOCK_SIZE);
  if (length !== undefined && ref.imageLength === 0) return;
  const flags = String(info ?? "APPLY").toLowerCase();
  ref.hasImage = true;
  ref.appliesImage = flags.includes("apply");
  ref.codec = Math.max(
    IMAGE_CODECS.findIndex((codec) => flags.includes(codec)),
    0,
  );
}

/** Adds the block that the row describes, if it does. */
export function addBlock(draft: Draft, row: Row): void {
  const block = row[Field.Block];
  if (block === undefined) {
    if (row[Field.Relation] !== undefined) throw new BadLine("there is a relation, but no block");
    return;
  }
  const id = row[Field.BlockId];
  const fork = row[Field.Fork];
  const image = row[Field.Image];
  const willInit = row[Field.WillInit];
  const ref = draft.addRef(
    relationOf(row),
    fork === undefined ? 0 : toFork(fork),
    toNumber(block, "block", MAX_BLOCK),
    id === undefined ? undefined : toNumber(id, "block_id", MAX_BLOCK_ID),
  );
  if (image !== undefined) ref.hasImage = ref.appliesImage = toFlag(image, "image");
  if (willInit !== undefined) ref.willInit = toFlag(willInit, "willInit");
  if ((row[Field.ImageLength] ?? row[Field.ImageInfo]) !== undefined) {
    addInspectedImage(ref, row[Field.ImageLength], row[Field.ImageInfo]);
  }
}
