// Keeps the read planner ahead of a server. Two loops run side by side, so that a slow query never
// leaves the disk idle: one watches the server, and one steps the planner from what was last seen.

import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { messageOf } from "../core/errors.js";
import { Backoff, Bell, Renewed } from "../core/timing.js";
import { defaultMaxCache } from "../linux/free-memory.js";
import { type Observation, ServerWatch } from "../postgres/watch.js";
import type { RestoreStatus } from "../supply/spool-status.js";
import { configuresRestore, readRestoreStatus } from "../supply/spool-status.js";
import { Advisor, PREFETCH_REMINDER } from "./advisor.js";
import {
  explainCluster,
  explainMaxCache,
  explainPlan,
  explainPosition,
  Narrator,
} from "./explain.js";
import {
  addTotals,
  changesBetween,
  type FollowEvent,
  type FollowStatus,
  NO_TOTALS,
  type WarningKind,
} from "./follow-status.js";
import { ReadAhead } from "./read-ahead.js";

/** A busy planner learns the position this often. */
const STEP_MS = 50;
/** Between looks at a server that replays WAL as fast as it arrives. */
const CAUGHT_UP_POLL_MS = 200;
/** Between looks at a server that does nothing. This sets what `follow` costs when idle. */
const IDLE_POLL_MS = 500;
/** Replay that has not moved for this long is at rest. */
const AT_REST_MS = 2000;
/** A look waits no longer than this for SQL, and then goes by what it has. */
const SQL_PATIENCE_MS = 250;
/** Settings change; and free memory, as when the server first touches its shared buffers. */
const RENEWAL_MS = 10_000;

export interface FollowerOptions {
  request: ReadAheadRequest;
  dsn?: string;
  maxCache?: number;
  signal: AbortSignal;
  /** These must not throw. */
  onEvent(event: FollowEvent): void;
  onWarning(message: string, kind?: WarningKind): void;
  onVerbose?(message: string): void;
  onLook(): void;
}

export class Follower {
  readonly #options: FollowerOptions;
  readonly #watch: ServerWatch;
  readonly #advisor: Advisor;
  readonly #narrator: Narrator;
  readonly #watchBell = new Bell();
  readonly #stepBell = new Bell();
  readonly #retry = new Backoff(1000, 30_000);
  #seen: Observation;
  #movedAt = performance.now();
  /** The planner, and what was known at its latest step. */
  #planner: { readAhead: ReadAhead; seen: Observation; fetches: boolean } | undefined;
  #plan: ReadAheadStatus | undefined;
  /** Of the planners that have been closed. */
  #earlierTotals = NO_TOTALS;
  #failures = 0;
  #restore: RestoreStatus | null;
  /** Only at our start. A server that stops later may be making way for an unmount. */
  #warmsStoppedServer = true;
  readonly #defaultMaxCache = new Renewed(defaultMaxCache, RENEWAL_MS);
  readonly #expectsSpool = new Renewed(
    () => configuresRestore(this.#options.request.pgdata),
    RENEWAL_MS,
  );

  /** Throws if there is no data directory to follow. */
  constructor(options: FollowerOptions) {
    const { request, dsn, onWarning } = options;
    this.#options = options;
    this.#watch = new ServerWatch(request.pgdata, { dsn, assumeVersion: request.assumeVersion });
    this.#seen = this.#watch.observe();
    this.#restore = readRestoreStatus(request.pgdata, null);
    this.#advisor = new Advisor(request.pgdata, this.#watch, onWarning);
    this.#narrator = new Narrator(options.onVerbose);
  }

