// Puts together what an observer sees and what a forecast holds: how far, how long, and what to do.

import { addon } from "../core/addon.js";
import { diskPresets } from "../core/disk.js";
import { messageOf } from "../core/errors.js";
import { earlierOf } from "../core/lsn.js";
import { now } from "../core/timing.js";
import { attempt, startedAt } from "../linux/proc.js";
import { measureDisk } from "../linux/volume.js";
import { type RecoveryTarget, recoveryTargetOf } from "../postgres/recovery-target.js";
import { type RestoreStatus, readRestoreStatus } from "../supply/spool-status.js";
import type { Cause } from "./causes.js";
import { type End, endOf } from "./end.js";
import { type DatedForecast, Forecaster, type ForecasterOptions } from "./forecaster.js";
import type { Observer } from "./observer.js";
import { changedSince, controlWrittenAt } from "./phase.js";
import { checkpointSeconds, PriceList, type Prices } from "./prices.js";
import { type RecoveryProgress, UNKNOWN_PROGRESS } from "./progress.js";
import { remedyFor } from "./remedies.js";
import { type Restored, readRestored } from "./restored.js";
import { replaySeconds, secondsLeft } from "./time-left.js";
import { firstReads, workBetween } from "./work.js";

/** A time, or why there is none. */
type Eta =
  { seconds: number; closing?: boolean } | { seconds?: undefined; why: string; closing?: boolean };

/** Stand-ins for what is not known of the disk: the usual, and the two ends of the range. */
const [USUAL_DISK, SLOW_DISK, FAST_DISK] = [
  diskPresets.gp3,
  diskPresets["azure-p10"],
  diskPresets.nvme,
];
/** The disk's speed need not be known if those ends differ by no more than this. */
const [TOLERATED_SECONDS, TOLERATED_SHARE] = [1.5, 0.2];
const TRIAL_SECONDS = 0.6;
const UNKNOWN_DISK = "the disk's speed has not been seen yet";

/** WalSupply in native/model/wal_supply.h has the same count. */
const CALLS_AFTER_REDO = 4;

const STANDSTILLS: Partial<Record<Cause, string>> = {
  pause: "replay is paused",
  frozen: "the startup process is stopped",
  conflict: "replay waits for a query",
  "apply-delay": "replay is delayed on purpose",
  "not-streaming": "no WAL is arriving",
  "data-sync": "the sync of the data directory shows no progress from outside",
};

export class Estimator {
  readonly priceList = new PriceList();
  readonly #observer: Observer;
  readonly #options: ForecasterOptions;
  #forecaster: Forecaster;
  #startupPid: number | undefined;
  #spool: RestoreStatus | null = null;
  #restored: Restored | undefined;
  #hasTriedDisk = false;

  constructor(observer: Observer, options: ForecasterOptions) {
    this.#observer = observer;
    this.#options = options;
    this.#forecaster = new Forecaster(options);
  }

