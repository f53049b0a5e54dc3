// A time as the server reads it, for the forms that leave no doubt.

import { attempt } from "../linux/proc.js";

const TIME =
  /^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?(\.\d+)?)? *(?:([+-])(\d\d?)(?::?(\d\d))?|(\S+))?$/;

/** To the server each is so many hours ahead of UTC, whatever the date. */
export const ABBREVIATIONS: Record<string, number> = {
  ...{ Z: 0, UTC: 0, GMT: 0, WET: 0, BST: 1, CET: 1, CEST: 2, MET: 1, MEST: 2, EET: 2, EEST: 3 },
  ...{ AST: -4, ADT: -3, EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 },
  ...{ AKST: -9, AKDT: -8, HST: -10, SAST: 2, HKT: 8, JST: 9, KST: 9 },
  ...{ AWST: 8, ACST: 9.5, AEST: 10, AEDT: 11, NZST: 12, NZDT: 13 },
};
/** These zones have a CST or a PST of their own, which some versions prefer. */
const OWN_MEANING = /^(Asia\/|PRC|ROC|Cuba|America\/Havana).* (C[SD]T|PST)$/;
const HOUR_MS = 3_600_000;

/** How far the zone's clocks are ahead of UTC at that moment, in milliseconds. */
function offsetIn(timeZone: string, moment: number): number {
  const local = new Date(moment).toLocaleString("sv", { timeZone });
  return Date.parse(`${local.replace(" ", "T")}Z`) - moment;
}

function offsetByName(name: string | undefined, zone: string, local: number): number | undefined {
  // Intl would take an abbreviation for some zone, with its summer time.
  if (name !== undefined && !name.includes("/")) {
    const hours = ABBREVIATIONS[name.toUpperCase()];
    const isSure = hours !== undefined && !OWN_MEANING.test(`${zone} ${name.toUpperCase()}`);
    return isSure ? hours * HOUR_MS : undefined;
  }
  return attempt(() => offsetIn(name ?? zone, local - offsetIn(name ?? zone, local)));
}

/** Microseconds since 1970, for a time with the year first. `zone` is for one that names none. */
export function parseTimestamp(text: string, zone: string): bigint | undefined {
  const [, year, ...parts] = TIME.exec(text.trim()) ?? [];
  const [month, day, hour, minute, second] = parts
    .slice(0, 5)
    .map((part = "") => part.padStart(2, "0"));
  const [fraction = "0", sign, hours, minutes = "0", name] = parts.slice(5);
  const local = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}Z`);
  const offset = sign
    ? Number(`${sign}1`) * (Number(hours) + Number(minutes) / 60) * HOUR_MS
    : offsetByName(name, zone, local);
  const whole = Math.round(local - (offset ?? Number.NaN));
  if (!(whole >= 0)) return undefined;
  return BigInt(whole) * 1000n + BigInt(Math.round(Number(fraction) * 1e6));
}
