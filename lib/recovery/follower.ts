// Watches a server, and steers the read planner from what it sees. The planner has its own thread,
// so a slow query never leaves the disk idle. The data directory may come and go, as when a standby
// is cloned anew.

import { messageOf } from "../core/errors.js";
import { Bell, Renewed } from "../core/timing.js";
import { defaultMaxCache } from "../linux/free-memory.js";
import { explainCluster, explainPosition } from "../postgres/explain-watch.js";
import { whyUnfinished } from "../postgres/unfinished-directory.js";
import { SQL_PATIENCE_MS } from "../status/evidence.js";
import { UNKNOWN_PROGRESS } from "../status/progress.js";
import { Advisor, PREFETCH_REMINDER } from "./advisor.js";
import { explainMaxCache, explainPlan, Narrator, OUTGROWN } from "./explain.js";
import {
  changesBetween,
  type FollowEvent,
  type FollowStatus,
  type WarningKind,
} from "./follow-status.js";
import { type ClusterOptions, FollowedCluster } from "./followed-cluster.js";
import { PlannerKeeper } from "./planner-keeper.js";

/** A busy planner learns the position this often. */
const STEP_MS = 50;
/** Between looks at a server that replays WAL as fast as it arrives. */
const CAUGHT_UP_POLL_MS = 200;
/** Between looks at a server that does nothing. This sets what `follow` costs when idle. */
const IDLE_POLL_MS = 500;
/** Replay that has not moved for this long is at rest. */
const AT_REST_MS = 2000;
const MEMORY_RENEWAL_MS = 10_000;

/** 0 is no server's LSN, and no server's timeline. */
const NOWHERE = { state: "stopped", position: 0n, source: "control", timeline: 0 } as const;

export interface FollowerOptions extends ClusterOptions {
  signal: AbortSignal;
  /** These must not throw. */
  onEvent(event: FollowEvent): void;
  onWarning(message: string, kind?: WarningKind): void;
  onVerbose?(message: string): void;
  onLook(): void;
}

export class Follower {
  readonly #options: FollowerOptions;
  readonly #advisor: Advisor;
  readonly #narrator: Narrator;
  readonly #planner: PlannerKeeper;
  readonly #bell = new Bell();
  readonly #defaultMaxCache = new Renewed(defaultMaxCache, MEMORY_RENEWAL_MS);
  /** Undefined while the data directory cannot be read. */
  #cluster: FollowedCluster | undefined;
  /** What was last said of why. */
  #absence: string | undefined;
  #movedAt = performance.now();

  /** Throws if there is no data directory to follow, and no sign that one is on its way. */
  constructor(options: FollowerOptions) {
    const { request, onWarning, onVerbose } = options;
    this.#options = options;
    this.#advisor = new Advisor(onWarning);
    this.#narrator = new Narrator(onVerbose);
    this.#planner = new PlannerKeeper({ onWarning, onVerbose });
    // Asked before and after, since the directory may be finished, or removed, in between.
    const wasUnfinished = whyUnfinished(request.pgdata);
    try {
      this.#cluster = new FollowedCluster(options, this.#narrator);
    } catch (error) {
      if (!wasUnfinished && !whyUnfinished(request.pgdata)) throw error;
    }
  }

