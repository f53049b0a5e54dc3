// `status`: when will it be up, and what holds it back?

import type { PositionSource, ServerSnapshot, ServerState } from "../core/bindings/monitor.js";
import { type JobOptions, jobSchema } from "../core/job.js";
import { callback, checkOptions, integer, pathList, required } from "../core/options.js";
import { clusterPath } from "../postgres/cluster.js";
import { dsn } from "../postgres/connection.js";
import { explainCluster, explainPosition, Monitor } from "../postgres/monitor.js";
import { requireArchive, type Wal, walSchema } from "../wal/source.js";
import { progressOf, type RecoveryProgress } from "./progress.js";

export interface StatusOptions extends JobOptions {
  /** The data directory. It is only read. */
  pgdata: string;
  /** What psql's -d takes. Default: the socket and port in `postmaster.pid`, if they take us. */
  dsn?: string;
  assumeVersion?: number;
  /** Archives that hold WAL which is not in `pg_wal` yet. */
  wal?: Wal;
  /** Default: as the server's `recovery_target_timeline` says. */
  timeline?: number;
  /** Goes on watching, and calls this each second, until the server opens or stops. */
  onStatus?: (status: RecoveryStatus) => void;
}

export interface RecoveryStatus extends RecoveryProgress {
  /** When this was true, in ISO 8601. */
  time: string;
  state: ServerState;
  /** For a stopped server, where redo would begin. Null for an open one. */
  replayLsn: bigint | null;
  /** Where that comes from. Only `"sql"` is exact. */
  source: PositionSource;
  acceptsConnections: boolean;
}

/** @internal */
export const serverSchema = {
  ...jobSchema,
  pgdata: clusterPath,
  dsn,
  assumeVersion: walSchema.assumeVersion,
};

const schema = {
  ...serverSchema,
  wal: pathList,
  timeline: integer(1),
  onStatus: callback<NonNullable<StatusOptions["onStatus"]>>(),
};

/** With the trial of the disk and Node's start, these leave some of the 4 s in which to answer. */
const FIRST_WATCH_MS = 1200;
const FORECAST_SECONDS = 0.9;
/** The first answer takes a connection. */
const CONNECT_PATIENCE_SECONDS = 0.6;
/** A watch may be started in the same breath as the server. */
const SERVER_PATIENCE_MS = 3000;
/** A look that is older is taken again before it is reported. */
const FRESH_MS = 100;
/** Neither is in step with the 100 ms slices in which cgroups throttle. */
const QUICK_LOOK_MS = 23;
const SLOW_LOOK_MS = 987;

/** @internal */
export function statusOf(
  server: ServerSnapshot,
  monitor: Monitor,
  options?: { forecastsInBackground: boolean },
): RecoveryStatus {
  const { state, source, acceptsConnections } = server;
  const estimate = monitor.estimate(options);
  const replayLsn = state === "primary" ? null : estimate.position;
  const time = new Date().toISOString();
  return { time, state, replayLsn, source, acceptsConnections, ...progressOf(server, estimate) };
}

/**
 * Looks often, for that long or until recovery is over or there is no more to learn.
 * @internal
 */
export async function watchClosely(
  monitor: Monitor,
  total: number,
  { onProgress, onVerbose }: JobOptions,
  isSettled = (): boolean => false,
): Promise<ServerSnapshot> {
  let server = await monitor.look(CONNECT_PATIENCE_SECONDS);
  onVerbose?.(explainCluster(server));
  onVerbose?.(explainPosition(server));
  const began = performance.now();
  for (let done = 0; server.sampledCause && done < total && !isSettled(); ) {
    onProgress?.({ phase: "watching replay", done, total });
    const before = server.sampledCause;
    server = await monitor.lookAfter(QUICK_LOOK_MS);
    if (server.sampledCause !== before) onVerbose?.(`taken as "${server.sampledCause}"`);
    done = performance.now() - began;
  }
  return server;
}

async function report(server: ServerSnapshot, monitor: Monitor): Promise<RecoveryStatus> {
  const began = performance.now();
  await monitor.forecast();
  return statusOf(performance.now() - began < FRESH_MS ? server : await monitor.look(), monitor);
}

/**
 * Says how far a server's recovery is, when it will end, and what holds it back. It needs no
 * connection, and takes two to three seconds.
 */
export async function status(options: StatusOptions): Promise<RecoveryStatus> {
  const { onStatus, ...checked } = checkOptions(options, schema);
  const pgdata = required(checked.pgdata, "pgdata");
  checked.wal?.forEach(requireArchive);
  const warned = new Set<string>();
  const onWarning = (message: string): void => {
    if (warned.size < warned.add(message).size) checked.onWarning?.(message);
  };
  const monitor = new Monitor({ ...checked, pgdata, onWarning, forecastSeconds: FORECAST_SECONDS });
  try {
    const deadline = performance.now() + (onStatus ? SERVER_PATIENCE_MS : 0);
    while (
      performance.now() < deadline &&
      (await monitor.lookAfter(QUICK_LOOK_MS)).state === "stopped"
    );
    const server = await watchClosely(monitor, FIRST_WATCH_MS, checked);
    if (checked.dsn && server.sqlRefusal) onWarning(server.sqlRefusal);
    let latest = await report(server, monitor);
    while (onStatus) {
      onStatus(latest);
      if (latest.state !== "recovering") break;
      latest = await report(await monitor.lookAfter(SLOW_LOOK_MS), monitor);
    }
    return latest;
  } finally {
    monitor.close();
  }
}
