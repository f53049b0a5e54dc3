// Which part of its start a server is in.

import { statSync } from "node:fs";
import { join } from "node:path";
import { attempt, childrenOf, startedAt } from "../linux/proc.js";
import type { Observation } from "../postgres/watch.js";

/** Later versions may add phases. */
export const PHASES = [
  "stopped",
  "starting",
  "syncing",
  "redo",
  "paused",
  "checkpoint",
  "open",
  "stopping",
] as const;

export type Phase = (typeof PHASES)[number];

/** A process's start is known only to a few ticks of the clock. */
const CLOCK_SLACK_SECONDS = 0.03;

/** When the file was last written or renamed, if that was since the process started. */
export function changedSince(pid: number | undefined, ...path: string[]): number | undefined {
  const began = pid === undefined ? undefined : startedAt(pid);
  const changed = attempt(() => statSync(join(...path), { throwIfNoEntry: false }))?.ctimeMs;
  if (began === undefined || changed === undefined) return undefined;
  return changed / 1000 >= began - CLOCK_SLACK_SECONDS ? changed / 1000 : undefined;
}

export const controlWrittenAt = (pgdata: string, { startup }: Observation): number | undefined =>
  changedSince(startup?.pid, pgdata, "global", "pg_control");

/** A pause shows only over time, so here it is still "redo". */
export function phaseOf(pgdata: string, seen: Observation): Phase {
  const { state, postmasterStatus, control, startup, source } = seen;
  if (state === "stopped") return "stopped";
  if (postmasterStatus === "stopping") return "stopping";
  if (state === "primary") return "open";
  const isDown = control.state.startsWith("shut");
  if (!startup) {
    if (control.state === "shutting-down") return "checkpoint";
    return isDown || control.state === "in-production" ? "starting" : "redo";
  }
  if (source !== "control" && !isDown) return "redo";
  // Until redo begins, pg_control tells of the server's last run.
  if (controlWrittenAt(pgdata, seen) !== undefined) return isDown ? "checkpoint" : "redo";
  if (source !== "control") return "redo";
  const wasClean = control.state.startsWith("shut-down");
  return wasClean || childrenOf(startup.pid).length > 0 ? "starting" : "syncing";
}
