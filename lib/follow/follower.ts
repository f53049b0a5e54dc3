// The loop of `follow`: it looks at the server, hands each look to the core's driver, and says what
// has changed. The data directory may come and go, as when a standby is cloned anew.

import { setTimeout as sleep } from "node:timers/promises";
import { FollowWarnings, PREFETCH_REMINDER, type WarningKind } from "../advice/warnings.js";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { ReadAheadStatus } from "../core/bindings/read-ahead.js";
import { messageOf } from "../core/errors.js";
import type { Parsed } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { explainCluster, explainPosition, Monitor } from "../postgres/monitor.js";
import { releaseOf } from "../postgres/releases.js";
import { clusterRestoreCommand } from "../postgres/settings.js";
import { progressOf, type RecoveryProgress, UNKNOWN_PROGRESS } from "../status/progress.js";
import { explainMaxCache, explainPlan, explainTaken, OUTGROWN, onChange } from "./explain.js";
import { changesBetween, type FollowEvent, type FollowStatus } from "./follow-status.js";
import { ReadAhead, type readAheadSchema } from "./read-ahead.js";

/** A busy planner learns the position this often. */
const STEP_MS = 50;
/** Between looks at a server that replays WAL as fast as it arrives. */
const CAUGHT_UP_POLL_MS = 200;
/** Between looks at a server that does nothing. This sets what `follow` costs when idle. */
const IDLE_POLL_MS = 500;
/** Replay that has not moved for this long is at rest. */
const AT_REST_MS = 2000;
const FORECAST_SECONDS = 0.15;

const NO_PROGRESS: RecoveryProgress = { ...UNKNOWN_PROGRESS, phase: "stopped" };

export interface FollowerOptions extends Parsed<typeof readAheadSchema> {
  pgdata: string;
  dsn?: string;
  /** These must not throw. */
  onEvent(event: FollowEvent): void;
  onWarning(message: string, kind?: WarningKind): void;
  onVerbose?(message: string): void;
}

export class Follower {
  readonly #options: FollowerOptions;
  readonly #readAhead: ReadAhead;
  readonly #monitor: Monitor;
  readonly #explain: ReturnType<typeof onChange>;
  readonly #announce: ReturnType<typeof onChange>;
  #warnings: FollowWarnings;
  /** Undefined while the data directory cannot be read. */
  #server: ServerSnapshot | undefined;
  #reading: ReadAheadStatus;
  #progress = NO_PROGRESS;
  #movedAt = performance.now();
  #maxCache: number;
  /** What was last said of why there is no data directory. */
  #absence: string | undefined;

