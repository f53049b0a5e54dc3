// Single values, as a program writes them or a person types them. These throw BadLine.

import { FORKS } from "../../core/forks.js";
import { rmgrNames } from "../rmgr-names.js";
import { BadLine, quoted } from "./bad-line.js";
import type { Position } from "./position.js";

export type Value = string | number | boolean;

export const MAX_UINT32 = 2 ** 32 - 1;
export const MAX_BLOCK = MAX_UINT32 - 1;
export const MAX_RECORD_LENGTH = 2 ** 30 - 1;
/** No number is written longer than this. */
const MAX_NUMBER_LENGTH = 64;

function reject(name: string, wanted: string, value: Value): never {
  throw new BadLine(`${name} must be ${wanted}, not ${quoted(value)}`);
}

/** The digits from `start` to `end`, or NaN. Several times as fast as Number(), and stricter. */
function digitsOf(text: string, start: number, end: number, base: 10 | 16): number {
  let number = start < end ? 0 : Number.NaN;
  for (let at = start; at < end; at++) {
    const code = text.charCodeAt(at);
    const letter = (code | 0x20) - 0x57;
    const digit = code <= 0x39 ? code - 0x30 : letter >= 10 ? letter : -1;
    if (digit < 0 || digit >= base) return Number.NaN;
    number = number * base + digit;
  }
  return number;
}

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

export function toNumber(value: Value, name: string, max = MAX_UINT32): number {
  let number = typeof value === "number" ? value : Number.NaN;
  if (typeof value === "string") {
    number = digitsOf(value, 0, value.length, 10);
    if (Number.isNaN(number)) {
      number = value.startsWith("0x")
        ? digitsOf(value, 2, value.length, 16)
        : spreadsheetNumber(value);
    }
  }
  if (number >= 0 && number <= max && Number.isInteger(number)) return number;
  return reject(name, `plain digits, from 0 to ${max}`, value);
}

export function toPosition(value: Value): Position {
  const text = String(value);
  const slash = text.indexOf("/");
  if (slash > 0) {
    const high = digitsOf(text, 0, slash, 16);
    const low = digitsOf(text, slash + 1, text.length, 16);
    if (high <= MAX_UINT32 && low <= MAX_UINT32) return { high, low };
  } else if (/^\d{1,20}$/.test(text)) {
    const lsn = BigInt(text);
    return { high: Number(lsn >> 32n), low: Number(lsn & 0xffffffffn) };
  }
  return reject("lsn", "a position such as 0/14A9C830", value);
}

/** Looks a word up as it is before it pays for another letter case. */
function keyword<T>(meanings: ReadonlyMap<Value, T>, value: Value): T | undefined {
  return meanings.get(value) ?? meanings.get(String(value).normalize("NFKC").toLowerCase());
}

let rmgrs: Map<Value, number> | undefined;

export function findRmgr(value: Value): number | undefined {
  rmgrs ??= new Map(
    rmgrNames().flatMap((name, id) =>
      name === null ? [] : [name, name.toLowerCase(), `${id}`].map((key) => [key, id] as const),
    ),
  );
  return keyword(rmgrs, value);
}

export const toRmgr = (value: Value): number =>
  findRmgr(value) ?? reject("rmgr", "a resource manager such as Heap, Btree or custom128", value);

const FORK_NUMBERS = new Map<Value, number>(
  FORKS.flatMap((name, number) => [name, `${number}`].map((key) => [key, number] as const)),
);

export const toFork = (value: Value): number =>
  value === "main"
    ? 0
    : (keyword(FORK_NUMBERS, value) ?? reject("fork", "main, fsm, vm or init", value));

const FLAGS = new Map<Value, boolean>([
  ...[true, "true", "t", "yes", "y", "on", "x", "1"].map((word) => [word, true] as const),
  ...["false", "f", "no", "n", "off", "0"].map((word) => [word, false] as const),
]);

export function toFlag(value: Value | undefined, name: string): boolean {
  if (value === undefined || value === false || value === "false") return false;
  return keyword(FLAGS, value) ?? reject(name, "true or false", value);
}

export interface Relation {
  tablespace: number;
  database: number;
  relation: number;
}

/** "1663/5/16384" */
export function toRelation(text: string): Relation {
  const first = text.indexOf("/");
  const second = text.indexOf("/", first + 1);
  const tablespace = digitsOf(text, 0, first, 10);
  const database = digitsOf(text, first + 1, second, 10);
  const relation = digitsOf(text, second + 1, text.length, 10);
  if (Math.max(tablespace, database, relation) <= MAX_UINT32)
    return { tablespace, database, relation };
  return reject("a relation", "three numbers such as 1663/5/16384", text);
}
