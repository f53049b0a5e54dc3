// All that `follow` knows of one data directory. Once that has been removed or replaced, none of it
// holds, so the whole is thrown away.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import { Renewed } from "../core/timing.js";

import { announceFollower } from "../postgres/followers.js";
import { readRecoverySettings, settingValue } from "../postgres/settings.js";
import { type Observation, ServerWatch } from "../postgres/watch.js";
import { lagOf } from "../status/gauges.js";
import type { RecoveryProgress } from "../status/progress.js";
import { usesWalaheadRestore } from "../supply/restore-setting.js";
import { type RestoreStatus, readRestoreStatus } from "../supply/spool-status.js";
import { clusterCommand } from "../wal/cluster-command.js";
import type { Circumstances } from "./advisor.js";
import { explainTaken, type Narrator } from "./explain.js";
import type { Orders } from "./planner-keeper.js";
import { ProgressKeeper } from "./progress-keeper.js";

/** The server's settings files are read again this often. */
const RENEWAL_MS = 2000;

export interface ClusterOptions {
  request: ReadAheadRequest;
  clusterRestoreCommand?: boolean;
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
  readonly #settings: Renewed<RecoverySettings>;
  readonly #withdraw: () => void;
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
    const { version } = this.seen.control;
    this.#settings = new Renewed(() => readRecoverySettings(pgdata, version), RENEWAL_MS);
    if (options.clusterRestoreCommand) clusterCommand(pgdata, this.#settings.get());
    this.#withdraw = announceFollower(pgdata);
  }

  get progress(): RecoveryProgress {
    // The lag goes with the position, which is looked at more often than the rest.
    const { progress } = this.#progress;
    if (progress.streaming === null || this.seen.state !== "recovering") return progress;
    return { ...progress, ...lagOf(this.seen, this.watch.stream(), progress.cause) };
  }

  get hasWork(): boolean {
    const { state, directIo = this.#settings.get().directIo } = this.seen;
    // With direct I/O our reads would only take the disk's time from the server.
    return !directIo && (state === "stopped" ? this.#warmsStoppedServer : state === "recovering");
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
    const before = this.#taken;
    const usesCommand = this.#fetching().restorePgdata !== undefined;
    this.#taken = explainTaken(settings, request.timeline, usesCommand);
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
      hasSpool: this.#hasWrapper(),
      prefetches: this.hasWork && this.#prefetches(),
      directIo: seen.state !== "primary" && (seen.directIo ?? this.#settings.get().directIo),
    };
  }

  orders(): Orders | undefined {
    if (!this.hasWork) return undefined;
    const { request, maxCache } = this.#options;
    const { position, source, timeline } = this.seen;
    const settings = this.#settings.get();
    const { sharedBuffers, lookahead, syncs, isStandby } = settings;
    const fetching = this.#fetching();
    const wanted = {
      timeline: request.timeline ?? settings.timeline,
      timelineIsClusters: request.timeline === undefined,
      recoveryTarget: settings.target?.inWal,
    };
    return {
      request: { ...request, ...wanted, ...fetching, maxCache, sharedBuffers },
      course: {
        position,
        vaguePosition: source !== "sql",
        lookahead: this.#prefetches() ? lookahead : 0,
        syncsAtEnd: syncs && !isStandby,
        standsStill: this.#progress.standsStill,
      },
      // Past a timeline switch, a planner may have read abandoned WAL.
      identity: [
        timeline,
        sharedBuffers,
        fetching.restoreCommand,
        wanted.timeline,
        settings.target?.text,
      ].join(),
    };
  }

  async close(): Promise<void> {
    this.#withdraw();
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

  #hasWrapper(): boolean {
    const setting = settingValue(this.#settings.get().all, "restore_command");
    return this.restore !== null || usesWalaheadRestore(setting);
  }

  /** The spool of walahead-restore lies in pg_wal, where the planner finds it like any other WAL. */
  #fetching(): Pick<ReadAheadRequest, "restoreCommand" | "restorePgdata"> {
    const { request, clusterRestoreCommand } = this.#options;
    const settings = this.#settings.get();
    if (!clusterRestoreCommand && request.restoreCommand === undefined) return {};
    if (this.#hasWrapper()) {
      this.#narrator.tell(
        "fetching",
        "the server uses walahead-restore, so no restore command is run",
      );
      return { restoreCommand: undefined };
    }
    return clusterRestoreCommand ? clusterCommand(request.pgdata, settings) : {};
  }
}
