// What text says of a commit, a file or a restore point, laid out again as the server has it in the
// record's main data. So the core stays the only interpreter of records.

import { attempt } from "../../core/errors.js";
import { microsecondsOf } from "../../core/moment.js";
import { BadLine } from "./bad-line.js";
import type { Draft } from "./draft.js";
import { checkParts } from "./limits.js";
import { type Relation, toFork, toNumber, toRelation, type Value } from "./values.js";

export interface Details {
  time?: string;
  prepared?: Value;
  subxids?: Value[];
  dropped?: Relation[];
  created?: [file: Relation, fork: Value];
  /** `forks` has a bit for each that is cut. */
  truncated?: [file: Relation, blocks: Value, forks?: Value];
  name?: string;
}

const [XLOG, TRANSACTION, STORAGE] = [0, 1, 2];
const HAS_PARTS = 0x80;
const [HAS_SUBXIDS, HAS_DROPS, IS_PREPARED] = [0x2, 0x4, 0x10];
const ALL_FORKS = 0x7;
const NAME_BYTES = 64;
/** The server counts from the year 2000. The core takes that very moment as unknown. */
const EPOCH_MICROSECONDS = 946_684_800_000_000n;

const wordsOf = (bytes: Buffer): number[] =>
  Array.from({ length: bytes.length / 4 }, (_, i) => bytes.readUInt32LE(4 * i));

function timeWords(time: string | undefined): number[] {
  const bytes = Buffer.alloc(8);
  const microseconds = time === undefined ? undefined : microsecondsOf(time);
  bytes.writeBigInt64LE((microseconds ?? EPOCH_MICROSECONDS) - EPOCH_MICROSECONDS);
  return wordsOf(bytes);
}

const fileWords = ({ tablespace, database, relation }: Relation): number[] => [
  tablespace,
  database,
  relation,
];

function layOutTransaction(draft: Draft, { time, prepared, subxids = [], dropped = [] }: Details) {
  checkParts(subxids.length, "subtransactions in a record");
  checkParts(dropped.length, "dropped relations in a record");
  const parts: [number, number[]][] = [];
  if (subxids.length > 0)
    parts.push([HAS_SUBXIDS, [subxids.length, ...subxids.map((xid) => toNumber(xid, "an xid"))]]);
  if (dropped.length > 0) parts.push([HAS_DROPS, [dropped.length, ...dropped.flatMap(fileWords)]]);
  if (prepared !== undefined) parts.push([IS_PREPARED, [toNumber(prepared, "an xid")]]);
  if (parts.length > 0) draft.info = (draft.info ?? 0) | HAS_PARTS;
  const flags = parts.reduce((all, [flag]) => all | flag, 0);
  draft.mainData = [...timeWords(time), flags, ...parts.flatMap(([, words]) => words)];
}

export function addDetails(draft: Draft, details: Details): void {
  const { time, created, truncated, name } = details;
  if (draft.rmgr === TRANSACTION) {
    layOutTransaction(draft, details);
  } else if (draft.rmgr === STORAGE && created) {
    draft.mainData = [...fileWords(created[0]), toFork(created[1])];
  } else if (draft.rmgr === STORAGE && truncated) {
    const [file, blocks, forks = ALL_FORKS] = truncated;
    draft.mainData = [toNumber(blocks, "a size"), ...fileWords(file), toNumber(forks, "flags")];
  } else if (draft.rmgr === XLOG && name !== undefined) {
    const bytes = Buffer.alloc(NAME_BYTES);
    bytes.write(name);
    draft.mainData = [...timeWords(time), ...wordsOf(bytes)];
  }
}

/** As dump words them: "time 2031-07-01T12:00:00.250000Z; dropped 1663/5/16396 # public.t" */
export function detailsInText(text: string): Details {
  const quoted = /(?:^|; *)name ("(?:[^"\\]|\\.){0,400}")/.exec(text)?.[1];
  const [rest = ""] = text.split(/[#"]/, 1);
  const parts = new Map(
    rest.split(";").map((part) => {
      const [word, ...values] = part.trim().split(/\s+/);
      return [word, values];
    }),
  );
  const fileAnd = (word: string): [Relation, Value] | undefined => {
    const [file, value = ""] = parts.get(word) ?? [];
    return file === undefined ? undefined : [toRelation(file), value];
  };
  return {
    time: parts.get("time")?.[0],
    prepared: parts.get("prepared")?.[0],
    subxids: parts.get("subxids"),
    dropped: parts.get("dropped")?.map(toRelation),
    created: fileAnd("created"),
    truncated: fileAnd("truncated"),
    name: quoted && attempt(() => JSON.parse(quoted)),
  };
}

export const DETAIL_KEYS = ["transaction", "created", "truncated", "restorePoint"];

/** As dump's JSON has them. `xid` is the record's own. */
export function detailsInJson(record: Record<string, unknown>, xid: number): Details {
  const [transaction, created, truncated, point] = DETAIL_KEYS.map((key) => Object(record[key]));
  const listOf = (key: string): Value[] => {
    const list = transaction[key] ?? [];
    if (!Array.isArray(list)) throw new BadLine(`"${key}" must be an array`);
    return list;
  };
  const fileOf = (file: unknown): Relation => {
    const { tablespace, database, relation } = Object(file);
    return toRelation(`${tablespace}/${database}/${relation}`);
  };
  const time = transaction.time ?? point.time;
  return {
    time: typeof time === "string" ? time : undefined,
    prepared: xid === 0 ? (transaction.xid ?? undefined) : undefined,
    subxids: listOf("subxids"),
    dropped: listOf("dropped").map(fileOf),
    created: record.created ? [fileOf(created), created.fork ?? "main"] : undefined,
    truncated: record.truncated ? [fileOf(truncated), truncated.blocks] : undefined,
    name: typeof point.name === "string" ? point.name : undefined,
  };
}
