// Keeps what outlasts a look, the forecast and the prices, and reports progress from them.

import { addon } from "../core/addon.js";
import type { Obstacle } from "../core/bindings/server.js";
import { messageOf } from "../core/errors.js";
import { now } from "../core/timing.js";
import { attempt } from "../linux/proc.js";
import { measureDisk } from "../linux/volume.js";
import { type RestoreStatus, readRestoreStatus } from "../supply/spool-status.js";
import { etaOf, UNKNOWN_DISK, USUAL_DISK } from "./eta.js";
import { Forecaster, type ForecasterOptions } from "./forecaster.js";
import { lagOf, percentOf, rateOf } from "./gauges.js";
import type { Observer } from "./observer.js";
import { Obstacles } from "./obstacles.js";
import { PriceList } from "./prices.js";
import { type RecoveryProgress, UNKNOWN_PROGRESS } from "./progress.js";
import { remedyFor, remedyForStopped } from "./remedies.js";
import { type Restored, readRestored } from "./restored.js";
import { type Situation, situationOf } from "./situation.js";

const TRIAL_SECONDS = 0.6;
/** Of the time that a forecast may take. */
const SEARCH_SHARE = 0.25;
/** Reading for less than this hardly shows in the device's counts. */
const DISTURBING_SECONDS = 0.1;

export class Estimator {
  readonly priceList = new PriceList();
  /** As of the latest `progress`. */
  position: bigint;
  readonly #observer: Observer;
  readonly #options: ForecasterOptions;
  readonly #obstacles: Obstacles;
  #forecaster: Forecaster;
  #startupPid: number | undefined;
  #spool: RestoreStatus | null = null;
  #hasTriedDisk = false;
  #isOverrun = false;
  /** When we last read from the disk ourselves, which its counts cannot tell from the server. */
  #disturbedAt = 0;

  constructor(observer: Observer, options: ForecasterOptions) {
    this.position = observer.seen.position;
    this.#observer = observer;
    this.#options = options;
    this.#obstacles = new Obstacles(observer, options);
    this.#forecaster = new Forecaster(options);
  }

  /** Reads WAL, if it is time for that. Rejects only if it is aborted. */
  async renew(): Promise<void> {
    const { seen, settings, isRecovering, cause, pgdata } = this.#observer;
    const pid = seen.startup?.pid;
    const { budgetSeconds } = this.#options;
    if (seen.state === "stopped") return this.#obstacles.search(budgetSeconds);
    if (!isRecovering || cause === "caught-up") return;
    if (pid !== this.#startupPid) {
      this.#forecaster = new Forecaster(this.#options);
      this.#obstacles.forget();
    }
    this.#startupPid = pid;
    if (!this.#forecaster.isDue(this.#isOverrun)) return;
    this.priceList.caps = (pid && attempt(() => addon().ioCaps(pgdata, pid))) || {};
    const { writing } = this.priceList.prices(USUAL_DISK);
    const began = now();
    // A crash recovery that has begun has nothing left to meet.
    if (settings.restores) await this.#obstacles.search(budgetSeconds * SEARCH_SHARE);
    await this.#forecaster.renew(seen, settings, settings.target, writing, cause === "pause");
    if (now() - began > DISTURBING_SECONDS) this.#disturbedAt = now();
  }

  /** Reads the disk for a moment, once, if the time left hangs on a speed that has not shown. */
  async tryDiskIfNeeded({ whyNoEta }: RecoveryProgress): Promise<void> {
    if (this.#hasTriedDisk || whyNoEta !== UNKNOWN_DISK) return;
    this.#hasTriedDisk = true;
    const { pgdata, signal, onVerbose } = this.#options;
    try {
      this.priceList.disk = await measureDisk(`${pgdata}/base`, TRIAL_SECONDS, { signal });
      onVerbose?.(`the disk was tried: ${JSON.stringify(this.priceList.disk)}`);
    } catch (error) {
      if (signal?.aborted) throw error;
      onVerbose?.(`the disk could not be tried: ${messageOf(error)}`);
    }
    this.#disturbedAt = now();
  }

  /** `isOurs` if the caller is `follow`. */
  progress(isOurs = false): RecoveryProgress {
    const { phase, isRecovering, seen, culpritPid, settings, stream } = this.#observer;
    this.position = seen.position;
    if (phase === "open") return { ...UNKNOWN_PROGRESS, phase, percent: 100, etaSeconds: 0 };
    if (!isRecovering && phase !== "stopped") return { ...UNKNOWN_PROGRESS, phase };
    const found = this.#obstacles.first;
    const obstacle =
      found && (found.isCertain || isRecovering)
        ? { code: found.code, message: found.message }
        : null;
    if (!isRecovering) {
      return {
        ...UNKNOWN_PROGRESS,
        phase,
        obstacle,
        remedy: found?.message ?? remedyForStopped(seen, settings),
      };
    }
    const situation = this.#situation(found);
    this.#learn(situation.restored);
    const { end, cause, position } = situation;
    const eta = etaOf(situation, this.priceList);
    [this.position, this.#isOverrun] = [position, eta.isOverrun ?? false];
    return {
      ...UNKNOWN_PROGRESS,
      phase,
      endLsn: end.lsn ?? null,
      endKind: end.lsn === undefined ? null : end.kind,
      percent: percentOf(situation, eta),
      replayBytesPerSecond: rateOf(situation, this.priceList),
      etaSeconds: eta.seconds ?? null,
      whyNoEta: eta.seconds === undefined ? eta.why : null,
      obstacle,
      ...(settings.isStandby && lagOf(seen, stream, cause)),
      closing: eta.closing ?? null,
      cause: cause ?? null,
      culpritPid,
      remedy: found?.message ?? (cause ? remedyFor(cause, situation, isOurs) : null),
    };
  }

  #situation(obstacle: Obstacle | undefined): Situation {
    const { pgdata, seen, settings, stream, phase } = this.#observer;
    const restores =
      settings.restoreCommand !== undefined && !stream.streams && phase !== "checkpoint";
    this.#spool = restores ? readRestoreStatus(pgdata, this.#spool) : null;
    return situationOf({
      observer: this.#observer,
      forecast: this.#forecaster.latest,
      failure: this.#forecaster.failure,
      obstacle,
      spool: this.#spool,
      restored: restores ? readRestored(pgdata, seen) : undefined,
      seesArchive: this.#options.wal.length > 0,
    });
  }

  #learn(restored: Restored | undefined): void {
    const { seen, settings, looks, phase } = this.#observer;
    const isBefore = (looks.latest?.at ?? 0) < this.#disturbedAt;
    const undisturbed = isBefore ? looks : looks.since(this.#disturbedAt);
    if (phase === "checkpoint") this.priceList.learnFromCheckpoint(undisturbed.recent());
    if (phase !== "redo") return;
    this.priceList.learnFromRedo({
      looks: undisturbed,
      stretches: this.#forecaster.latest?.stretches ?? [],
      position: seen.position,
      segmentSize: seen.control.segmentSize,
      pace: restored ? restored.pace : looks.pace(),
      isRestoring: restored !== undefined,
      depth: settings.prefetches ? settings.ioConcurrency : 1,
    });
  }
}
