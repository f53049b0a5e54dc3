// Where a server's settings tell its recovery to stop.

import type { WalTarget } from "../core/bindings/forecast.js";
import { parseLsn } from "../core/lsn.js";
import { attempt } from "../linux/proc.js";
import type { Settings } from "./config-file.js";

export interface RecoveryTarget {
  /** The setting as it stands, for messages. */
  text: string;
  /** One of these two, unless the setting is in a form that only the server can read. */
  lsn?: bigint;
  inWal?: WalTarget;
  /** Otherwise the server pauses there or shuts down, and makes no last checkpoint. */
  promotes: boolean;
}

const TIME =
  /^(\d{4}-\d\d-\d\d)(?:[ T]+(\d\d:\d\d(?::\d\d)?)(\.\d+)?)? *(?:([+-]\d\d):?(\d\d)?|(\S+))?$/;

/** How far the zone's clocks are ahead of UTC at that moment, in milliseconds. */
function offsetIn(timeZone: string, moment: number): number {
  const local = new Date(moment).toLocaleString("sv", { timeZone });
  return Date.parse(`${local.replace(" ", "T")}Z`) - moment;
}

/** Microseconds since 1970, for an ISO 8601 time. `zone` is for one that names none. */
export function parseTimestamp(text: string, zone: string): bigint | undefined {
  const [, day, clock = "00:00", fraction = "0", hours, minutes = "00", name = zone] =
    TIME.exec(text.trim()) ?? [];
  let whole = Date.parse(`${day}T${clock}${hours ? `${hours}:${minutes}` : "Z"}`);
  if (!hours && !/^(Z|UTC|GMT)$/i.test(name)) {
    // To the server an abbreviation is a fixed offset, which Intl may take for some other zone.
    if (name !== zone && !name.includes("/")) return undefined;
    whole -= attempt(() => offsetIn(name, whole - offsetIn(name, whole))) ?? Number.NaN;
  }
  if (!(whole >= 0)) return undefined;
  return BigInt(whole) * 1000n + BigInt(Math.round(Number(fraction) * 1e6));
}

function placeOf(name: string, value: string, zone: string): Partial<RecoveryTarget> {
  if (name === "recovery_target_lsn") return { lsn: parseLsn(value) };
  if (name === "recovery_target_name") return { inWal: { name: value } };
  if (name === "recovery_target_time") {
    const time = parseTimestamp(value, zone);
    return time === undefined ? {} : { inWal: { time } };
  }
  if (name === "recovery_target") return { inWal: {} };
  // The server leaves out the epoch too.
  const xid = attempt(() => Number(BigInt.asUintN(32, BigInt(value))));
  return xid === undefined ? {} : { inWal: { xid } };
}

/** For archive recovery; crash recovery ignores these settings. */
export function recoveryTargetOf(settings: Settings): RecoveryTarget | undefined {
  const setting = (name: string): string => settings.get(name)?.value ?? "";
  const name = ["", "_lsn", "_name", "_time", "_xid"]
    .map((kind) => `recovery_target${kind}`)
    .find(setting);
  if (name === undefined) return undefined;
  return {
    text: `${name} '${setting(name)}'`,
    ...placeOf(name, setting(name), setting("timezone") || "GMT"),
    promotes: setting("recovery_target_action").toLowerCase() === "promote",
  };
}

/** Undefined for the latest. */
export function targetTimelineOf(settings: Settings, current: number): number | undefined {
  const value = settings.get("recovery_target_timeline")?.value;
  return value === "current" ? current : Number(value) || undefined;
}
