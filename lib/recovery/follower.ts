// Watches a server, and steers the read planner from what it sees. The planner has its own thread,
// so a slow query never leaves the disk idle.

import type { ReadAheadRequest } from "../core/bindings/planner.js";
import { messageOf } from "../core/errors.js";
import { Bell, Renewed } from "../core/timing.js";
import { defaultMaxCache } from "../linux/free-memory.js";
import { explainCluster, explainPosition } from "../postgres/explain-watch.js";
import { aimOf } from "../postgres/recovery-target.js";
import { type RedoSettings, readRedoSettings } from "../postgres/redo-settings.js";
import { type Observation, ServerWatch } from "../postgres/watch.js";
import { SQL_PATIENCE_MS } from "../status/evidence.js";
import type { RestoreStatus } from "../supply/spool-status.js";
import { configuresRestore, readRestoreStatus } from "../supply/spool-status.js";
import { Advisor, PREFETCH_REMINDER } from "./advisor.js";
import { BorrowedCommand } from "./borrowed-command.js";
import { explainMaxCache, explainPlan, explainTaken, Narrator, OUTGROWN } from "./explain.js";
import {
  changesBetween,
  type FollowEvent,
  type FollowStatus,
  type WarningKind,
} from "./follow-status.js";
import { type Orders, PlannerKeeper } from "./planner-keeper.js";
import { ProgressKeeper } from "./progress-keeper.js";

