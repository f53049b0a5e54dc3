// What `warm` and `follow` have seen and decided, in words for --verbose.

import type { PlannerStatus, ReadAheadStatus } from "../core/bindings/read-ahead.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import { formatBytes, formatCount, plural } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { spelled } from "../core/spelled.js";
import { sizeText } from "../core/units.js";

export function explainMaxCache(bytes: number, isGiven: boolean): string {
  const why = isGiven
    ? spelled`as --max-cache says`
    : "a quarter of free memory, or half where that is small";
  return `up to ${formatBytes(bytes)} will be read ahead of replay: ${why}`;
}

/** Why the planner has stopped, or how it goes about its work. */
export function explainPlan(plan: PlannerStatus, { totals }: ReadAheadStatus): string {
  if (!plan.idle) {
    const disk =
      plan.iops === null || plan.bytesPerSecond === null
        ? "whose speed is not known yet"
        : `that gives ${formatCount(plan.iops)} reads and ${formatBytes(plan.bytesPerSecond)} a second`;
    return `reading pages, merged for a disk ${disk}`;
  }
  const done =
    `up to ${formatLsn(plan.scannedLsn)}, ${plural(totals.blocks, "needed block")} had to be read and ` +
    `${formatCount(totals.cachedBlocks)} were cached`;
  return plan.horizonFull
    ? `${done}; waiting for replay, since ${formatBytes(plan.horizonBytes)} is as far ahead as may be read`
    : `${done}; no more WAL can be seen (${plan.waitingFor})`;
}

export const OUTGROWN =
  "the pages that redo comes back to do not fit in the page cache, so those needed soonest are kept " +
  "and the others released";

/** Passes a message on only when it differs from the last on its topic. */
export function onChange(
  say?: (message: string) => void,
): (topic: string, message: string) => void {
  const said = new Map<string, string>();
  return (topic, message) => {
    if (said.get(topic) !== message) say?.(message);
    said.set(topic, message);
  };
}

/** What `follow` takes from the server's files. `givenTimeline` is the user's. */
export function explainTaken(
  { sharedBuffers, timeline, target, gap }: RecoverySettings,
  givenTimeline: number | undefined,
  usesCommand: boolean,
): string {
  const took = [
    `shared_buffers ${sizeText(sharedBuffers)}`,
    givenTimeline === undefined && (timeline ? `timeline ${timeline}` : "the latest timeline"),
    target?.inWal && target.text,
    usesCommand && "its restore_command",
  ];
  return `taken from the cluster: ${took.filter(Boolean).join(", ")}.${gap ? ` ${gap}` : ""}`;
}
