// One run of `recover`, as the cluster's owner: prepare, change, watch, take back.

import { setTimeout as sleep } from "node:timers/promises";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { Handle } from "../core/bindings/runtime.js";
import { refusal } from "../core/errors.js";
import { closeHandle } from "../core/handle.js";
import { becomeOwnerOf } from "../core/owner.js";
import { resolveCluster } from "../postgres/cluster.js";
import { explainCluster, Monitor } from "../postgres/monitor.js";
import { releaseOf } from "../postgres/releases.js";
import { goalOf } from "./cluster.js";
import {
  endsAsAsked,
  figuresOf,
  howToGoOn,
  lastPromotion,
  readOutcome,
  whyStopped,
} from "./ending.js";
import { Journal } from "./journal.js";
import { needsRecovery } from "./plan.js";
import { logFileOf, type Prepared, prepare } from "./prepare.js";
import { holdRestoreProgram, startServer } from "./programs.js";
import { ServerLog } from "./server-log.js";
import type { Listener, RecoverResult, RecoverStep, Request } from "./types.js";
import { signalServer, Watch } from "./watch.js";

/** A run that was killed a moment ago may not have gone yet. */
const LOCK_PATIENCE_MS = 2000;
const POLL_MS = 20;
const FORECAST_SECONDS = 0.15;

/** For a process of our own. */
export async function actAsOwner({ pgdata, dryRun }: Request): Promise<void> {
  if (dryRun) await import("./predict.js");
  holdRestoreProgram();
  becomeOwnerOf(resolveCluster(pgdata));
  // The owner may have no right to be where we were started.
  process.chdir("/");
}

async function lock(pgdata: string): Promise<Handle> {
  for (
    const deadline = performance.now() + LOCK_PATIENCE_MS;
    performance.now() < deadline;
    await sleep(POLL_MS)
  ) {
    const handle = addon().lockFolder(pgdata);
    if (handle) return handle;
  }
  throw refusal(`another walahead recover is at work in ${pgdata}. Watch it with walahead status.`);
}

class Run {
  readonly #request: Request;
  readonly #listener: Listener;
  readonly #pgdata: string;
  readonly #journal: Journal;
  readonly #steps: RecoverStep[] = [];
  readonly #began = performance.now();
  #monitor: Monitor;

  constructor(request: Request, pgdata: string, listener: Listener) {
    const onStep = (step: RecoverStep): void => {
      this.#steps.push(step);
      listener.onStep?.(step);
    };
    this.#request = request;
    this.#listener = { ...listener, onStep };
    this.#pgdata = pgdata;
    this.#journal = new Journal(pgdata);
    this.#monitor = this.#openMonitor([], false);
  }