  /** Returns once the signal has been aborted, and everything is closed. */
  async run(): Promise<void> {
    const { signal, onEvent } = this.#options;
    signal.addEventListener("abort", () => this.#bell.ring(), { once: true });
    try {
      if (this.#cluster) await this.#begin(this.#cluster);
      else await this.#look();
      await this.#keepWatching();
      if (this.#cluster?.seen.sample?.recoveryPrefetch === "off") {
        onEvent({ kind: "reminder", message: PREFETCH_REMINDER });
      }
    } finally {
      await this.#planner.direct(undefined);
      await this.#cluster?.close();
    }
  }

  status(): FollowStatus {
    const cluster = this.#cluster;
    const { state, position, source, timeline } = cluster?.seen ?? NOWHERE;
    const { plan, totals, failures } = this.#planner;
    const beyondReplay = (lsn: bigint): number => Math.max(0, Number(lsn - position));
    return {
      ...(cluster?.progress ?? { ...UNKNOWN_PROGRESS, phase: "stopped" }),
      state,
      replayLsn: position,
      source,
      timeline,
      aheadBytes: plan ? beyondReplay(plan.warmedLsn) : 0,
      ...totals,
      pendingBlocks: plan?.pendingBlocks ?? 0,
      horizonBytes: plan?.horizonBytes ?? this.#currentMaxCache(),
      idle: plan?.idle ?? !cluster?.hasWork,
      failures,
      restore: cluster?.restore ?? null,
      warnings: [...this.#advisor.active],
    };
  }

  async #keepWatching(): Promise<void> {
    const { signal, onLook } = this.#options;
    while (!signal.aborted) {
      // Sleeping first lets the planner begin before pg is loaded.
      await this.#bell.wait(this.#pollInterval());
      if (!signal.aborted && this.#cluster) await this.#askServer(this.#cluster);
      if (signal.aborted) return;
      await this.#look();
      onLook();
    }
  }

  async #askServer({ watch }: FollowedCluster): Promise<void> {
    let isWaiting = true;
    const patience = this.#bell.wait(SQL_PATIENCE_MS);
    void watch.refresh().then(() => isWaiting && this.#bell.ring());
    await patience;
    isWaiting = false;
  }

  /** Any file may vanish between two reads, so no error here ends `follow`. */
  async #look(): Promise<void> {
    const { request, onEvent } = this.#options;
    try {
      if (this.#cluster && (await this.#lookAgain(this.#cluster))) return;
      await this.#letGo();
      this.#cluster = new FollowedCluster(this.#options, this.#narrator);
      this.#absence = undefined;
      this.#advisor.forgetCluster();
      const { version, systemId } = this.#cluster.seen.control;
      const found = `PostgreSQL ${version}, system identifier ${systemId}`;
      onEvent({ kind: "directory", message: `${request.pgdata} now holds ${found}` });
      await this.#begin(this.#cluster);
    } catch (error) {
      await this.#letGo();
      this.#reportAbsence(error);
    }
  }

  /** It is one warning, but each new reason belongs in the log. */
  #reportAbsence(error: unknown): void {
    const { request, onEvent } = this.#options;
    const unfinished = whyUnfinished(request.pgdata);
    const message = unfinished
      ? `${request.pgdata} ${unfinished}. Waiting for a cluster there; unless one is being cloned or restored, check --pgdata.`
      : `${messageOf(error)} Waiting for it.`;
    const hasWarned = this.#advisor.set("failure", message);
    if (!hasWarned && message !== this.#absence) onEvent({ kind: "directory", message });
    this.#absence = message;
  }

  async #begin(cluster: FollowedCluster): Promise<void> {
    this.#explain(cluster);
    await this.#planner.direct(cluster.orders());
    changesBetween(undefined, cluster.seen).forEach((event) => void this.#options.onEvent(event));
  }

  /** False if the data directory has been replaced. */
  async #lookAgain(cluster: FollowedCluster): Promise<boolean> {
    const { onEvent } = this.#options;
    const before = cluster.seen;
    this.#planner.poll();
    if (!cluster.look(this.#planner.plan)) return false;
    const now = cluster.seen;
    if (now.position !== before.position || now.state !== before.state) {
      this.#movedAt = performance.now();
    }
    // What failed before the server started may have been a copy that was not whole yet.
    if (now.state !== before.state) this.#planner.retryAtOnce();
    for (const event of changesBetween(before, now)) onEvent(event);
    const taken = cluster.takeSettings();
    if (taken) onEvent({ kind: "settings", message: taken });
    this.#advisor.set("failure", this.#planner.failure);
    this.#advisor.review(cluster.circumstances(), this.#planner.plan);
    this.#explain(cluster);
    await this.#planner.direct(cluster.orders());
    await cluster.renewProgress(this.#planner.plan);
    return true;
  }

  /** Files that stayed open would keep the space of a removed directory from its successor. */
  async #letGo(): Promise<void> {
    const cluster = this.#cluster;
    if (!cluster) return;
    await this.#planner.direct(undefined);
    await cluster.close();
    this.#cluster = undefined;
    this.#advisor.forgetCluster();
    const stop = changesBetween(cluster.seen, { ...cluster.seen, state: "stopped" });
    for (const event of stop) this.#options.onEvent(event);
  }

  #explain({ seen, watch }: FollowedCluster): void {
    const { request, maxCache } = this.#options;
    this.#narrator.tell("cluster", explainCluster(request.pgdata, seen));
    this.#narrator.tell("position", explainPosition(seen, watch.session.refusal));
    this.#narrator.tell("memory", explainMaxCache(this.#currentMaxCache(), maxCache !== undefined));
    const { plan } = this.#planner;
    if (plan) this.#narrator.tell("plan", explainPlan(plan));
    if (plan?.outgrown) this.#narrator.tell("outgrown", OUTGROWN);
  }

  #pollInterval(): number {
    if (!this.#cluster?.hasWork) return IDLE_POLL_MS;
    const { plan, isBackingOff } = this.#planner;
    if (!plan) return isBackingOff ? IDLE_POLL_MS : STEP_MS;
    if (!plan.idle) return STEP_MS;
    if (performance.now() - this.#movedAt > AT_REST_MS) return IDLE_POLL_MS;
    const { position, control } = this.#cluster.seen;
    const isBehind = plan.scannedLsn - position > control.segmentSize;
    return plan.horizonFull || isBehind ? STEP_MS : CAUGHT_UP_POLL_MS;
  }

  #currentMaxCache(): number {
    return this.#options.maxCache ?? this.#planner.plan?.maxCache ?? this.#defaultMaxCache.get();
  }
}
