// The time left, or why there is none.

import { diskPresets } from "../core/disk.js";
import { now } from "../core/timing.js";
import type { Cause } from "./causes.js";
import type { DatedForecast } from "./forecaster.js";
import type { Observer } from "./observer.js";
import { controlWrittenAt } from "./phase.js";
import { checkpointSeconds, type PriceList, type Prices } from "./prices.js";
import { type Situation, segmentEnd } from "./situation.js";
import { type Remainder, secondsLeft, secondsToBound } from "./time-left.js";

export type Eta = ({ seconds: number } | { seconds?: undefined; why: string }) & {
  /** For a standby: whether its lag is getting less. */
  closing?: boolean;
  /** Replay has taken much longer where it is than was foretold. */
  isOverrun?: boolean;
};

/** Stand-ins for what is not known of the disk: the usual, and the two ends of the range. */
export const USUAL_DISK = diskPresets.gp3;
const [SLOW_DISK, FAST_DISK] = [diskPresets["azure-p10"], diskPresets.nvme];
/** Times that differ by no more than one of these are as good as equal. */
const [TOLERATED_SECONDS, TOLERATED_SHARE] = [1.5, 0.2];
export const UNKNOWN_DISK = "the disk's speed has not been seen yet";

/** WalSupply in native/model/wal_supply.h has the same count. */
const CALLS_AFTER_REDO = 4;

export const STANDSTILLS: Partial<Record<Cause, string>> = {
  pause: "replay is paused",
  frozen: "the startup process is stopped",
  conflict: "replay waits for a query",
  "apply-delay": "replay is delayed on purpose",
  "not-streaming": "no WAL is arriving",
  stream: "replay waits for WAL that the primary has yet to send",
  "data-sync": "the sync of the data directory shows no progress from outside",
};

const exceeds = (seconds: number, expected: number): boolean =>
  seconds - expected > Math.max(TOLERATED_SECONDS, expected * TOLERATED_SHARE);

/** The time, unless it hangs on something that is not known of the disk. */
export function onAnyDisk(list: PriceList, timeAt: (prices: Prices) => number): Eta {
  return exceeds(timeAt(list.prices(SLOW_DISK)), timeAt(list.prices(FAST_DISK)))
    ? { why: UNKNOWN_DISK }
    : { seconds: timeAt(list.prices(USUAL_DISK)) };
}

function remainderOf(situation: Situation, forecast: DatedForecast, end: bigint): Remainder {
  const { observer, restored, target, spool } = situation;
  const { seen, settings, looks } = observer;
  const position = restored && restored.segment < seen.position ? restored.segment : seen.position;
  const since = restored?.at ?? Math.max(forecast.at, looks.movedAt ?? 0);
  const opens = target ? target.promotes : !settings.isStandby;
  const lastCalls = {
    count: CALLS_AFTER_REDO - (target ? 1 : 0),
    seconds: spool?.fetchSeconds ?? undefined,
  };
  return {
    ...{ forecast, position, end, segmentSize: seen.control.segmentSize },
    secondsSince: restored || seen.source !== "sql" ? now() - since : 0,
    bound: segmentEnd(observer, position),
    lastCalls: restored && opens ? lastCalls : undefined,
    syncs: opens && settings.syncs,
  };
}

/** WAL goes on arriving meanwhile, and is taken to be like the backlog. */
function catchUpEta({ looks, seen }: Observer, seconds: number, received: bigint): Eta {
  const arrived = looks.growth((look) => (look.received ? Number(look.received) : undefined)) ?? 0;
  const backlog = Math.max(Number(received - seen.position), 1);
  const load = ((arrived / (looks.seconds || 1)) * seconds) / backlog;
  return load < 1
    ? { seconds: seconds / (1 - load), closing: true }
    : { why: "WAL arrives faster than it is replayed", closing: false };
}

function checkpointEta(observer: Observer, { checkpoint }: DatedForecast, list: PriceList): Eta {
  if (!observer.settings.syncs) return { seconds: 0 };
  const whole = onAnyDisk(list, (prices) => checkpointSeconds(checkpoint, prices));
  const began = controlWrittenAt(observer.pgdata, observer.seen);
  if (whole.seconds === undefined || began === undefined) return whole;
  return exceeds(now() - began, whole.seconds)
    ? { why: "the last checkpoint has more to write than the WAL shows" }
    : { seconds: Math.max(whole.seconds - (now() - began), 0) };
}

export function etaOf(situation: Situation, list: PriceList): Eta {
  const { observer, forecast, failure, restored, target, end, cause, isAtTarget } = situation;
  const { phase, seen, settings } = observer;
  if (situation.obstacle) return { why: "recovery will not finish as things are" };
  if (isAtTarget || (cause === "caught-up" && !target)) return { seconds: 0 };
  const standstill = cause && STANDSTILLS[cause];
  if (standstill) return { why: standstill, closing: settings.isStandby ? false : undefined };
  if (phase === "starting") return { why: "redo has not begun" };
  if (phase === "checkpoint" && forecast) return checkpointEta(observer, forecast, list);
  if (end.lsn === undefined) return end;
  if (!forecast) return { why: failure ?? "the WAL has not been read" };
  if (seen.source === "control") return { why: "the replay position cannot be seen" };
  if (restored && !restored.pace && end.lsn > segmentEnd(observer, restored.segment)) {
    return { why: "the archive's speed has not been seen yet" };
  }
  const remainder = remainderOf(situation, forecast, end.lsn);
  const left = onAnyDisk(list, (prices) => secondsLeft(remainder, prices));
  if (left.seconds === undefined) return left;
  const expected = secondsToBound(remainder, list.prices(USUAL_DISK));
  const isOverrun = cause === "reads" && exceeds(remainder.secondsSince, expected);
  const eta = end.kind === "received" ? catchUpEta(observer, left.seconds, end.lsn) : left;
  return { ...eta, isOverrun };
}