  /** Reads WAL, if it is time for that. Rejects only if it is aborted. */
  async renew(): Promise<void> {
    const { seen, settings, isRecovering, cause, pgdata } = this.#observer;
    const pid = seen.startup?.pid;
    if (!isRecovering || cause === "caught-up") return;
    if (pid !== this.#startupPid) this.#forecaster = new Forecaster(this.#options);
    this.#startupPid = pid;
    if (!this.#forecaster.isDue) return;
    this.priceList.caps = (pid && attempt(() => addon().ioCaps(pgdata, pid))) || {};
    const { writing } = this.priceList.prices(USUAL_DISK);
    await this.#forecaster.renew(seen, settings, this.#target(), writing);
  }

  /** Reads the disk for a moment, once, if the time left hangs on a speed that has not shown. */
  async tryDiskIfNeeded(): Promise<void> {
    if (this.#hasTriedDisk || this.progress().whyNoEta !== UNKNOWN_DISK) return;
    this.#hasTriedDisk = true;
    const { pgdata, signal, onVerbose } = this.#options;
    try {
      this.priceList.disk = await measureDisk(`${pgdata}/base`, TRIAL_SECONDS, { signal });
      onVerbose?.(`the disk was tried: ${JSON.stringify(this.priceList.disk)}`);
    } catch (error) {
      if (signal?.aborted) throw error;
      onVerbose?.(`the disk could not be tried: ${messageOf(error)}`);
    }
  }

  /** The position, made finer where the server tells only its segment. */
  position(): bigint {
    const { seen, cause, phase } = this.#observer;
    const forecast = this.#forecaster.latest;
    if (forecast && phase === "checkpoint") return this.#end().lsn ?? seen.position;
    if (!forecast || seen.source !== "process" || cause !== "reads") return seen.position;
    if (forecast.position !== seen.position) return seen.position;
    return firstReads(forecast.stretches, seen.position, this.#segmentEnd(seen.position));
  }

  progress(isFollowed = false): RecoveryProgress {
    const { phase, isRecovering, settings, seen, culpritPid } = this.#observer;
    if (phase === "open") return { ...UNKNOWN_PROGRESS, phase, percent: 100, etaSeconds: 0 };
    if (!isRecovering) return { ...UNKNOWN_PROGRESS, phase };
    this.#learn();
    const [end, cause, position] = [this.#end(), this.#cause(), this.position()];
    const eta = this.#eta(end, cause);
    const circumstances = {
      ...{ culpritPid, isStandby: settings.isStandby, sharedBuffers: settings.sharedBuffers },
      version: seen.control.version,
      directIo: seen.directIo ?? false,
      wastesPrefetches: settings.prefetches && (this.#forecaster.latest?.luredShare ?? 0) > 0.5,
      isFollowed: isFollowed || (this.#spool?.warmedBlocks ?? 0) > 0,
      hasSpool: this.#spool !== null,
      isAtTarget: this.#isAtTarget(end, cause),
    };
    return {
      phase,
      endLsn: end.lsn ?? null,
      endKind: end.lsn === undefined ? null : end.kind,
      percent: this.#percent(end, eta),
      replayBytesPerSecond: this.#rate(cause),
      etaSeconds: eta.seconds ?? null,
      whyNoEta: eta.seconds === undefined ? eta.why : null,
      lagBytes: settings.isStandby ? lagOf(end, position, cause, seen.source === "sql") : null,
      closing: eta.closing ?? null,
      cause: cause ?? null,
      culpritPid,
      remedy: cause ? remedyFor(cause, circumstances) : null,
    };
  }

  #target(): RecoveryTarget | undefined {
    const { all, restores } = this.#observer.settings;
    return all && restores ? recoveryTargetOf(all) : undefined;
  }

  #segmentEnd(lsn: bigint): bigint {
    const size = BigInt(this.#observer.seen.control.segmentSize);
    return lsn - (lsn % size) + size;
  }

  #learn(): void {
    const { pgdata, seen, settings, looks, stream, phase } = this.#observer;
    const restores =
      settings.restoreCommand !== undefined && !stream.streams && phase !== "checkpoint";
    this.#spool = restores ? readRestoreStatus(pgdata, this.#spool) : null;
    this.#restored = restores ? readRestored(pgdata, seen) : undefined;
    if (phase !== "redo") return;
    this.priceList.learnFromRedo({
      looks,
      stretches: this.#forecaster.latest?.stretches ?? [],
      position: seen.position,
      segmentSize: seen.control.segmentSize,
      pace: this.#restored ? this.#restored.pace : looks.pace(),
      isRestoring: this.#restored !== undefined,
      depth: settings.prefetches ? settings.ioConcurrency : 1,
    });
  }

  #end(): End {
    const { seen, settings, stream, phase, cause } = this.#observer;
    const { latest: forecast, failure } = this.#forecaster;
    // Before redo it is open whether the archive has anything; once it is over, it has no more.
    const usesArchive =
      settings.restoreCommand !== undefined &&
      phase !== "checkpoint" &&
      (this.#restored !== undefined || seen.source === "control" || cause === "archive");
    const seesItsEnd = this.#options.wal.length > 0 || this.#spool?.window === 0;
    const received = stream.streams ? stream.received : undefined;
    const end = endOf({
      forecast,
      target: this.#target(),
      received,
      hasUnseenArchive: usesArchive && !seesItsEnd,
    });
    if (end.lsn === undefined)
      return failure ? { why: `the WAL could not be read: ${failure}` } : end;
    const endsHere = end.kind === "wal" && usesArchive && end.lsn < seen.position;
    return endsHere
      ? { why: "the server has got beyond the WAL that can be seen. Check --wal" }
      : end;
  }

  /** Only the WAL tells what the processor is busy with. */
  #cause(): Cause | undefined {
    const { cause, seen } = this.#observer;
    const stretches = this.#forecaster.latest?.stretches ?? [];
    if (cause !== "cpu") return cause;
    const segmentBefore = seen.position - BigInt(seen.control.segmentSize);
    const near = workBetween(stretches, segmentBefore, this.#segmentEnd(seen.position));
    return near.scanSeconds > near.cpuSeconds / 2 ? "buffer-scans" : cause;
  }

  #isAtTarget(end: End, cause: Cause | undefined): boolean {
    if (cause !== "pause" || end.lsn === undefined || end.kind !== "target") return false;
    const { position, source } = this.#observer.seen;
    // A target may be the start of the first record that is left out, behind a page's header.
    return end.lsn <= (source === "sql" ? position + 64n : this.#segmentEnd(position));
  }

  #eta(end: End, cause: Cause | undefined): Eta {
    const { phase, seen, settings } = this.#observer;
    const forecast = this.#forecaster.latest;
    if (this.#isAtTarget(end, cause)) return { seconds: 0 };
    if (cause === "caught-up" && !this.#target()) return { seconds: 0 };
    const standstill = cause && STANDSTILLS[cause];
    if (standstill) return { why: standstill, closing: settings.isStandby ? false : undefined };
    if (phase === "starting") return { why: "redo has not begun" };
    if (phase === "checkpoint" && forecast) return this.#checkpointEta(forecast);
    if (end.lsn === undefined) return end;
    if (!forecast) return { why: this.#forecaster.failure ?? "the WAL has not been read" };
    if (seen.source === "control") return { why: "the replay position cannot be seen" };
    if (
      this.#restored &&
      !this.#restored.pace &&
      end.lsn > this.#segmentEnd(this.#restored.segment)
    ) {
      return { why: "the archive's speed has not been seen yet" };
    }
    const left = onAnyDisk(this.priceList, (prices) =>
      this.#redoLeft(forecast, end.lsn, end.kind === "target", prices),
    );
    return left.seconds !== undefined && end.kind === "received"
      ? this.#catchUp(left.seconds, end.lsn)
      : left;
  }

  #redoLeft(forecast: DatedForecast, end: bigint, isTarget: boolean, prices: Prices): number {
    const { seen, settings, looks } = this.#observer;
    const restored = this.#restored;
    const position =
      restored && restored.segment < seen.position ? restored.segment : seen.position;
    const since = restored?.at ?? Math.max(forecast.at, looks.movedAt ?? 0);
    const opens = isTarget ? this.#target()?.promotes : !settings.isStandby;
    const lastCalls = {
      count: CALLS_AFTER_REDO - Number(isTarget),
      seconds: this.#spool?.fetchSeconds ?? undefined,
    };
    return secondsLeft(
      {
        ...{ forecast, position, end, segmentSize: seen.control.segmentSize },
        secondsSince: restored || seen.source !== "sql" ? now() - since : 0,
        bound: this.#segmentEnd(position),
        lastCalls: restored && opens ? lastCalls : undefined,
        syncs: (opens ?? false) && settings.syncs,
      },
      prices,
    );
  }

  /** WAL goes on arriving meanwhile, and is taken to be like the backlog. */
  #catchUp(seconds: number, received: bigint): Eta {
    const { looks, seen } = this.#observer;
    const arrived =
      looks.growth((look) => (look.received ? Number(look.received) : undefined)) ?? 0;
    const load =
      ((arrived / (looks.seconds || 1)) * seconds) / Math.max(Number(received - seen.position), 1);
    return load < 1
      ? { seconds: seconds / (1 - load), closing: true }
      : { why: "WAL arrives faster than it is replayed", closing: false };
  }

  #checkpointEta({ checkpoint }: DatedForecast): Eta {
    const { pgdata, seen, looks, settings } = this.#observer;
    const writing = this.priceList.learnFromCheckpoint(looks);
    if (!settings.syncs) return { seconds: 0 };
    const whole = onAnyDisk(this.priceList, (prices) =>
      checkpointSeconds(checkpoint, { ...prices, writing: writing ?? prices.writing }),
    );
    const began = controlWrittenAt(pgdata, seen);
    if (whole.seconds === undefined || began === undefined) return whole;
    const left = whole.seconds - (now() - began);
    return -left > TOLERATED_SECONDS + whole.seconds * TOLERATED_SHARE
      ? { why: "the last checkpoint has more to write than the WAL shows" }
      : { seconds: Math.max(left, 0) };
  }

  #percent(end: End, eta: Eta): number | null {
    const { pgdata, seen, settings, stream } = this.#observer;
    const pid = seen.startup?.pid;
    if (eta.seconds === 0 && this.#observer.phase !== "checkpoint") return 100;
    // A standby's lag has no beginning, unless it is still working through its backup's archive.
    if (settings.isStandby && (stream.streams || !changedSince(pid, pgdata, "backup_label.old")))
      return null;
    const began = pid === undefined ? undefined : startedAt(pid);
    if (eta.seconds !== undefined && began !== undefined) {
      return (100 * (now() - began)) / (now() - began + eta.seconds);
    }
    const start = seen.control.redoLsn;
    if (end.lsn === undefined || end.lsn <= start) return null;
    return Math.min((100 * Number(this.position() - start)) / Number(end.lsn - start), 100);
  }

  /** A position that is known only to the segment may not move while we watch. */
  #rate(cause: Cause | undefined): number | null {
    const { looks, seen, phase } = this.#observer;
    const forecast = this.#forecaster.latest;
    if (phase !== "redo" || (cause && STANDSTILLS[cause])) return phase === "starting" ? null : 0;
    if (seen.source === "sql" && !this.#restored?.pace) {
      return looks.seconds > 0
        ? (looks.growth(({ position }) => Number(position)) ?? 0) / looks.seconds
        : null;
    }
    const pace = this.#restored?.pace ?? looks.pace();
    if (pace && pace.seconds > 0) return Number(pace.to - pace.from) / pace.seconds;
    if (!forecast || seen.source === "control" || cause === "caught-up") return null;
    const from = this.position();
    const to = earlierOf(this.#segmentEnd(from), forecast.walEndLsn);
    const { seconds } = onAnyDisk(this.priceList, (prices) =>
      replaySeconds(forecast, from, to, prices),
    );
    return seconds ? Number(to - from) / seconds : null;
  }
}

/** The time, unless it hangs on something that is not known of the disk. */
function onAnyDisk(list: PriceList, timeAt: (prices: Prices) => number): Eta {
  const [usual = 0, slow = 0, fast = 0] = [USUAL_DISK, SLOW_DISK, FAST_DISK].map((disk) =>
    timeAt(list.prices(disk)),
  );
  const isKnown = slow - fast <= Math.max(TOLERATED_SECONDS, fast * TOLERATED_SHARE);
  return isKnown ? { seconds: usual } : { why: UNKNOWN_DISK };
}

/** With no WAL arriving, a lag of 0 would say that all is well. */
function lagOf(
  end: End,
  position: bigint,
  cause: Cause | undefined,
  isExact: boolean,
): number | null {
  if (cause === "caught-up" && !isExact) return 0;
  if (end.lsn === undefined || end.kind === "target" || cause === "not-streaming") return null;
  return end.lsn > position ? Number(end.lsn - position) : end.kind === "received" ? 0 : null;
}
