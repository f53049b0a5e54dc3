// Single values, as a program writes them or a person types them. These throw BadLine.

import { FORKS } from "../../core/forks.js";
import { parseLsn } from "../../core/lsn.js";
import { rmgrNames } from "../rmgr-names.js";
import { BadLine, quoted } from "./bad-line.js";

export type Value = string | number | boolean;

export interface Relation {
  tablespace: number;
  database: number;
  relation: number;
}

const MAX_UINT32 = 2 ** 32 - 1;
export const MAX_BLOCK = MAX_UINT32 - 1;
export const MAX_RECORD_LENGTH = 2 ** 30 - 1;
/** No number is written longer than this. */
const MAX_NUMBER_LENGTH = 64;

function reject(name: string, wanted: string, value: Value): never {
  throw new BadLine(`${name} must be ${wanted}, not ${quoted(value)}`);
}

/** Also as spreadsheets write a whole number: "16384.0", "16,384", "1.6384E+04". Otherwise NaN. */
function wholeNumber(typed: string): number {
  if (typed.length > MAX_NUMBER_LENGTH) return Number.NaN;
  const text = typed.normalize("NFKC").replace(/^\+/, "");
  if (/^(?:\d+|0x[\da-f]+)$/i.test(text)) return Number(text);
  const [, whole, fraction = "", exponent] = /^(\d)(?:[.,](\d+))?e\+?(\d+)$/i.exec(text) ?? [];
  // "1.64E+04" may have been rounded from 16384.
  if (whole)
    return fraction.length < Number(exponent) ? Number.NaN : +`${whole}.${fraction}e${exponent}`;
  // One, or a thousand.
  if (/^\d+[.,]000$/.test(text)) return Number.NaN;
  const grouped = /^(\d+|[1-9]\d{0,2}(?:[.,' _]\d{3})+)(?:[.,](?:0{0,2}|0{4,}))?$/.exec(text);
  return Number(grouped?.[1]?.replace(/\D/g, ""));
}

export function toNumber(value: Value, name: string, max = MAX_UINT32): number {
  const number = wholeNumber(String(value));
  if (Number.isInteger(number) && number <= max) return number;
  return reject(name, `plain digits, from 0 to ${max}`, value);
}

export function toLsn(value: Value): bigint {
  if (typeof value === "number" && value > Number.MAX_SAFE_INTEGER)
    throw new BadLine("an LSN this high loses digits as a JSON number; write it as a string");
  const text = String(value);
  if (/^\d{1,20}$/.test(text)) return BigInt(text);
  return parseLsn(text) ?? reject("lsn", "a position such as 0/14A9C830", value);
}

const asWord = (value: Value): string => String(value).normalize("NFKC").toLowerCase();

/** By name, in any letter case, or by number. */
function placeIn(names: readonly (string | null)[], value: Value): number | undefined {
  const word = asWord(value);
  const place = /^\d+$/.test(word)
    ? Number(word)
    : names.findIndex((name) => name?.toLowerCase() === word);
  return names[place] ? place : undefined;
}

export const toRmgr = (value: Value): number =>
  placeIn(rmgrNames(), value) ??
  reject("rmgr", "a resource manager such as Heap, Btree or custom128", value);

export const toFork = (value: Value): number =>
  placeIn(FORKS, value) ?? reject("fork", "main, fsm, vm or init", value);

export function toFlag(value: Value, name: string): boolean {
  if (["true", "t", "yes", "y", "on", "x", "1"].includes(asWord(value))) return true;
  if (["false", "f", "no", "n", "off", "0"].includes(asWord(value))) return false;
  return reject(name, "true or false", value);
}

/** "1663/5/16384" */
export function toRelation(text: string): Relation {
  const [tablespace = -1, database = 0, relation = 0] =
    /^(\d+)\/(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (tablespace >= 0 && Math.max(tablespace, database, relation) <= MAX_UINT32)
    return { tablespace, database, relation };
  return reject("a relation", "three numbers such as 1663/5/16384", text);
}
