// Keeps a forecast of a recovery's work fresh, at a small and bounded share of a core.

import { addon } from "../core/addon.js";
import type { Forecast, ForecastRequest } from "../core/bindings/forecast.js";
import type { RecoverySettings, RecoveryTarget } from "../core/bindings/server.js";
import { messageOf } from "../core/errors.js";
import { formatPercent } from "../core/format.js";
import { type JobOptions, runJob } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import { now } from "../core/timing.js";
import { KB } from "../core/units.js";
import { freeMemory } from "../linux/free-memory.js";
import { numberIn, readText } from "../linux/proc.js";
import { hasLargeFolios } from "../linux/volume.js";
import type { Observation } from "../postgres/watch.js";
import type { Rates } from "./prices.js";

export interface ForecasterOptions extends Pick<JobOptions, "signal" | "onWarning" | "onVerbose"> {
  pgdata: string;
  /** Archives, besides pg_wal. */
  wal: string[];
  timeline?: number;
  assumeVersion?: number;
  budgetSeconds: number;
}

export interface DatedForecast extends Forecast {
  /** When it was made, and from which position. */
  at: number;
  position: bigint;
}

/** The pause after a forecast, for each second that it took. */
const REST = 200;
const SHORT_REST = 20;
const LEAST_REST_SECONDS = 2;
/** The page cache needs some room even where none seems to be free. */
const LEAST_CACHE_BYTES = 16_384 * KB;

function dirtyBytes(): number | undefined {
  const memory = readText("/proc/meminfo");
  const dirty = numberIn(memory, "Dirty");
  return dirty === undefined ? undefined : (dirty + (numberIn(memory, "Writeback") ?? 0)) * KB;
}

export class Forecaster {
  latest: DatedForecast | undefined;
  /** Why the latest attempt failed. */
  failure: string | undefined;
  readonly #options: ForecasterOptions;
  #endedAt = 0;
  #tookSeconds = 0;

  constructor(options: ForecasterOptions) {
    this.#options = options;
  }

  /** A forecast that has been proved wrong is renewed sooner. */
  isDue(isWrong: boolean): boolean {
    const rest = this.#tookSeconds * (isWrong ? SHORT_REST : REST);
    return now() >= this.#endedAt + Math.max(rest, LEAST_REST_SECONDS);
  }

  /** Rejects only if it is aborted. `disk` sets the clock by which dirty pages grow old. */
  async renew(
    seen: Observation,
    settings: RecoverySettings,
    target: RecoveryTarget | undefined,
    disk: Rates,
    isPaused: boolean,
  ): Promise<void> {
    const { signal, onVerbose } = this.#options;
    const at = now();
    try {
      const request = {
        ...this.#request(seen, settings),
        ...this.#search(target, isPaused ? 0n : seen.position),
        ...disk,
      };
      const forecast = await runJob(() => addon().forecast(request), { signal });
      const targetLsn = forecast.targetLsn ?? this.latest?.targetLsn ?? null;
      this.latest = { ...forecast, targetLsn, at, position: seen.position };
      this.failure = undefined;
      onVerbose?.(
        `the WAL that can be seen ends at ${formatLsn(forecast.walEndLsn)}; ` +
          `${formatPercent(forecast.readShare, 1)} of what is left was read to weigh it`,
      );
    } catch (error) {
      if (signal?.aborted) throw error;
      this.failure = messageOf(error);
    } finally {
      this.#endedAt = now();
      this.#tookSeconds = this.#endedAt - at;
    }
  }

  /** The segment that a paused server shows may be far beyond its target. */
  #search(target: RecoveryTarget | undefined, from: bigint): Partial<ForecastRequest> {
    const stop = target?.inWal?.lsn ?? this.latest?.targetLsn ?? undefined;
    return stop === undefined
      ? { target: target?.inWal, searchFrom: this.latest?.searchedLsn || from }
      : { stop };
  }

  #request({ position, startup }: Observation, settings: RecoverySettings): ForecastRequest {
    const { pgdata, wal, timeline, assumeVersion, budgetSeconds } = this.#options;
    const { prefetches, sharedBuffers, ioConcurrency, decodeBuffer } = settings;
    return {
      ...{
        pgdata,
        assumeVersion,
        budgetSeconds,
        position,
        sharedBuffers,
        ioConcurrency,
        decodeBuffer,
      },
      ...addon().deviceSizes(pgdata),
      paths: [pgdata, ...wal],
      timeline: timeline ?? settings.timeline,
      timelineIsClusters: timeline === undefined,
      policy: prefetches ? "window" : "off",
      largeFolios: hasLargeFolios(pgdata),
      pageCache: Math.max(freeMemory("", startup?.pid), LEAST_CACHE_BYTES),
      dirtyBytes: dirtyBytes(),
    };
  }
}
