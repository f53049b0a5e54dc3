// The figures that stand beside the time left: percent, rate and lag.

import { earlierOf, laterOf } from "../core/lsn.js";
import { now } from "../core/timing.js";
import { startedAt } from "../linux/proc.js";
import type { Observation, Stream } from "../postgres/watch.js";
import type { Cause } from "./causes.js";
import { type Eta, onAnyDisk, STANDSTILLS } from "./eta.js";
import { changedSince } from "./phase.js";
import type { PriceList } from "./prices.js";
import type { RecoveryProgress } from "./progress.js";
import { type Situation, segmentEnd } from "./situation.js";
import { replaySeconds } from "./time-left.js";

export function percentOf(
  { observer, end, position, obstacle }: Situation,
  eta: Eta,
): number | null {
  if (obstacle) return null;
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

type Lag = Pick<RecoveryProgress, "streaming" | "lagBytes" | "primaryLsn" | "lagAgeSeconds">;

/** For a standby. Unless it streams, its primary may be any distance ahead of the WAL that it has. */
export function lagOf(seen: Observation, stream: Stream, cause: Cause | null | undefined): Lag {
  const { streams = null, received, primary } = stream;
  const unknown = { streaming: streams, lagBytes: null, primaryLsn: null, lagAgeSeconds: null };
  if (!streams) return unknown;
  // Without SQL the position is a segment's start, or less.
  if (seen.source !== "sql" && cause === "caught-up") return { ...unknown, lagBytes: 0 };
  if (received === undefined || seen.source === "control") return unknown;
  const end = laterOf(received, primary?.lsn ?? 0n);
  const lagBytes = Math.max(Number(end - seen.position), 0);
  if (!primary) return { ...unknown, lagBytes };
  return {
    streaming: true,
    lagBytes,
    primaryLsn: end,
    lagAgeSeconds: Math.max(now() - primary.heardAt, 0),
  };
}
