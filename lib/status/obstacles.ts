// What keeps the server from starting, or from finishing its recovery. The core finds that out.

import { addon } from "../core/addon.js";
import type { Obstacle, ObstacleQuery } from "../core/bindings/server.js";
import { messageOf } from "../core/errors.js";
import { runJob } from "../core/job.js";
import { laterOf } from "../core/lsn.js";
import { Renewed } from "../core/timing.js";
import { attempt } from "../linux/proc.js";
import { obstacleQuery } from "../postgres/settings.js";
import type { Cause } from "./causes.js";
import type { ForecasterOptions } from "./forecaster.js";
import type { Observer } from "./observer.js";

const RENEWAL_MS = 2000;

/** A running server that has met one of these shows it by waiting in one of those ways. */
const SHOWN_BY: Partial<Record<Obstacle["code"], Cause[]>> = {
  "low-setting": ["pause", "unknown"],
  "timeline-fork": ["not-streaming", "archive"],
};

export class Obstacles {
  readonly #observer: Observer;
  readonly #options: ForecasterOptions;
  readonly #inFiles: Renewed<Obstacle[]>;
  #inWal: Obstacle[] = [];

  constructor(observer: Observer, options: ForecasterOptions) {
    this.#observer = observer;
    this.#options = options;
    const find = (): Obstacle[] => attempt(() => addon().findObstacles(this.#query())) ?? [];
    this.#inFiles = new Renewed(find, RENEWAL_MS);
  }

  /** The one that the server has met, or will meet first. */
  get first(): Obstacle | undefined {
    const { seen, cause = "cpu", phase } = this.#observer;
    if (seen.state === "stopped") return this.#inWal[0] ?? this.#inFiles.get()[0];
    if (phase === "checkpoint") return undefined;
    const mayHaveMet = Object.values(SHOWN_BY).some((causes) => causes.includes(cause));
    const met = (mayHaveMet ? this.#inFiles.get() : []).find(({ code }) =>
      SHOWN_BY[code]?.includes(cause),
    );
    return met ?? this.#inWal.find(({ isCertain }) => isCertain);
  }

  forget(): void {
    this.#inWal = [];
    this.#inFiles.forget();
  }

  /** Reads WAL for about that long. Rejects only if it is aborted. */
  async search(seconds: number): Promise<void> {
    const { pgdata, wal, timeline, assumeVersion, signal, onWarning, onVerbose } = this.#options;
    const { settings, seen } = this.#observer;
    // A server that has paused at its target is just past it, and the segment that its process shows
    // may be far ahead of replay.
    const from = laterOf(seen.control.redoLsn, seen.position - BigInt(seen.control.segmentSize));
    const query = this.#query();
    const request = {
      ...{
        pgdata,
        assumeVersion,
        start: seen.source === "sql" ? from : undefined,
        recoveryTarget: settings.target?.inWal,
      },
      paths: settings.restoreCommand === undefined ? [pgdata] : [pgdata, ...wal],
      timeline: timeline ?? settings.timeline,
      timelineIsClusters: timeline === undefined,
    };
    try {
      const start = () => addon().searchObstacles(query, request, seconds);
      this.#inWal = await runJob(start, { signal, onWarning });
    } catch (error) {
      if (signal?.aborted) throw error;
      onVerbose?.(`the WAL could not be checked: ${messageOf(error)}`);
    }
  }

  #query(): ObstacleQuery {
    const { pgdata, wal, assumeVersion } = this.#options;
    const { state, position, sample } = this.#observer.seen;
    return obstacleQuery({
      ...{ pgdata, assumeVersion, seesArchive: wal.length > 0, running: sample?.limits },
      position: state === "stopped" ? undefined : position,
    });
  }
}
