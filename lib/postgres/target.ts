// Where a restore is asked to stop: the options that recover and verify share, and their settings.

import { formatLsn } from "../core/lsn.js";
import { flag, integer, type Lsn, lsn, optionError, type Parsed, text } from "../core/options.js";

export interface TargetOptions {
  /** At most one of these four. Each is as its `recovery_target_*` setting takes it. */
  targetTime?: string;
  targetXid?: number | string;
  targetLsn?: Lsn;
  targetName?: string;
  /** Stops just before the target, and not just after it. */
  exclusive?: boolean;
  /** Default: the cluster's `recovery_target_timeline`, which is usually the latest. */
  targetTimeline?: number | string;
}

/** @internal */
export const targetSchema = {
  targetTime: text,
  targetXid: integer(3, Number.MAX_SAFE_INTEGER),
  targetLsn: lsn,
  targetName: text,
  exclusive: flag,
  targetTimeline: integer(1),
};

/** @internal */
export const TARGET_SETTINGS = ["", "_time", "_xid", "_lsn", "_name"].map(
  (kind) => `recovery_target${kind}`,
);

/** @internal */
export function checkTarget(given: Parsed<typeof targetSchema>): void {
  const kinds = ["targetTime", "targetXid", "targetLsn", "targetName"] as const;
  const [target, another] = kinds.filter((name) => given[name] !== undefined);
  if (another) throw optionError(another, "cannot be given with another target");
  if (given.exclusive && (!target || target === "targetName"))
    throw optionError("exclusive", "needs a target that is a time, a transaction or an LSN");
}

/**
 * Its name and its value.
 * @internal
 */
export function targetSetting(options: TargetOptions): [string, string] | undefined {
  const { targetTime, targetXid, targetLsn, targetName } = options;
  return Object.entries({
    // The server refuses the Z of ISO 8601 here.
    recovery_target_time: targetTime?.replace(/(?<=\d ?)z$/i, "+00"),
    recovery_target_xid: targetXid?.toString(),
    recovery_target_lsn: typeof targetLsn === "bigint" ? formatLsn(targetLsn) : targetLsn,
    recovery_target_name: targetName,
  }).find((entry): entry is [string, string] => entry[1] !== undefined);
}
