// One moment of a recovery: what the observer sees, read in the light of the WAL ahead.

import type { Obstacle, RecoveryTarget } from "../core/bindings/server.js";
import type { RestoreStatus } from "../supply/spool-status.js";
import type { Cause } from "./causes.js";
import { type End, endOf } from "./end.js";
import type { DatedForecast } from "./forecaster.js";
import type { Observer } from "./observer.js";
import type { Restored } from "./restored.js";
import { firstReads, workBetween } from "./work.js";

export interface Sources {
  observer: Observer;
  forecast?: DatedForecast;
  /** Why the WAL could not be read. */
  failure?: string;
  obstacle?: Obstacle;
  spool: RestoreStatus | null;
  restored?: Restored;
  /** The user has named the archive's folder. */
  seesArchive: boolean;
}

export interface Situation extends Sources {
  target?: RecoveryTarget;
  end: End;
  cause?: Cause;
  /** Finer than the observer's, where the server tells only its segment. */
  position: bigint;
  isAtTarget: boolean;
}

/** A target may be the start of the first record that is left out, behind a page's header. */
const TARGET_SLACK = 64n;

export function segmentEnd({ seen }: Observer, lsn = seen.position): bigint {
  const size = BigInt(seen.control.segmentSize);
  return lsn - (lsn % size) + size;
}

function endIn(sources: Sources, target: RecoveryTarget | undefined): End {
  const { observer, forecast, failure, seesArchive } = sources;
  const { seen, settings, stream, phase, evidence } = observer;
  // Only once redo is over is it certain that the archive has no more. A spool's end is no end.
  const usesArchive = settings.restoreCommand !== undefined && phase !== "checkpoint";
  const end = endOf({
    forecast,
    target,
    received: stream.streams ? stream.received : undefined,
    hasUnseenArchive: usesArchive && !seesArchive,
    hasUnseenPrimary: evidence.standby?.hasPrimary === true && phase !== "checkpoint",
  });
  if (end.lsn === undefined)
    return failure ? { why: `the WAL could not be read: ${failure}` } : end;
  return end.kind === "wal" && usesArchive && end.lsn < seen.position
    ? { why: "the server has got beyond the WAL that can be seen. Check --wal" }
    : end;
}

/** Only the WAL tells what the processor is busy with. */
function causeIn({ observer, forecast }: Sources): Cause | undefined {
  const { cause, seen } = observer;
  if (cause !== "cpu" || !forecast) return cause;
  const segmentBefore = seen.position - BigInt(seen.control.segmentSize);
  const near = workBetween(forecast.stretches, segmentBefore, segmentEnd(observer));
  return near.scanSeconds > near.cpuSeconds / 2 ? "buffer-scans" : cause;
}

function positionIn({ observer, forecast }: Sources, end: End): bigint {
  const { seen, cause, phase } = observer;
  if (forecast && phase === "checkpoint") return end.lsn ?? seen.position;
  return seen.source === "process" && cause === "reads" && forecast?.position === seen.position
    ? firstReads(forecast.stretches, seen.position, segmentEnd(observer))
    : seen.position;
}

export function situationOf(sources: Sources): Situation {
  const { observer } = sources;
  const { position, source } = observer.seen;
  const target = observer.settings.target;
  const [end, cause] = [endIn(sources, target), causeIn(sources)];
  const reach = source === "sql" ? position + TARGET_SLACK : segmentEnd(observer);
  const isAtTarget =
    cause === "pause" && end.lsn !== undefined && end.kind === "target" && end.lsn <= reach;
  return { ...sources, target, end, cause, isAtTarget, position: positionIn(sources, end) };
}