  #openMonitor(wal: string[], usesSql: boolean): Monitor {
    const { signal, onVerbose } = this.#listener;
    return new Monitor({
      pgdata: this.#pgdata,
      wal,
      usesSql,
      forecastSeconds: FORECAST_SECONDS,
      signal,
      onVerbose,
    });
  }

  close(): void {
    this.#monitor.close();
  }

  get #seconds(): number {
    return (performance.now() - this.#began) / 1000;
  }

  async result(): Promise<RecoverResult> {
    const { dryRun = false } = this.#request;
    let server = await this.#monitor.look();
    while (server.phase === "stopping") server = await this.#monitor.lookAfter(POLL_MS);
    this.#listener.onVerbose?.(explainCluster(server));
    if (server.state === "stopped" && !addon().isStopped(this.#pgdata)) {
      throw refusal(
        `the postmaster.pid of ${this.#pgdata} names a server that may be running elsewhere, as in another container. Run this there. If it is a copy of a running cluster, remove that file.`,
      );
    }
    const reached =
      server.state === "primary" ? await this.#alreadyOpen(server) : await this.#recover(server);
    return { ...reached, steps: this.#steps, dryRun };
  }

  async #alreadyOpen(server: ServerSnapshot) {
    const { dryRun } = this.#request;
    const promotion = await readOutcome(server, true);
    const { words, isRecent, reason } = lastPromotion(this.#pgdata, promotion?.timeline);
    const isOurs = this.#journal.entry?.promotes || isRecent;
    const figures = await figuresOf(server, isOurs ? promotion : undefined);
    // The same command may be given again, after a run that died.
    if (!endsAsAsked(this.#request, isOurs ? reason : "", figures.lastCommitTime)) {
      throw refusal(
        `the server of ${this.#pgdata} is open, so it cannot recover to that target.${words} Restore a base backup to another folder.`,
      );
    }
    const seconds = this.#seconds;
    if (!dryRun) await this.#finish(server);
    const next = `The server was open already.${words}`;
    return {
      outcome: "open",
      seconds,
      ...figures,
      timeline: promotion?.timeline ?? null,
      isRunning: true,
      next,
    } as const;
  }

  async #recover(found: ServerSnapshot) {
    const journal = this.#journal;
    const earlier = journal.entry;
    const { dryRun } = this.#request;
    // A running server may have the settings of a run that died.
    const goesOn =
      found.state !== "stopped" &&
      journal.isPending &&
      earlier &&
      (earlier.shortcut || Object.keys(earlier.chosen).length > 0);
    if (!goesOn && !dryRun) this.#takeBack({ keepsFolder: found.state !== "stopped" });
    const prepared = await prepare(
      this.#request,
      found,
      journal,
      earlier?.asked ?? {},
      this.#listener,
    );
    if (goesOn)
      prepared.steps = [
        { action: "join", title: "Go on where an earlier walahead recover was interrupted." },
      ];
    for (const step of prepared.steps) this.#listener.onStep?.(step);
    if (dryRun) {
      const { predict } = await import("./predict.js");
      const predicted = await predict(prepared.cluster, prepared, this.#request, this.#listener);
      return {
        outcome: prepared.outcome,
        endLsn: null,
        lastCommitTime: null,
        timeline: null,
        isRunning: found.state !== "stopped",
        ...predicted,
      };
    }
    if (!goesOn) this.#apply(prepared);
    else signalServer(this.#pgdata, "SIGHUP");
    return this.#see(found, prepared);
  }

  #apply({ cluster, asked, chosen, shortcut, outcome, isManaged }: Prepared): void {
    if (isManaged || !needsRecovery(cluster)) return;
    const isCrash = !cluster.recovery.restores;
    this.#journal.write({
      asked,
      chosen,
      goal: goalOf(cluster),
      shortcut,
      isCrash,
      promotes: outcome === "open" && (!isCrash || shortcut !== undefined),
    });
    if (!cluster.recovery.isStandby && (!isCrash || shortcut)) this.#journal.markSignal(cluster);
    if (cluster.isRunning) signalServer(this.#pgdata, "SIGHUP");
  }

  async #see(found: ServerSnapshot, { cluster, commandLine, wal, outcome }: Prepared) {
    const [pgdata, journal] = [this.#pgdata, this.#journal];
    const promotes = cluster.recovery.restores || journal.entry?.promotes;
    const logFile = logFileOf(this.#request, pgdata);
    const log = commandLine
      ? new ServerLog(pgdata, logFile)
      : ServerLog.of(pgdata, addon().postmasterOf(pgdata) ?? undefined);
    let started: ReturnType<typeof startServer> | undefined;
    try {
      started = commandLine && startServer(commandLine, logFile);
    } catch (error) {
      journal.takeBack();
      throw error;
    }
    // The checkpoint that ends a crash recovery removes the WAL that tells.
    const afterCrash = !promotes && needsRecovery(cluster) ? readOutcome(found) : undefined;
    this.#monitor.close();
    // Only a server that stays in recovery is asked, so that no refused login is in a restore's log.
    const monitor = this.#openMonitor(wal, outcome !== "open");
    this.#monitor = monitor;

    const ending = await new Watch({ monitor, journal, log, wal, outcome, started }, this.#listener)
      .untilEnd()
      .catch((error) => {
        // A restore that goes on must keep its proof of the end.
        if (cluster.recovery.isStandby && error.code !== "ABORTED") this.#takeBack();
        throw error;
      });
    const seconds = this.#seconds;
    const isRunning = ending.outcome !== "stopped";
    const server = isRunning ? ending.server : await monitor.look();
    const read =
      ending.outcome === "open" && !promotes
        ? await afterCrash
        : await readOutcome(server, ending.outcome === "open");
    const figures = await figuresOf(server, read);
    log.read(this.#listener);
    if (ending.outcome === "open") await this.#finish(server);
    else
      this.#takeBack({
        keepsFolder: isRunning && !cluster.recovery.isStandby && ending.outcome === "paused",
      });

    const isAtTarget =
      log.includes("shutdown at recovery target") ||
      (read?.isAtTarget && !log.includes("shutdown request"));
    const hasShutDown =
      cluster.recovery.target?.shutsDown &&
      server.control.state === "shut-down-in-recovery" &&
      isAtTarget;
    if (ending.outcome === "stopped" && !hasShutDown) throw whyStopped(server, log);
    const delayed =
      ending.outcome === "caught-up" && cluster.recovery.isDelayed
        ? "It holds back later commits, as recovery_min_apply_delay asks."
        : null;
    const reached = ending.outcome === "stopped" ? "paused" : ending.outcome;
    return {
      outcome: reached,
      seconds,
      ...figures,
      isRunning,
      next: reached === "paused" ? howToGoOn(pgdata, isRunning) : delayed,
    };
  }

  #takeBack(options?: { keepsFolder: boolean }): void {
    const hasChanges = this.#journal.entry !== undefined;
    this.#journal.takeBack(options);
    if (hasChanges) signalServer(this.#pgdata, "SIGHUP");
  }

  /** For a server that is open. */
  async #finish(server: ServerSnapshot): Promise<void> {
    const { entry } = this.#journal;
    const timeline =
      entry?.promotes &&
      !releaseOf(server.control.version).rewindsAfterPromotion &&
      (await readOutcome(server, true))?.timeline;
    if (entry && timeline && server.control.timeline < timeline) {
      const title = `The server is open. Hurry its first checkpoint, since until then the pg_rewind of PostgreSQL ${server.control.version} cannot see the new timeline.`;
      this.#listener.onStep?.({ action: "checkpoint", title });
      this.#journal.write({ ...entry, asked: {}, chosen: { checkpoint_completion_target: "0" } });
      signalServer(this.#pgdata, "SIGHUP");
      for (let now = server; now.state === "primary" && now.control.timeline < timeline; )
        now = await this.#monitor.lookAfter(POLL_MS);
    }
    this.#takeBack();
  }
}

export async function runRecovery(request: Request, listener: Listener): Promise<RecoverResult> {
  const pgdata = resolveCluster(request.pgdata);
  const held = request.dryRun ? undefined : await lock(pgdata);
  let run: Run | undefined;
  try {
    run = new Run(request, pgdata, listener);
    return await run.result();
  } finally {
    run?.close();
    if (held) closeHandle(held);
  }
}
