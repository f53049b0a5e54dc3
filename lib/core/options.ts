// Checks what callers pass in. A parser also takes its value as text, so the command line hands its
// flags straight to the library, and both word their complaints alike.

import { inspect } from "node:util";
import { parseLsn } from "./lsn.js";
import { GB, KB, MB, sizeText, TB } from "./units.js";

/** Bytes, or text as in postgresql.conf: `"128MB"`. */
export type Size = number | string;
/** Milliseconds, or text as in postgresql.conf: `"1.9ms"`. */
export type Duration = number | string;
/** A WAL position: a bigint, or text such as `"0/14A9C830"`. */
export type Lsn = bigint | string;

export type Parser<T> = (value: unknown, name: string) => T;
type Schema = Record<string, Parser<unknown>>;
export type Parsed<S extends Schema> = { [Name in keyof S]?: ReturnType<S[Name]> };

/** A `TypeError` or `RangeError` whose message begins with the name of the option at fault. */
export interface OptionError extends Error {
  option: string;
}

export function isOptionError(error: unknown): error is OptionError {
  return (error instanceof TypeError || error instanceof RangeError) && "option" in error;
}

export function optionError(
  name: string,
  complaint: string,
  kind: TypeErrorConstructor | RangeErrorConstructor = RangeError,
): OptionError {
  return Object.assign(new kind(`${name} ${complaint}`), { option: name });
}

/** Throws "<name> must be <wanted>, not <value>". */
export function reject(name: string, wanted: string, value: unknown, rightType = false): never {
  const shown = inspect(value, { depth: 0, maxStringLength: 80, maxArrayLength: 4 });
  throw optionError(name, `must be ${wanted}, not ${shown}`, rightType ? RangeError : TypeError);
}

/** Parses each option that is set, and refuses names that the schema lacks. */
export function checkOptions<S extends Schema>(options: unknown, schema: S): Parsed<S> {
  if (options === undefined) return {};
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    reject("options", "an object", options);
  }
  const parsed: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options)) {
    const parser = Object.hasOwn(schema, name) ? schema[name] : undefined;
    if (!parser) {
      throw optionError(name, `is not an option; use ${Object.keys(schema).join(", ")}`, TypeError);
    }
    if (value !== undefined) parsed[name] = parser(value, name);
  }
  return parsed as Parsed<S>;
}

export function required<T>(value: T | undefined, name: string): T {
  if (value === undefined) throw optionError(name, "is required", TypeError);
  return value;
}

export const flag: Parser<boolean> = (value, name) =>
  typeof value === "boolean" ? value : reject(name, "true or false", value);

/** Not empty, and safe to pass to the operating system. */
export const text: Parser<string> = (value, name) =>
  typeof value === "string" && value !== "" && !value.includes("\0")
    ? value
    : reject(name, "a non-empty string", value, typeof value === "string");

/** As `text`, but a complaint leaves the value out. */
export const secret: Parser<string> = (value, name) => {
  if (typeof value === "string" && value !== "" && !value.includes("\0")) return value;
  const kind = typeof value === "string" ? RangeError : TypeError;
  throw optionError(name, "must be a non-empty string", kind);
};

/** One path or an array of them. A path may hold commas. */
export const pathList: Parser<string[]> = (value, name) =>
  Array.from(Array.isArray(value) ? value : [value], (path) => text(path, name));

export const lsn: Parser<bigint> = (value, name) => {
  const parsed = typeof value === "string" ? parseLsn(value) : value;
  if (typeof parsed === "bigint" && parsed === BigInt.asUintN(64, parsed)) return parsed;
  const rightType = typeof value === "string" || typeof value === "bigint";
  return reject(name, "an LSN such as 0/14A9C830", value, rightType);
};

export function callback<F>(): Parser<F> {
  return (value, name) =>
    typeof value === "function" ? (value as F) : reject(name, "a function", value);
}

export function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return (value, name) =>
    choices.find((choice) => typeof value === "string" && choice === value.toLowerCase()) ??
    reject(name, `one of ${choices.join(", ")}`, value, typeof value === "string");
}

/** An array, one item, or items separated by commas. */
export function listOf<T>(item: Parser<T>): Parser<T[]> {
  return (value, name) => {
    const items = typeof value === "string" ? value.split(",").map((part) => part.trim()) : value;
    const list: unknown[] = Array.isArray(items) ? items : [items];
    if (list.length === 0) reject(name, "a list of at least one", value, true);
    return Array.from(list, (each) => item(each, name));
  };
}

/** `units` maps lower-case suffixes to factors; "" is a bare number. */
function quantity(
  wanted: string,
  units: ReadonlyMap<string, number>,
  accept: (amount: number) => boolean,
): Parser<number> {
  return (value, name) => {
    let amount = typeof value === "number" ? value : Number.NaN;
    if (typeof value === "string") {
      const match = /^(-?(?:\d+\.?\d*|\.\d+))\s*([a-z]*)$/.exec(value.trim().toLowerCase());
      amount = Number(match?.[1]) * (units.get(match?.[2] ?? "") ?? Number.NaN);
    }
    const rightType = typeof value === "number" || typeof value === "string";
    return accept(amount) ? amount : reject(name, wanted, value, rightType);
  };
}

const noUnits = new Map([["", 1]]);

export function integer(min: number, max: number = 2 ** 32 - 1): Parser<number> {
  const accept = (n: number): boolean => Number.isInteger(n) && n >= min && n <= max;
  return quantity(`a whole number from ${min} to ${max}`, noUnits, accept);
}

export const positive: Parser<number> = quantity(
  "a number above 0",
  noUnits,
  (n) => n > 0 && Number.isFinite(n),
);

const sizeUnits = new Map(
  Object.entries({
    "": 1,
    b: 1,
    kb: KB,
    mb: MB,
    gb: GB,
    tb: TB,
    kib: KB,
    mib: MB,
    gib: GB,
    tib: TB,
  }),
);

/** Gives bytes. */
export function size(min: number, max: number = 1024 * TB): Parser<number> {
  const wanted = `a size from ${sizeText(min)} to ${sizeText(max)} (units: B, kB, MB, GB, TB)`;
  const parse = quantity(wanted, sizeUnits, (n) => n >= min && n <= max);
  return (value, name) => Math.round(parse(value, name));
}

export const blockSize: Parser<number> = quantity(
  "a power of two from 512B to 64kB",
  sizeUnits,
  (n) => n >= 512 && n <= 64 * KB && Number.isInteger(Math.log2(n)),
);

const timeUnits = new Map(
  Object.entries({ "": 1, us: 0.001, ms: 1, s: 1e3, min: 6e4, h: 36e5, d: 864e5 }),
);

/** Gives milliseconds. */
export const duration: Parser<number> = quantity(
  "a time of up to 24d, such as 1.9ms (units: us, ms, s, min, h, d)",
  timeUnits,
  // Node's timers overflow soon after that.
  (n) => n >= 0 && n <= 24 * 864e5,
);

/** For a time that no timer waits for. */
export const longDuration: Parser<number> = quantity(
  "a time such as 15min (units: ms, s, min, h, d)",
  timeUnits,
  (n) => n >= 0 && Number.isFinite(n),
);
