// Keeps the figures of `status` for `follow`, at a cost that the recovery does not feel.

import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { now } from "../core/timing.js";
import type { Observation, ServerWatch } from "../postgres/watch.js";
import { HELD_UP } from "../status/causes.js";
import { Estimator } from "../status/estimator.js";
import { Observer } from "../status/observer.js";
import type { RecoveryProgress } from "../status/progress.js";

/** Between looks. Not a multiple of 100 ms, the slice in which cgroups throttle. */
const LOOK_MS = 430;
/** A recovery that is over sooner has no use for a forecast, and none of a core to spare for one. */
const FIRST_FORECAST_MS = 3000;
const FORECAST_SECONDS = 0.15;
const MOVING_SECONDS = 2;

export class ProgressKeeper {
  progress: RecoveryProgress;
  readonly #observer: Observer;
  readonly #estimator: Estimator;
  #lookedAt = Number.NEGATIVE_INFINITY;
  #recoveringSince = performance.now();
  #renewal: Promise<void> | undefined;

  constructor(
    request: ReadAheadRequest,
    watch: ServerWatch,
    seen: Observation,
    signal: AbortSignal,
  ) {
    const { pgdata, paths, timeline, assumeVersion } = request;
    const wal = paths.filter((path) => path !== pgdata);
    this.#observer = new Observer(pgdata, watch, seen);
    this.#estimator = new Estimator(this.#observer, {
      pgdata,
      wal,
      timeline,
      assumeVersion,
      signal,
      budgetSeconds: FORECAST_SECONDS,
    });
    this.progress = this.#estimator.progress(true);
  }

  /** Until the first look it may be so, for any server that has queries to lose by it. */
  get standsStill(): boolean {
    const { seen, cause = "unknown", looks } = this.#observer;
    if (seen.state !== "recovering") return false;
    if (cause !== "unknown") return HELD_UP.includes(cause);
    const hasMoved = now() - (looks.movedAt ?? 0) < MOVING_SECONDS;
    return seen.postmasterStatus === "ready" && !hasMoved && looks.recent().hiddenDiskShare() === 0;
  }

  /** Call it as often as you like. The disk is never tried, but the planner may have learned it. */
  async look(seen: Observation, plan: ReadAheadStatus | undefined): Promise<void> {
    const moment = performance.now();
    if (seen.state !== "recovering") this.#recoveringSince = moment;
    if (seen.state === this.#observer.seen.state && moment - this.#lookedAt < LOOK_MS) return;
    this.#lookedAt = moment;
    await this.#observer.look(seen);
    if (plan?.iops && plan.bytesPerSecond) {
      this.#estimator.priceList.disk = { iops: plan.iops, bytesPerSecond: plan.bytesPerSecond };
    }
    // Reading WAL takes cache too, and while replay stands still only a target is worth that.
    const seeksTarget =
      this.#observer.settings.target !== undefined && this.progress.endLsn === null;
    if (moment - this.#recoveringSince >= FIRST_FORECAST_MS && (seeksTarget || !this.standsStill)) {
      // It fails only when follow is ending.
      this.#renewal ??= this.#estimator
        .renew()
        .catch(() => {})
        .finally(() => {
          this.#renewal = undefined;
        });
    }
    this.progress = this.#estimator.progress(true);
  }

  /** Once the signal has been aborted. */
  async close(): Promise<void> {
    await this.#renewal;
  }
}
