import { resolve } from "node:path";
import type { WarningKind } from "../advice/warnings.js";
import { jobSchema, throwIfAborted } from "../core/job.js";
import { callback, checkOptions, integer, optionError, required, text } from "../core/options.js";
import { dsn } from "../postgres/connection.js";
import type { FollowEvent, FollowStatus } from "./follow-status.js";
import { Follower } from "./follower.js";
import { checkSources, type ReadAheadOptions, readAheadSchema } from "./read-ahead.js";

export interface FollowOptions extends ReadAheadOptions {
  /** What psql's -d takes, with any role. Default: the socket and port in `postmaster.pid`. */
  dsn?: string;
  /** Serves Prometheus metrics at /metrics on this port; 0 takes a free one. */
  metricsPort?: number;
  /** Default 127.0.0.1. */
  metricsHost?: string;
  /** Ends `follow`, which closes everything and then resolves. */
  signal?: AbortSignal;
  /** Called after each look at the server: 2 to 20 times a second. */
  onStatus?: (status: FollowStatus) => void;
  /** Called when something has changed that is worth a line in a log. */
  onEvent?: (event: FollowEvent) => void;
  /** `kind` is set for a lasting condition, which `FollowStatus.warnings` then lists. */
  onWarning?: (message: string, kind?: WarningKind) => void;
  /** Gets what `--verbose` prints: what was opened, and what was decided and why. */
  onVerbose?: (message: string) => void;
}

const followSchema = {
  ...readAheadSchema,
  dsn,
  metricsPort: integer(0, 65_535),
  metricsHost: text,
  signal: jobSchema.signal,
  onVerbose: jobSchema.onVerbose,
  onStatus: callback<NonNullable<FollowOptions["onStatus"]>>(),
  onEvent: callback<NonNullable<FollowOptions["onEvent"]>>(),
  onWarning: callback<NonNullable<FollowOptions["onWarning"]>>(),
};

/**
 * Reads ahead of a recovering server until `signal` is aborted, and resolves with the last status.
 * It waits for a data directory that is missing, empty or half copied. It rejects only if it cannot
 * begin, or if a callback throws; other failures are warnings.
 */
export async function follow(options: FollowOptions): Promise<FollowStatus> {
  const { signal, metricsPort, metricsHost, onStatus, ...checked } = checkOptions(
    options,
    followSchema,
  );
  if (metricsHost !== undefined && metricsPort === undefined) {
    throw optionError("metricsHost", "is of no use without a metrics port");
  }
  throwIfAborted(signal);
  checkSources(checked);

  const ending = new AbortController();
  const end = (): void => ending.abort();
  const thrown: unknown[] = [];
  const guarded =
    <Args extends unknown[]>(call: ((...args: Args) => void) | undefined) =>
    (...args: Args): void => {
      try {
        if (thrown.length === 0) call?.(...args);
      } catch (error) {
        thrown.push(error);
        end();
      }
    };

  const onEvent = guarded(checked.onEvent);
  const follower = new Follower({
    ...checked,
    // Our own working directory may be the one that is replaced.
    pgdata: resolve(required(checked.pgdata, "pgdata")),
    onEvent,
    onWarning: guarded(checked.onWarning),
    onVerbose: checked.onVerbose && guarded(checked.onVerbose),
  });
  signal?.addEventListener("abort", end);
  let stopServing: (() => Promise<void>) | undefined;
  try {
    await follower.begin();
    if (metricsPort !== undefined) {
      // Only now, so that the first reads do not wait for prom-client to load.
      const { serveMetrics } = await import("./metrics.js");
      const address = { port: metricsPort, host: metricsHost };
      stopServing = await serveMetrics(address, () => follower.status(), onEvent);
    }
    await follower.runUntil(
      ending.signal,
      guarded(() => onStatus?.(follower.status())),
    );
  } finally {
    signal?.removeEventListener("abort", end);
    follower.close();
    await stopServing?.();
  }
  if (thrown.length > 0) throw thrown[0];
  return follower.status();
}
