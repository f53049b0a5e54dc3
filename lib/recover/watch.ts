// Sees a recovery through: reads ahead for it, asks for the promotion, and notices its end.

import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEEP_IO_CONCURRENCY, whyPrefetchOffBeside } from "../advice/prefetch.js";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import { attempt, WalaheadError } from "../core/errors.js";
import { ReadAhead } from "../follow/read-ahead.js";
import { withConnection } from "../postgres/connection.js";
import type { Monitor } from "../postgres/monitor.js";
import { type RecoveryStatus, statusOf } from "../status/status.js";
import { stats } from "../wal/stats.js";
import { isAtTarget, pausedByHand } from "./joining.js";
import type { Journal } from "./journal.js";
import type { Plan } from "./plan.js";
import type { ServerLog } from "./server-log.js";
import type { Listener, Settings } from "./types.js";

export interface Watched {
  monitor: Monitor;
  journal: Journal;
  log: ServerLog;
  /** Archives. */
  wal: string[];
  outcome: Plan["outcome"];
  /** Set if we have started it. */
  started?: { hasEnded(): boolean };
}

export interface Ending {
  outcome: Plan["outcome"] | "stopped";
  server: ServerSnapshot;
}

/** Until the startup process is there, each moment counts: it is asked to promote before it replays. */
const STARTING_MS = 5;
const LOOK_MS = 50;
const STATUS_MS = 250;
/** Without SQL, a pause and the end of a stream are inferred from how the startup process sleeps. */
const SETTLED_MS = 500;
/** Time enough to have found the target in the WAL. */
const PAUSED_MS = 5000;
/** A standby tries its primary every 5 s. */
const NO_STREAM_MS = 16_000;

const DEEP_PREFETCH = {
  recovery_prefetch: "try",
  maintenance_io_concurrency: String(DEEP_IO_CONCURRENCY),
};

export function signalServer(pgdata: string, signal: "SIGHUP" | "SIGUSR1"): void {
  const pid = addon().postmasterOf(pgdata);
  if (pid) attempt(() => process.kill(pid, signal));
}

export class Watch {
  readonly #watched: Watched;
  readonly #listener: Listener;
  readonly #since = new Map<string, number>();
  /** The startup process that has been asked to promote. After a backend's crash there is another. */
  #asked: number | null = null;
  #hasPausedBySql = false;
  #wastesReads = false;
  /** For a standby: the end of the primary's WAL, or of the archive. */
  #goal: bigint | null = null;
  #statusDue = 0;

  constructor(watched: Watched, listener: Listener) {
    this.#watched = watched;
    this.#listener = listener;
  }

  async untilEnd(): Promise<Ending> {
    const { monitor, wal } = this.#watched;
    // Its troubles cost only time, and a promotion under way looks like one.
    const { onVerbose } = this.#listener;
    const readAhead = new ReadAhead({ wal, reader: "follow", onWarning: onVerbose, onVerbose });
    try {
      for (let server = await monitor.look(0); ; ) {
        readAhead.update(monitor);
        const outcome = await this.#review(server, readAhead);
        if (outcome) return { outcome, server };
        server = await monitor.lookAfter(server.startupPid ? LOOK_MS : STARTING_MS, 0);
      }
    } finally {
      readAhead.close();
    }
  }

