// Moments: microseconds since 1970 in the core, ISO 8601 in results, and whatever people type.

import { createRequire } from "node:module";
import type { ParsedResult } from "chrono-node";
import { type Parser, reject } from "./options.js";

/** A `Date`, or text such as `"2031-07-01 12:00+02"`, `"yesterday 14:00"` or `"2 hours ago"`. */
export type Moment = Date | string;

const FRACTION = /(?<=:\d\d:\d\d)[.,](\d+)/;
const WANTED = 'a time such as "2031-07-01 12:00+02", "yesterday 14:00" or "2 hours ago"';

/** @internal */
export function isoTime(microseconds: bigint): string {
  const fraction = String(microseconds % 1_000_000n).padStart(6, "0");
  return new Date(Number(microseconds / 1000n)).toISOString().replace(/\d+Z/, `${fraction}Z`);
}

/**
 * JavaScript's dates stop at milliseconds, so the fraction is counted apart.
 * @internal
 */
export function microsecondsOf(
  text: string,
  parse: (wholeSeconds: string) => number = Date.parse,
): bigint | undefined {
  const milliseconds = parse(text.replace(FRACTION, ""));
  const fraction = (FRACTION.exec(text)?.[1] ?? "").padEnd(6, "0").slice(0, 6);
  return milliseconds >= 0 ? BigInt(milliseconds) * 1000n + BigInt(fraction) : undefined;
}

/** What leaves out the day, the week or the year means the latest that has been. A day begins at 0:00. */
function inThePast(result: ParsedResult, now: Date): Date {
  const { start } = result;
  const date = start.date();
  if (!start.isCertain("hour") && !result.tags().has("result/relativeDate")) {
    date.setHours(0, 0, 0, 0);
    const zone = start.isCertain("timezoneOffset") ? start.get("timezoneOffset") : null;
    if (zone !== null) date.setMinutes(-zone - date.getTimezoneOffset());
  }
  if (date <= now || start.isCertain("year")) return date;
  if (start.isCertain("day")) date.setFullYear(date.getFullYear() - 1);
  else date.setDate(date.getDate() - (start.isCertain("weekday") ? 7 : 1));
  return date;
}

function asTyped(text: string): number {
  // It takes longer to load than most commands take to run.
  const chrono: typeof import("chrono-node") = createRequire(import.meta.url)("chrono-node/en");
  const now = new Date();
  for (const whole of [text, `${text} ago`]) {
    const [result] = chrono.parse(whole, now);
    // Countries differ on what 01/02/2031 means.
    if (result?.text !== whole || result.end || result.tags().has("parser/SlashDateFormatParser"))
      continue;
    return inThePast(result, now).getTime();
  }
  return Number.NaN;
}

/**
 * Gives microseconds since 1970. A time that names no zone is in this host's.
 * @internal
 */
export const moment: Parser<bigint> = (value, name) => {
  const isValid = value instanceof Date && value.getTime() >= 0;
  if (isValid) return BigInt(value.getTime()) * 1000n;
  const isText = typeof value === "string";
  const parsed = isText && value.length < 100 ? microsecondsOf(value.trim(), asTyped) : undefined;
  return parsed ?? reject(name, WANTED, value, isText || value instanceof Date);
};
