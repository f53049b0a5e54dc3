// The figures that stand beside the time left: percent, rate and lag.

import { earlierOf } from "../core/lsn.js";
import { now } from "../core/timing.js";
import { startedAt } from "../linux/proc.js";
import { type Eta, onAnyDisk, STANDSTILLS } from "./eta.js";
import { changedSince } from "./phase.js";
import type { PriceList } from "./prices.js";
import { type Situation, segmentEnd } from "./situation.js";
import { replaySeconds } from "./time-left.js";

export function percentOf({ observer, end, position }: Situation, eta: Eta): number | null {
  const { pgdata, seen, settings, stream, phase } = observer;
  const pid = seen.startup?.pid;
  if (eta.seconds === 0 && phase !== "checkpoint") return 100;
  // A standby's lag has no beginning, unless it is still working through its backup's archive.
  if (settings.isStandby && (stream.streams || !changedSince(pid, pgdata, "backup_label.old"))) {
    return null;
  }
  const began = pid === undefined ? undefined : startedAt(pid);
  if (eta.seconds !== undefined && began !== undefined) {
    const spent = now() - began;
    return (100 * spent) / (spent + eta.seconds);
  }
  const start = seen.control.redoLsn;
  if (end.lsn === undefined || end.lsn <= start) return null;
  return Math.min((100 * Number(position - start)) / Number(end.lsn - start), 100);
}

/** A position that is known only to the segment may not move while we watch. */
export function rateOf(situation: Situation, list: PriceList): number | null {
  const { observer, forecast, restored, cause, position } = situation;
  const { looks, seen, phase } = observer;
  if (phase !== "redo" || (cause && STANDSTILLS[cause])) return phase === "starting" ? null : 0;
  if (seen.source === "sql" && !restored?.pace) {
    const replayed = looks.growth((look) => Number(look.position)) ?? 0;
    return looks.seconds > 0 ? replayed / looks.seconds : null;
  }
  const pace = restored?.pace ?? looks.pace();
  if (pace && pace.seconds > 0) return Number(pace.to - pace.from) / pace.seconds;
  if (!forecast || seen.source === "control" || cause === "caught-up") return null;
  const to = earlierOf(segmentEnd(observer, position), forecast.walEndLsn);
  const { seconds } = onAnyDisk(list, (prices) => replaySeconds(forecast, position, to, prices));
  return seconds ? Number(to - position) / seconds : null;
}

/** With no WAL arriving, a lag of 0 would say that all is well. */
export function lagOf({ observer, end, position, cause }: Situation): number | null {
  if (!observer.settings.isStandby) return null;
  if (cause === "caught-up" && observer.seen.source !== "sql") return 0;
  if (end.lsn === undefined || end.kind === "target" || cause === "not-streaming") return null;
  if (end.lsn > position) return Number(end.lsn - position);
  return end.kind === "received" ? 0 : null;
}
