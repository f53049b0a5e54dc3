// All that `follow` knows of one data directory. Once that has been removed or replaced, none of it
// holds, so the whole is thrown away.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { Renewed } from "../core/timing.js";
import { configuresDirectIo } from "../postgres/direct-io.js";
import { aimOf } from "../postgres/recovery-target.js";
import { type RedoSettings, readRedoSettings } from "../postgres/redo-settings.js";
import { type Observation, ServerWatch } from "../postgres/watch.js";
import type { RecoveryProgress } from "../status/progress.js";
import {
  configuresRestore,
  type RestoreStatus,
  readRestoreStatus,
} from "../supply/spool-status.js";
import type { Circumstances } from "./advisor.js";
import { BorrowedCommand } from "./borrowed-command.js";
import { explainTaken, type Narrator } from "./explain.js";
import type { Orders } from "./planner-keeper.js";
import { ProgressKeeper } from "./progress-keeper.js";

/** The server's settings files are read again this often. */
const RENEWAL_MS = 2000;

export interface ClusterOptions {
  request: ReadAheadRequest;
  dsn?: string;
  maxCache?: number;
}

/** A clone has its source's identifier, but a server rewrites pg_control in place. */
function identityOf(pgdata: string, { control }: Observation): string {
  const { dev, ino } = statSync(join(pgdata, "global", "pg_control"), { bigint: true });
  return [dev, ino, control.systemId, control.version].join();
}

export class FollowedCluster {
  readonly watch: ServerWatch;
  seen: Observation;
  restore: RestoreStatus | null;
  readonly #options: ClusterOptions;
  readonly #narrator: Narrator;
  readonly #identity: string;
  readonly #closing = new AbortController();
  readonly #progress: ProgressKeeper;
  readonly #borrowed: BorrowedCommand;
  readonly #settings: Renewed<RedoSettings>;
  readonly #expectsSpool: Renewed<boolean>;
  readonly #expectsDirectIo: Renewed<boolean>;
  /** Only when it is first seen. A server that stops later may be making way for an unmount. */
  #warmsStoppedServer: boolean;
  /** What was last said to be taken from the cluster. */
  #taken: string | undefined;

  /** Throws if there is no data directory to follow. */
  constructor(options: ClusterOptions, narrator: Narrator) {
    const { request, dsn } = options;
    const { pgdata, assumeVersion } = request;
    this.#options = options;
    this.#narrator = narrator;
    this.watch = new ServerWatch(pgdata, { dsn, assumeVersion });
    this.seen = this.watch.observe();
    this.restore = readRestoreStatus(pgdata, null);
    this.#identity = identityOf(pgdata, this.seen);
    this.#warmsStoppedServer = this.seen.state === "stopped";
    this.#progress = new ProgressKeeper(request, this.watch, this.seen, this.#closing.signal);
    this.#borrowed = new BorrowedCommand(pgdata);
    const { version } = this.seen.control;
    this.#settings = new Renewed(() => readRedoSettings(pgdata, version), RENEWAL_MS);
    this.#expectsSpool = new Renewed(() => configuresRestore(pgdata), RENEWAL_MS);
    this.#expectsDirectIo = new Renewed(() => configuresDirectIo(pgdata), RENEWAL_MS);
  }

  get progress(): RecoveryProgress {
    return this.#progress.progress;
  }

  get hasWork(): boolean {
    const { state, directIo } = this.seen;
    // With direct I/O our reads would only take the disk's time from the server.
    return state === "stopped" ? this.#warmsStoppedServer : state === "recovering" && !directIo;
  }

  /** False if another data directory has taken its place. Throws if none can be read. */
  look(plan: ReadAheadStatus | undefined): boolean {
    const { pgdata } = this.#options.request;
    const [before, now] = [this.seen, this.watch.observe()];
    if (identityOf(pgdata, now) !== this.#identity) return false;
    this.seen = now;
    // A server that has started may have been given settings on its command line.
    if (now.startup !== before.startup || now.source !== before.source) this.#settings.forget();
    if (now.state !== "stopped" || plan?.idle) this.#warmsStoppedServer = false;
    this.restore = readRestoreStatus(pgdata, this.restore);
    return true;
  }

  /** Returns what has been taken from the server's settings, in words, if that has changed. */
  takeSettings(): string | undefined {
    if (!this.hasWork) return undefined;
    const { request } = this.#options;
    const settings = this.#settings.get();
    const isBlind = request.paths.length === 1 && request.restoreCommand === undefined;
    const restores = isBlind && !this.#expectsSpool.get() && this.#progress.isRestoring;
    const setting = restores ? settings.restoreCommand : undefined;
    this.#borrowed.review(this.seen, setting, this.progress.cause);
    const before = this.#taken;
    this.#taken = explainTaken(settings, this.seen.control, request.timeline, this.#borrowed);
    return this.#taken === before ? undefined : this.#taken;
  }

  renewProgress(plan: ReadAheadStatus | undefined): Promise<void> {
    return this.#progress.look(this.seen, plan);
  }

  circumstances(): Circumstances {
    const { seen, watch } = this;
    return {
      seen,
      watch,
      hasSpool: this.restore !== null,
      prefetches: this.hasWork && this.#prefetches(),
      directIo: seen.state !== "primary" && (seen.directIo ?? this.#expectsDirectIo.get()),
    };
  }

  orders(): Orders | undefined {
    if (!this.hasWork) return undefined;
    const { request, maxCache } = this.#options;
    const { position, source, timeline, control } = this.seen;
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
      identity: [timeline, sharedBuffers, restoreCommand, wanted.timeline, aim.target?.text].join(),
    };
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#progress.close();
    this.watch.close();
  }

  /** Until replay is seen, the files may not yet hold the server's command line. */
  #prefetches(): boolean {
    const { source, sample } = this.seen;
    if (sample) return (sample.recoveryPrefetch ?? "off") !== "off";
    return source !== "control" && this.#settings.get().prefetches;
  }

  /** The spool of walahead-restore lies in pg_wal, where the planner finds it like any other WAL. */
  #restoreCommand(): string | undefined {
    const given = this.#options.request.restoreCommand;
    if (this.restore) return undefined;
    if (given === undefined) return this.#borrowed.command;
    if (!this.#expectsSpool.get()) return given;
    this.#narrator.tell(
      "fetching",
      "the server uses walahead-restore, so --restore-command is not run",
    );
    return undefined;
  }
}
