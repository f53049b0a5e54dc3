// Single values, as a program writes them or a person types them. These throw BadLine.

import { FORKS } from "../../core/forks.js";
import { rmgrNames } from "../rmgr-names.js";
import { BadLine, quoted } from "./bad-line.js";
import type { Position } from "./position.js";
import { WordCache } from "./word-cache.js";

export type Value = string | number | boolean;

export const MAX_UINT32 = 2 ** 32 - 1;
export const MAX_BLOCK = MAX_UINT32 - 1;
export const MAX_RECORD_LENGTH = 2 ** 30 - 1;
/** No number is written longer than this. */
const MAX_NUMBER_LENGTH = 64;

function reject(name: string, wanted: string, value: Value): never {
  throw new BadLine(`${name} must be ${wanted}, not ${quoted(value)}`);
}

const NO_NUMBER = -1;

/** The digits from `start` to `end`. Faster than Number(), and stricter. */
export function decimalIn(text: string, start: number, end: number): number {
  let number = start < end ? 0 : NO_NUMBER;
  for (let at = start; at < end; at++) {
    const digit = text.charCodeAt(at) - 0x30;
    if (digit < 0 || digit > 9) return NO_NUMBER;
    number = number * 10 + digit;
  }
  return number;
}

export function hexIn(text: string, start: number, end: number): number {
  let number = start < end ? 0 : NO_NUMBER;
  for (let at = start; at < end; at++) {
    const code = text.charCodeAt(at);
    const letter = code | 0x20;
    if (code >= 0x30 && code <= 0x39) number = number * 16 + (code - 0x30);
    else if (letter >= 0x61 && letter <= 0x66) number = number * 16 + (letter - 0x57);
    else return NO_NUMBER;
  }
  return number;
}

const isUint32 = (number: number): boolean => number >= 0 && number <= MAX_UINT32;

/** As spreadsheets write a whole number: "16384.0", "16,384", "1.6384E+04". Otherwise NaN. */
function spreadsheetNumber(typed: string): number {
  if (typed.length > MAX_NUMBER_LENGTH) return Number.NaN;
  const text = typed.normalize("NFKC").replace(/^\+/, "");
  if (/^0x[\da-f]+$/i.test(text)) return Number(text);
  const [, whole, fraction = "", exponent] = /^(\d)(?:[.,](\d+))?e\+?(\d+)$/i.exec(text) ?? [];
  // "1.64E+04" may have been rounded from 16384.
  if (whole)
    return fraction.length < Number(exponent) ? Number.NaN : +`${whole}.${fraction}e${exponent}`;
  // One, or a thousand.
  if (/^\d+[.,]000$/.test(text)) return Number.NaN;
  const grouped = /^(\d+|[1-9]\d{0,2}(?:[.,' _]\d{3})+)(?:[.,](?:0{0,2}|0{4,}))?$/.exec(text);
  return Number(grouped?.[1]?.replace(/\D/g, ""));
}

function otherNumber(value: Value, name: string, max: number): number {
  const text = asText(value);
  const number = text.startsWith("0x") ? hexIn(text, 2, text.length) : spreadsheetNumber(text);
  if (number >= 0 && number <= max && Number.isInteger(number)) return number;
  return reject(name, `plain digits, from 0 to ${max}`, value);
}

export function toNumber(value: Value, name: string, max = MAX_UINT32): number {
  let number = NO_NUMBER;
  if (typeof value === "string") number = decimalIn(value, 0, value.length);
  else if (Number.isInteger(value)) number = value as number;
  return number >= 0 && number <= max ? number : otherNumber(value, name, max);
}

function slashFrom(text: string, start: number): number {
  let at = start;
  while (at < text.length && text.charCodeAt(at) !== 0x2f) at++;
  return at;
}

export function toPosition(value: Value): Position {
  const text = asText(value);
  const slash = slashFrom(text, 0);
  const high = hexIn(text, 0, slash);
  const low = hexIn(text, slash + 1, text.length);
  if (isUint32(high) && isUint32(low)) return { high, low };
  if (!/^\d{1,20}$/.test(text)) reject("lsn", "a position such as 0/14A9C830", value);
  const lsn = BigInt(text);
  return { high: Number(lsn >> 32n), low: Number(lsn & 0xffffffffn) };
}

/** In any letter case. */
function keywords<T>(list: () => (readonly [string, T])[]): WordCache<T> {
  let meanings: Map<string, T> | undefined;
  return new WordCache((word) => {
    meanings ??= new Map(list());
    return meanings.get(word.normalize("NFKC").toLowerCase());
  });
}

/** By name or by number. */
const numbered = (names: readonly (string | null)[]) =>
  names.flatMap((name, id) =>
    name === null ? [] : [[name.toLowerCase(), id] as const, [`${id}`, id] as const],
  );

const RMGRS = keywords(() => numbered(rmgrNames()));
const FORK_NUMBERS = keywords(() => numbered(FORKS));
const FLAGS = keywords(() => [
  ...["true", "t", "yes", "y", "on", "x", "1"].map((word) => [word, true] as const),
  ...["false", "f", "no", "n", "off", "0"].map((word) => [word, false] as const),
]);

const asText = (value: Value): string => (typeof value === "string" ? value : `${value}`);

export const toRmgr = (value: Value): number =>
  RMGRS.get(asText(value)) ??
  reject("rmgr", "a resource manager such as Heap, Btree or custom128", value);

export const toFork = (value: Value): number =>
  FORK_NUMBERS.get(asText(value)) ?? reject("fork", "main, fsm, vm or init", value);

export function toFlag(value: Value, name: string): boolean {
  if (typeof value === "boolean") return value;
  return FLAGS.get(asText(value)) ?? reject(name, "true or false", value);
}

export interface Relation {
  tablespace: number;
  database: number;
  relation: number;
}

/** "1663/5/16384" */
export function toRelation(text: string): Relation {
  const first = slashFrom(text, 0);
  const second = slashFrom(text, first + 1);
  const tablespace = decimalIn(text, 0, first);
  const database = decimalIn(text, first + 1, second);
  const relation = decimalIn(text, second + 1, text.length);
  if (isUint32(tablespace) && isUint32(database) && isUint32(relation))
    return { tablespace, database, relation };
  return reject("a relation", "three numbers such as 1663/5/16384", text);
}