  constructor(options: FollowerOptions) {
    this.#options = options;
    this.#readAhead = new ReadAhead({ ...options, reader: "follow" });
    this.#monitor = new Monitor({
      ...options,
      samplesSparsely: true,
      forecastSeconds: FORECAST_SECONDS,
    });
    this.#explain = onChange(options.onVerbose);
    this.#announce = onChange((message) => options.onEvent({ kind: "settings", message }));
    this.#warnings = new FollowWarnings(options.onWarning);
    this.#reading = this.#readAhead.poll();
    this.#maxCache = options.maxCache ?? addon().defaultMaxCache();
  }

  /** Rejects if there is no data directory to follow, and no sign that one is on its way. */
  async begin(): Promise<void> {
    // Asked before and after, since the directory may be finished, or removed, in between.
    const isUnfinished = () => addon().whyUnfinished(this.#options.pgdata) !== null;
    const wasUnfinished = isUnfinished();
    // The first reads do not wait for a connection.
    await this.#look({ isFirst: true }).catch((error) => {
      if (!wasUnfinished && !isUnfinished()) throw error;
      this.#reportAbsence(error);
    });
  }

  /** Any file may vanish between two reads, so no error ends it. */
  async runUntil(signal: AbortSignal, onLook: () => void): Promise<void> {
    while (await sleep(this.#pollInterval(), true, { signal }).catch(() => false)) {
      await this.#look().catch((error) => this.#reportAbsence(error));
      onLook();
    }
    this.#reading = this.#readAhead.poll();
    const server = this.#server;
    if (
      server?.source === "sql" &&
      !server.prefetches &&
      releaseOf(server.control.version).hasPrefetcher
    )
      this.#options.onEvent({ kind: "reminder", message: PREFETCH_REMINDER });
  }

  close(): void {
    this.#readAhead.close();
    this.#monitor.close();
    this.#reading = { ...this.#reading, plan: undefined };
  }

  status(): FollowStatus {
    // 0 is no server's LSN, and no server's timeline.
    const {
      state = "stopped",
      position = 0n,
      source = "control",
      timeline = 0,
    } = this.#server ?? {};
    const { plan, totals, failures, hasWork, awaitsTurn } = this.#reading;
    return {
      ...this.#progress,
      ...{ state, replayLsn: position, source, timeline },
      aheadBytes: plan ? Math.max(0, Number(plan.warmedLsn - position)) : 0,
      ...totals,
      pendingBlocks: plan?.pendingBlocks ?? 0,
      horizonBytes: plan?.horizonBytes ?? this.#maxCache,
      idle: plan?.idle ?? (!hasWork || awaitsTurn),
      failures,
      restore: this.#server?.restore ?? null,
      warnings: [...this.#warnings.active],
    };
  }

  async #look({ isFirst = false } = {}): Promise<void> {
    const { pgdata, onEvent } = this.#options;
    const looking = this.#monitor.look(isFirst ? 0 : undefined);
    const server = await looking.finally(() => this.#readAhead.update(this.#monitor));
    if (server.generation !== this.#server?.generation) {
      const { version, systemId } = server.control;
      if (this.#options.clusterRestoreCommand) clusterRestoreCommand(pgdata, version);
      this.#forgetCluster();
      this.#warnings = new FollowWarnings(this.#options.onWarning);
      const message = `${pgdata} now holds PostgreSQL ${version}, system identifier ${systemId}`;
      if (!isFirst) onEvent({ kind: "directory", message });
    }
    const before = this.#server;
    if (server.position !== before?.position || server.state !== before.state)
      this.#movedAt = performance.now();
    this.#server = server;
    this.#reading = this.#readAhead.poll();
    this.#maxCache = this.#reading.plan?.maxCache ?? this.#maxCache;
    this.#progress = progressOf(server, this.#monitor.estimate({ forecastsInBackground: true }));
    for (const event of changesBetween(before, server)) onEvent(event);
    this.#warnings.review(server, this.#reading);
    this.#narrate(server);
  }

  #forgetCluster(): void {
    const server = this.#server;
    if (!server) return;
    for (const event of changesBetween(server, { ...server, state: "stopped" }))
      this.#options.onEvent(event);
    this.#server = undefined;
    this.#progress = NO_PROGRESS;
    this.#warnings = new FollowWarnings(this.#options.onWarning);
  }

  /** It is one warning, but each new reason belongs in the log. */
  #reportAbsence(error: unknown): void {
    const { pgdata, onEvent } = this.#options;
    this.#forgetCluster();
    this.#reading = this.#readAhead.poll();
    const unfinished = addon().whyUnfinished(pgdata);
    const message = unfinished
      ? spelled`${pgdata} ${unfinished}. Waiting for a cluster there; unless one is being cloned or restored, check --pgdata.`
      : `${messageOf(error)} Waiting for it.`;
    if (this.#warnings.active.has("failure") && message !== this.#absence)
      onEvent({ kind: "directory", message });
    this.#warnings.set("failure", message);
    this.#absence = message;
  }

  #narrate(server: ServerSnapshot): void {
    const { timeline, maxCache, clusterRestoreCommand, restoreCommand } = this.#options;
    const { plan, hasWork } = this.#reading;
    const usesCommand = clusterRestoreCommand === true && !server.usesWalaheadRestore;
    if (hasWork)
      this.#announce(`${server.generation}`, explainTaken(server.settings, timeline, usesCommand));
    this.#explain("cluster", explainCluster(server));
    this.#explain("position", explainPosition(server));
    this.#explain("memory", explainMaxCache(this.#maxCache, maxCache !== undefined));
    if (server.usesWalaheadRestore && (clusterRestoreCommand || restoreCommand))
      this.#explain("fetching", "the server uses walahead-restore, so no restore command is run");
    if (plan) this.#explain("plan", explainPlan(plan, this.#reading));
    if (plan?.outgrown) this.#explain("outgrown", OUTGROWN);
  }

  #pollInterval(): number {
    const { plan, hasWork, awaitsTurn, failure } = this.#reading;
    if (!this.#server || !hasWork || awaitsTurn) return IDLE_POLL_MS;
    if (!plan) return failure ? IDLE_POLL_MS : STEP_MS;
    if (!plan.idle) return STEP_MS;
    if (performance.now() - this.#movedAt > AT_REST_MS) return IDLE_POLL_MS;
    const { position, control } = this.#server;
    const isBehind = plan.scannedLsn - position > control.segmentSize;
    return plan.horizonFull || isBehind ? STEP_MS : CAUGHT_UP_POLL_MS;
  }
}