/** A busy planner learns the position this often. */
const STEP_MS = 50;
/** Between looks at a server that replays WAL as fast as it arrives. */
const CAUGHT_UP_POLL_MS = 200;
/** Between looks at a server that does nothing. This sets what `follow` costs when idle. */
const IDLE_POLL_MS = 500;
/** Replay that has not moved for this long is at rest. */
const AT_REST_MS = 2000;
/** The server's settings files are read again this often. */
const RENEWAL_MS = 2000;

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
  readonly #planner: PlannerKeeper;
  readonly #progress: ProgressKeeper;
  readonly #borrowed: BorrowedCommand;
  readonly #bell = new Bell();
  /** What was last said to be taken from the cluster. */
  #taken: string | undefined;
  #seen: Observation;
  #movedAt = performance.now();
  #restore: RestoreStatus | null;
  /** Only at our start. A server that stops later may be making way for an unmount. */
  #warmsStoppedServer: boolean;
  /** Why the data directory cannot be read. */
  #trouble: string | undefined;
  readonly #defaultMaxCache = new Renewed(defaultMaxCache, 5 * RENEWAL_MS);
  readonly #settings: Renewed<RedoSettings> = new Renewed(
    () => readRedoSettings(this.#options.request.pgdata, this.#seen.control.version),
    RENEWAL_MS,
  );
  readonly #expectsSpool = new Renewed(
    () => configuresRestore(this.#options.request.pgdata),
    RENEWAL_MS,
  );

  /** Throws if there is no data directory to follow. */
  constructor(options: FollowerOptions) {
    const { request, dsn, onWarning, onVerbose } = options;
    this.#options = options;
    this.#watch = new ServerWatch(request.pgdata, { dsn, assumeVersion: request.assumeVersion });
    this.#seen = this.#watch.observe();
    this.#warmsStoppedServer = this.#seen.state === "stopped";
    this.#restore = readRestoreStatus(request.pgdata, null);
    this.#advisor = new Advisor(request.pgdata, this.#watch, onWarning);
    this.#progress = new ProgressKeeper(request, this.#watch, this.#seen, options.signal);
    this.#borrowed = new BorrowedCommand(request.pgdata);
    this.#narrator = new Narrator(onVerbose);
    this.#planner = new PlannerKeeper({ onWarning, onVerbose });
  }

  /** Returns once the signal has been aborted, and everything is closed. */
  async run(): Promise<void> {
    const { signal, onEvent } = this.#options;
    signal.addEventListener("abort", () => this.#bell.ring(), { once: true });
    try {
      this.#explain();
      await this.#planner.direct(this.#orders());
      changesBetween(undefined, this.#seen).forEach((event) => void onEvent(event));
      await this.#keepWatching();
      if (this.#seen.sample?.recoveryPrefetch === "off") {
        onEvent({ kind: "reminder", message: PREFETCH_REMINDER });
      }
    } finally {
      await this.#planner.direct(undefined);
      await this.#progress.close();
      this.#watch.close();
    }
  }

  status(): FollowStatus {
    const { state, position, source, timeline, sample } = this.#seen;
    const { plan, totals, failures } = this.#planner;
    const beyondReplay = (lsn: bigint): number => Math.max(0, Number(lsn - position));
    const received = sample?.receiveLsn === undefined ? null : beyondReplay(sample.receiveLsn);
    return {
      ...this.#progress.progress,
      state,
      replayLsn: position,
      source,
      timeline,
      // With no WAL arriving, a lag of 0 would say that all is well.
      lagBytes: received === 0 && !this.#watch.stream().streams ? null : received,
      aheadBytes: plan ? beyondReplay(plan.warmedLsn) : 0,
      ...totals,
      pendingBlocks: plan?.pendingBlocks ?? 0,
      horizonBytes: plan?.horizonBytes ?? this.#currentMaxCache(),
      idle: plan?.idle ?? !this.#hasWork(),
      failures,
      restore: this.#restore,
      warnings: [...this.#advisor.active],
    };
  }

  async #keepWatching(): Promise<void> {
    const { signal, onLook } = this.#options;
    while (!signal.aborted) {
      // Sleeping first lets the planner begin before pg is loaded.
      await this.#bell.wait(this.#pollInterval());
      if (!signal.aborted) await this.#askServer();
      if (signal.aborted) return;
      this.#look();
      await this.#planner.direct(this.#orders());
      await this.#progress.look(this.#seen, this.#planner.plan);
      onLook();
    }
  }

  async #askServer(): Promise<void> {
    let isWaiting = true;
    const patience = this.#bell.wait(SQL_PATIENCE_MS);
    void this.#watch.refresh().then(() => isWaiting && this.#bell.ring());
    await patience;
    isWaiting = false;
  }

  #look(): void {
    const before = this.#seen;
    try {
      this.#seen = this.#watch.observe();
      this.#trouble = undefined;
    } catch (error) {
      // The data directory may be gone for a while, as when a standby is being cloned anew.
      const { position, timeline, control } = before;
      this.#seen = { state: "stopped", source: "control", position, timeline, control };
      this.#watch.close();
      this.#trouble = `${messageOf(error)} Waiting for it.`;
    }
    const now = this.#seen;
    if (now.position !== before.position || now.state !== before.state) {
      this.#movedAt = performance.now();
    }
    // A server that has started may have been given settings on its command line.
    if (now.startup !== before.startup || now.source !== before.source) this.#settings.forget();
    this.#planner.poll();
    if (now.state !== "stopped" || this.#planner.plan?.idle) this.#warmsStoppedServer = false;
    for (const event of changesBetween(before, now)) this.#options.onEvent(event);
    this.#restore = readRestoreStatus(this.#options.request.pgdata, this.#restore);
    this.#takeFromCluster();
    this.#advisor.set("failure", this.#trouble ?? this.#planner.failure);
    this.#advisor.review(now, this.#planner.plan, {
      hasSpool: this.#restore !== null,
      prefetches: this.#hasWork() && this.#prefetches(),
    });
    this.#explain();
  }

  #takeFromCluster(): void {
    if (!this.#hasWork()) return;
    const { request, onEvent } = this.#options;
    const settings = this.#settings.get();
    const isBlind = request.paths.length === 1 && request.restoreCommand === undefined;
    const restores = isBlind && !this.#expectsSpool.get() && this.#progress.isRestoring;
    this.#borrowed.review(
      this.#seen,
      restores ? settings.restoreCommand : undefined,
      this.#progress.progress.cause,
    );
    const message = explainTaken(settings, this.#seen.control, request.timeline, this.#borrowed);
    if (message !== this.#taken) onEvent({ kind: "settings", message });
    this.#taken = message;
  }

  #explain(): void {
    const { request, maxCache } = this.#options;
    this.#narrator.tell("cluster", explainCluster(request.pgdata, this.#seen));
    this.#narrator.tell("position", explainPosition(this.#seen, this.#watch.session.refusal));
    this.#narrator.tell("memory", explainMaxCache(this.#currentMaxCache(), maxCache !== undefined));
    const { plan } = this.#planner;
    if (plan) this.#narrator.tell("plan", explainPlan(plan));
    if (plan?.outgrown) this.#narrator.tell("outgrown", OUTGROWN);
  }

  #pollInterval(): number {
    if (!this.#hasWork()) return IDLE_POLL_MS;
    const { plan, isBackingOff } = this.#planner;
    if (!plan) return isBackingOff ? IDLE_POLL_MS : STEP_MS;
    if (!plan.idle) return STEP_MS;
    if (performance.now() - this.#movedAt > AT_REST_MS) return IDLE_POLL_MS;
    const isBehind = plan.scannedLsn - this.#seen.position > this.#seen.control.segmentSize;
    return plan.horizonFull || isBehind ? STEP_MS : CAUGHT_UP_POLL_MS;
  }

  #hasWork(): boolean {
    const { state, directIo } = this.#seen;
    // With direct I/O our reads would only take the disk's time from the server.
    return state === "stopped" ? this.#warmsStoppedServer : state === "recovering" && !directIo;
  }

  #orders(): Orders | undefined {
    if (!this.#hasWork()) return undefined;
    const { request, maxCache } = this.#options;
    const { position, source, timeline, control } = this.#seen;
    const settings = this.#settings.get();
    const { sharedBuffers, lookahead, syncs, isStandby } = settings;
    const aim = aimOf(settings, control);
    const restoreCommand = this.#restoreCommand();
    const wanted = {
      timeline: request.timeline ?? aim.timeline,
      timelineIsClusters: request.timeline === undefined,
      recoveryTarget: aim.target?.inWal,
    };
    return {
      request: { ...request, ...wanted, restoreCommand, maxCache, sharedBuffers },
      course: {
        position,
        vaguePosition: source !== "sql",
        lookahead: this.#prefetches() ? lookahead : 0,
        syncsAtEnd: syncs && !isStandby,
      },
      // Past a timeline switch, a planner may have read abandoned WAL.
      identity: [
        control.systemId,
        timeline,
        sharedBuffers,
        restoreCommand,
        wanted.timeline,
        aim.target?.text,
      ].join(),
    };
  }

  /** Until replay is seen, the files may not yet hold the server's command line. */
  #prefetches(): boolean {
    const { source, sample } = this.#seen;
    if (sample) return (sample.recoveryPrefetch ?? "off") !== "off";
    return source !== "control" && this.#settings.get().prefetches;
  }

  /** The spool of walahead-restore lies in pg_wal, where the planner finds it like any other WAL. */
  #restoreCommand(): string | undefined {
    const given = this.#options.request.restoreCommand;
    if (this.#restore) return undefined;
    if (given === undefined) return this.#borrowed.command;
    if (!this.#expectsSpool.get()) return given;
    this.#narrator.tell(
      "fetching",
      "the server uses walahead-restore, so --restore-command is not run",
    );
    return undefined;
  }

  #currentMaxCache(): number {
    return this.#options.maxCache ?? this.#planner.plan?.maxCache ?? this.#defaultMaxCache.get();
  }
}
