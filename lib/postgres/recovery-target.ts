// Where a server's settings tell its recovery to stop.

import type { Control } from "../core/bindings/cluster.js";
import type { WalTarget } from "../core/bindings/wal.js";
import { parseLsn } from "../core/lsn.js";
import { attempt } from "../linux/proc.js";
import { isOn, type Settings } from "./config-file.js";
import type { RedoSettings } from "./redo-settings.js";
import { parseTimestamp } from "./timestamp.js";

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
  /** Undefined for the latest. */
  timeline?: number;
}

/** A crashed server that is not told to restore keeps to its timeline, and has no target. */
export function aimOf({ all, restores, isBackup }: RedoSettings, control: Control): Aim {
  const hasCrashed = control.state === "in-production" || control.state === "crash-recovery";
  if (hasCrashed && !restores && !isBackup) return { timeline: control.currentTimeline };
  if (!all || !restores) return {};
  const wanted = all.get("recovery_target_timeline")?.value.toLowerCase();
  const timeline = wanted === "current" ? control.currentTimeline : Number(wanted) || undefined;
  return { target: targetIn(all, control), timeline };
}
