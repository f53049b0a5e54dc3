// Where a server's settings tell its recovery to stop.

import type { Control } from "../core/bindings/cluster.js";
import type { WalTarget } from "../core/bindings/wal.js";
import { parseLsn } from "../core/lsn.js";
import { attempt } from "../linux/proc.js";
import { isOn, type Settings } from "./config-file.js";
import type { RedoSettings } from "./redo-settings.js";

export interface RecoveryTarget {
  /** The setting as it stands, for messages. */
  text: string;
  /** Where that needs no look at the WAL. */
  lsn?: bigint;
  /** Undefined if the setting is in a form that only the server can read. */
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

function targetIn(
  settings: Settings,
  { minRecoveryLsn, redoLsn }: Control,
): RecoveryTarget | undefined {
  const setting = (name: string): string => settings.get(name)?.value ?? "";
  const name = ["", "_lsn", "_name", "_time", "_xid"]
    .map((kind) => `recovery_target${kind}`)
    .find(setting);
  if (name === undefined) return undefined;
  // A backup of a standby, or a restore that has been started before, says where it is consistent.
  const knowsConsistency = name === "recovery_target" && minRecoveryLsn > redoLsn;
  const place = knowsConsistency
    ? { lsn: minRecoveryLsn }
    : placeOf(name, setting(name), setting("timezone") || "GMT");
  const inclusive = !knowsConsistency && isOn(settings, "recovery_target_inclusive");
  return {
    text: `${name} '${setting(name)}'`,
    lsn: place.lsn,
    inWal:
      (place.inWal ?? place.lsn) === undefined
        ? undefined
        : { ...place.inWal, lsn: place.lsn, inclusive },
    promotes: setting("recovery_target_action").toLowerCase() === "promote",
  };
}

export interface Aim {
  target?: RecoveryTarget;
  /** These two are as a reader of WAL takes them. With no timeline, it is the latest. */
  recoveryTarget?: WalTarget;
  timeline?: number;
}

/** Crash recovery ignores the settings for this. */
export function aimOf({ all, restores }: RedoSettings, control: Control): Aim {
  if (!all || !restores) return {};
  const target = targetIn(all, control);
  const wanted = all.get("recovery_target_timeline")?.value.toLowerCase();
  const timeline = wanted === "current" ? control.currentTimeline : Number(wanted) || undefined;
  return { target, recoveryTarget: target?.inWal, timeline };
}
