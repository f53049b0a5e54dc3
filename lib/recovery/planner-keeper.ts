// Keeps one planner at work for `follow`: starts it, steers it, and replaces it when it has failed
// or no longer suits the server.

import type { Course, ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import type { JobOptions } from "../core/job.js";
import { Backoff } from "../core/timing.js";
import { MB } from "../core/units.js";
import { addTotals, type FollowTotals, NO_TOTALS } from "./follow-status.js";
import { ReadAhead } from "./read-ahead.js";

export interface Orders {
  request: ReadAheadRequest;
  course: Course;
  /** A planner is replaced when this changes. */
  identity: string;
}

interface Running {
  readAhead: ReadAhead;
  orders: Orders;
  controller: AbortController;
  ended: Promise<void>;
}

/** More WAL than the planner reads between two reports of where it is. */
const PAST_FAILURE_BYTES = BigInt(64 * MB);

export class PlannerKeeper {
  /** As of the latest `poll`. Undefined while no planner is at work. */
  plan: ReadAheadStatus | undefined;
  /** Why reading ahead failed, until a planner has got further than that one. */
  failure: string | undefined;
  failures = 0;
  readonly #job: JobOptions;
  readonly #retry = new Backoff(1000, 30_000);
  #running: Running | undefined;
  #failedAt = 0n;
  /** The restore command has used up a file, so each further run might cost the archive another. */
  #mayFetch = true;
  /** Of the planners that have ended. */
  #earlierTotals = NO_TOTALS;

  constructor(job: Pick<JobOptions, "onWarning" | "onVerbose">) {
    this.#job = job;
  }

  get totals(): FollowTotals {
    return addTotals(this.#earlierTotals, this.plan);
  }

  get isBackingOff(): boolean {
    return !this.#retry.isOver;
  }

  retryAtOnce(): void {
    this.#retry.reset();
  }

  poll(): void {
    this.plan = this.#running?.readAhead.status();
    // A failure may lie far ahead in the WAL, so the first good steps prove little.
    if (this.plan && (this.plan.idle || this.plan.scannedLsn > this.#failedAt)) this.#recover();
  }

  /** With no orders, there is to be no planner. */
  async direct(orders: Orders | undefined): Promise<void> {
    const running = this.#running;
    // A planner only goes forward.
    if (
      running &&
      orders?.identity === running.orders.identity &&
      orders.course.position >= running.orders.course.position
    ) {
      running.orders = orders;
      return running.readAhead.steer(orders.course);
    }
    running?.controller.abort();
    running?.readAhead.stop();
    await running?.ended;
    if (!orders) this.#recover();
    else if (this.#retry.isOver) this.#start(orders);
  }

  #start(orders: Orders): void {
    const readAhead = new ReadAhead(orders.course);
    const controller = new AbortController();
    const restoreCommand = this.#mayFetch ? orders.request.restoreCommand : undefined;
    const ended = readAhead
      .run({ ...orders.request, restoreCommand }, { ...this.#job, signal: controller.signal })
      .catch((error) => {
        if (controller.signal.aborted) return;
        this.failures++;
        if (error instanceof WalaheadError && error.code === "FILE_USED_UP") {
          this.#mayFetch = false;
          return this.#job.onWarning?.(`${error.message} It is not run again.`);
        }
        this.failure = `reading ahead failed, and will be retried: ${messageOf(error)}`;
        this.#failedAt =
          (readAhead.status()?.scannedLsn ?? orders.course.position) + PAST_FAILURE_BYTES;
        this.#retry.fail();
      })
      .finally(() => {
        this.#earlierTotals = addTotals(this.#earlierTotals, readAhead.status());
        this.#running = this.plan = undefined;
        readAhead.close();
      });
    this.#running = { readAhead, orders, controller, ended };
  }

  #recover(): void {
    this.failure = undefined;
    this.#retry.reset();
  }
}