  /** Returns once the signal has been aborted, and everything is closed. */
  async run(): Promise<void> {
    const { signal, onEvent } = this.#options;
    const wake = (): void => {
      this.#watchBell.ring();
      this.#stepBell.ring();
    };
    signal.addEventListener("abort", wake, { once: true });
    try {
      this.#explain();
      const stepping = this.#keepStepping();
      changesBetween(undefined, this.#seen).forEach((event) => void onEvent(event));
      await Promise.all([stepping, this.#keepWatching()]);
      if (this.#seen.sample?.recoveryPrefetch === "off") {
        onEvent({ kind: "reminder", message: PREFETCH_REMINDER });
      }
    } finally {
      this.#watch.close();
    }
  }

  status(): FollowStatus {
    const { state, position, source, timeline, sample } = this.#seen;
    const plan = this.#plan;
    const beyondReplay = (lsn: bigint): number => Math.max(0, Number(lsn - position));
    return {
      state,
      replayLsn: position,
      source,
      timeline,
      lagBytes: sample?.receiveLsn === undefined ? null : beyondReplay(sample.receiveLsn),
      aheadBytes: plan ? beyondReplay(plan.warmedLsn) : 0,
      ...addTotals(this.#earlierTotals, plan),
      pendingBlocks: plan?.pendingBlocks ?? 0,
      horizonBytes: plan?.horizonBytes ?? this.#currentMaxCache(),
      idle: plan?.idle ?? !this.#hasWork(),
      failures: this.#failures,
      restore: this.#restore,
      warnings: [...this.#advisor.active],
    };
  }

  async #keepWatching(): Promise<void> {
    const { signal, onLook } = this.#options;
    while (!signal.aborted) {
      // Sleeping first lets the planner begin before pg is loaded.
      await this.#watchBell.wait(this.#pollInterval());
      if (!signal.aborted) await this.#askServer();
      if (signal.aborted) return;
      this.#look();
      this.#stepBell.ring();
      onLook();
    }
  }

  async #askServer(): Promise<void> {
    let isWaiting = true;
    const patience = this.#watchBell.wait(SQL_PATIENCE_MS);
    void this.#watch.refresh().then(() => isWaiting && this.#watchBell.ring());
    await patience;
    isWaiting = false;
  }

  #look(): void {
    const before = this.#seen;
    try {
      this.#seen = this.#watch.observe();
    } catch (error) {
      // The data directory may be gone for a while, as when a standby is being cloned anew.
      const { position, timeline, control } = before;
      this.#seen = { state: "stopped", source: "control", position, timeline, control };
      this.#watch.close();
      this.#advisor.set("failure", `${messageOf(error)} Waiting for it.`);
    }
    const now = this.#seen;
    if (now.position !== before.position || now.state !== before.state) {
      this.#movedAt = performance.now();
    }
    for (const event of changesBetween(before, now)) this.#options.onEvent(event);
    this.#restore = readRestoreStatus(this.#options.request.pgdata, this.#restore);
    this.#advisor.review(now, this.#plan, this.#restore !== null);
    this.#explain();
  }

  #explain(): void {
    const { request, maxCache } = this.#options;
    this.#narrator.tell("cluster", explainCluster(request.pgdata, this.#seen));
    this.#narrator.tell("position", explainPosition(this.#seen, this.#watch.session.refusal));
    this.#narrator.tell("memory", explainMaxCache(this.#currentMaxCache(), maxCache !== undefined));
    if (this.#plan) this.#narrator.tell("plan", explainPlan(this.#plan));
  }

  #pollInterval(): number {
    if (!this.#hasWork()) return IDLE_POLL_MS;
    if (!this.#plan) return this.#retry.isOver ? STEP_MS : IDLE_POLL_MS;
    if (!this.#plan.idle) return STEP_MS;
    if (performance.now() - this.#movedAt > AT_REST_MS) return IDLE_POLL_MS;
    return this.#plan.horizonFull ? STEP_MS : CAUGHT_UP_POLL_MS;
  }

  #hasWork(): boolean {
    const { state, directIo } = this.#seen;
    // With direct I/O our reads would only take the disk's time from the server.
    return state === "stopped" ? this.#warmsStoppedServer : state === "recovering" && !directIo;
  }

  async #keepStepping(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted) {
      if (this.#seen.state !== "stopped" || this.#plan?.idle) this.#warmsStoppedServer = false;
      if (!this.#hasWork()) this.#closePlanner();
      else if (this.#retry.isOver) await this.#step();
      if (this.#plan?.idle !== false && !signal.aborted)
        await this.#stepBell.wait(2 * IDLE_POLL_MS);
    }
    this.#closePlanner();
  }

  async #step(): Promise<void> {
    const { request, signal, onWarning, onVerbose } = this.#options;
    const seen = this.#seen;
    const fetches = this.#fetches();
    if (
      this.#planner &&
      !(continues(this.#planner.seen, seen) && this.#planner.fetches === fetches)
    ) {
      this.#closePlanner();
    }
    try {
      const readAhead =
        this.#planner?.readAhead ??
        new ReadAhead(fetches ? request : { ...request, restoreCommand: undefined });
      this.#planner = { readAhead, seen, fetches };
      const maxCache = this.#currentMaxCache();
      const step = { position: seen.position, maxCache, milliseconds: STEP_MS };
      this.#plan = await readAhead.step(step, { signal, onWarning, onVerbose });
      // A failure may lie far ahead in the WAL, so the first good steps prove little.
      if (this.#plan.idle) {
        this.#retry.reset();
        this.#advisor.set("failure", false);
      }
    } catch (error) {
      this.#closePlanner();
      if (signal.aborted) return;
      this.#failures++;
      this.#retry.fail();
      this.#advisor.set(
        "failure",
        `reading ahead failed, and will be retried: ${messageOf(error)}`,
      );
    }
  }

  /** The spool of walahead-restore lies in pg_wal, where the planner finds it like any other WAL. */
  #fetches(): boolean {
    if (this.#options.request.restoreCommand === undefined || this.#restore) return false;
    if (!this.#expectsSpool.get()) return true;
    this.#narrator.tell(
      "fetching",
      "the server uses walahead-restore, so --restore-command is not run",
    );
    return false;
  }

  #closePlanner(): void {
    this.#planner?.readAhead.close();
    this.#earlierTotals = addTotals(this.#earlierTotals, this.#plan);
    this.#planner = this.#plan = undefined;
  }

  #currentMaxCache(): number {
    return this.#options.maxCache ?? this.#defaultMaxCache.get();
  }
}

/** A planner only goes forward, and past a timeline switch it may have read abandoned WAL. */
function continues(before: Observation, now: Observation): boolean {
  return (
    now.position >= before.position &&
    now.timeline === before.timeline &&
    now.control.systemId === before.control.systemId
  );
}