  async #review(
    server: ServerSnapshot,
    readAhead: ReadAhead,
  ): Promise<Ending["outcome"] | undefined> {
    const { monitor, log, started } = this.#watched;
    if (server.state === "primary" && server.acceptsConnections) return "open";
    // Ours may have lost to a server that a killed run had just started.
    if (server.state === "stopped" && (started?.hasEnded() ?? true)) return "stopped";
    if (server.state !== "recovering") return undefined;
    await this.#takeShortcut(server);
    this.#tunePrefetcher(readAhead);
    const status = statusOf(server, monitor, { forecastsInBackground: true });
    if (performance.now() >= this.#statusDue) {
      this.#statusDue = performance.now() + STATUS_MS;
      log.read(this.#listener);
      this.#listener.onStatus?.(status);
    }
    if (server.phase !== "paused") this.#since.delete("paused by hand");
    if (this.#lasts("pause", server.phase === "paused", SETTLED_MS))
      return this.#judgePause(server);
    return server.settings.isStandby ? this.#judgeStandby(server, status) : undefined;
  }

  #lasts(what: string, holds: boolean, milliseconds: number): boolean {
    if (!holds) this.#since.delete(what);
    else if (!this.#since.has(what)) this.#since.set(what, performance.now());
    return performance.now() - (this.#since.get(what) ?? Number.POSITIVE_INFINITY) >= milliseconds;
  }

  #change(pgdata: string, chosen: Settings): void {
    const { journal } = this.#watched;
    if (journal.entry) journal.write({ ...journal.entry, chosen });
    signalServer(pgdata, "SIGHUP");
  }

  #askToPromote({ pgdata, startupPid }: ServerSnapshot): void {
    if (this.#asked === startupPid) return;
    this.#asked = startupPid;
    writeFileSync(join(pgdata, "promote"), "", { mode: 0o640 });
    signalServer(pgdata, "SIGUSR1");
  }

  async #takeShortcut(server: ServerSnapshot): Promise<void> {
    const { pgdata, startupPid, acceptsConnections } = server;
    const { shortcut, chosen } = this.#watched.journal.entry ?? {};
    if (!shortcut || !chosen || startupPid === null) return;
    this.#askToPromote(server);
    // The server removes the request when it has noticed it. A delay must not outlast its use.
    const { recovery_min_apply_delay: delay, ...others } = chosen;
    if (delay && !existsSync(join(pgdata, "promote"))) this.#change(pgdata, others);
    if (shortcut !== "sql" || !acceptsConnections || this.#hasPausedBySql) return;
    this.#hasPausedBySql = true;
    await withConnection({ pgdata, queryTimeoutSeconds: 5 }, (connection) =>
      connection.query("select pg_wal_replay_pause()"),
    ).catch(({ message }) =>
      this.#listener.onVerbose?.(`the checkpoint is waited for: ${message}`),
    );
  }

  /** Beside our merged reads, its single ones only use up the disk. It stands in if ours fail. */
  #tunePrefetcher(readAhead: ReadAhead): void {
    const { journal } = this.#watched;
    const { plan, failure } = readAhead.poll();
    if (plan) this.#wastesReads = whyPrefetchOffBeside(plan) !== undefined;
    const {
      recovery_prefetch: current,
      maintenance_io_concurrency: _,
      ...others
    } = journal.entry?.chosen ?? {};
    const wanted = failure && !this.#wastesReads ? DEEP_PREFETCH : { recovery_prefetch: "off" };
    if (!current || !this.#lasts("prefetch", wanted.recovery_prefetch !== current, SETTLED_MS))
      return;
    this.#change(journal.pgdata, { ...others, ...wanted });
    const title =
      current === "off"
        ? `Turn the server's own prefetcher on, and let it look far ahead, since reading ahead has failed: ${failure?.message}`
        : "Turn the server's own prefetcher off again.";
    this.#listener.onStep?.({ action: "prefetch", title });
  }

  async #judgePause(server: ServerSnapshot): Promise<"paused" | undefined> {
    const { monitor, outcome } = this.#watched;
    const hasArrived = await isAtTarget(monitor, server);
    if (this.#lasts("paused by hand", !hasArrived, PAUSED_MS)) throw pausedByHand();
    if (!hasArrived) return undefined;
    if (outcome !== "open" || server.settings.isStandby) return "paused";
    this.#askToPromote(server);
    return undefined;
  }

  /** Otherwise an archive that is down, or has a gap, looks like one that has no more. */
  async #endOfArchive({ pgdata, position, control }: ServerSnapshot): Promise<bigint> {
    const start = position - (position % BigInt(control.segmentSize));
    const { signal } = this.#listener;
    try {
      return (await stats(pgdata, { start, clusterRestoreCommand: true, signal })).endLsn;
    } catch (error) {
      if (!(error instanceof WalaheadError) || error.code === "ABORTED") throw error;
      if (error.code === "NOT_FOUND") return position;
      throw new WalaheadError(
        error.code,
        `the standby is running, but has not been seen to catch up: ${error.message}`,
      );
    }
  }

  async #judgeStandby(
    server: ServerSnapshot,
    status: RecoveryStatus,
  ): Promise<"caught-up" | undefined> {
    const { settings, isAsleep, streaming, position } = server;
    const { cause, primaryLsn, remedy } = status;
    if (this.#lasts("no stream", cause === "not-streaming" && settings.hasPrimary, NO_STREAM_MS))
      throw new WalaheadError(
        "SERVER",
        `the standby is running, but gets no WAL from its primary. ${remedy}`,
      );
    // A busy primary never stands still, so the goal is where it was at first.
    this.#goal ??= primaryLsn;
    if (streaming && !settings.target && this.#goal !== null && position >= this.#goal)
      return "caught-up";
    const waits = settings.hasPrimary
      ? streaming === true && (cause === "caught-up" || (settings.isDelayed && isAsleep))
      : isAsleep && (cause === "archive" || cause === "not-streaming");
    const isIdle = server.isConsistent && (waits || cause === "apply-delay");
    if (!this.#lasts("caught up", isIdle, SETTLED_MS)) return undefined;
    if (settings.hasPrimary || !settings.fetches || cause === "apply-delay") return "caught-up";
    this.#goal ??= await this.#endOfArchive(server);
    // Without SQL, the position is the start of a segment.
    return position + BigInt(server.control.segmentSize) >= this.#goal ? "caught-up" : undefined;
  }
}
