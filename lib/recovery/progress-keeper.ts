// Keeps the figures of `status` for `follow`, at a cost that the recovery does not feel.

import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import type { Observation, ServerWatch } from "../postgres/watch.js";
import { Estimator } from "../status/estimator.js";
import { Observer } from "../status/observer.js";
import type { RecoveryProgress } from "../status/progress.js";

/** Between looks. Not a multiple of 100 ms, the slice in which cgroups throttle. */
const LOOK_MS = 430;
/** A recovery that is over sooner has no use for a forecast, and none of a core to spare for one. */
const FIRST_FORECAST_MS = 3000;
const FORECAST_SECONDS = 0.15;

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

  /** Call it as often as you like. The disk is never tried, but the planner may have learned it. */
  async look(seen: Observation, plan: ReadAheadStatus | undefined): Promise<void> {
    const now = performance.now();
    if (seen.state !== "recovering") this.#recoveringSince = now;
    if (seen.state === this.#observer.seen.state && now - this.#lookedAt < LOOK_MS) return;
    this.#lookedAt = now;
    await this.#observer.look(seen);
    if (plan?.iops && plan.bytesPerSecond) {
      this.#estimator.priceList.disk = { iops: plan.iops, bytesPerSecond: plan.bytesPerSecond };
    }
    if (now - this.#recoveringSince >= FIRST_FORECAST_MS) {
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
