// `status`: when will it be up, and what holds it back?

import { WalaheadError } from "../core/errors.js";
import { type JobOptions, jobSchema } from "../core/job.js";
import {
  callback,
  checkOptions,
  type Duration,
  duration,
  integer,
  pathList,
  required,
} from "../core/options.js";
import { hasErrno } from "../core/system-error.js";
import { clusterPath } from "../postgres/cluster.js";
import { dsn } from "../postgres/connection.js";
import type { PositionSource, ServerState } from "../postgres/watch.js";
import { requireArchive, type Wal, walSchema } from "../wal/source.js";
import { Estimator } from "./estimator.js";
import { type Health, judgeUnreadable, Probe } from "./probe.js";
import { type RecoveryProgress, UNKNOWN_PROGRESS } from "./progress.js";
import { Watching } from "./watching.js";

export interface ProbeOptions extends JobOptions {
  /** The data directory. It is only read. */
  pgdata: string;
  /** A postgresql:// URI. Default: the socket and port in `postmaster.pid`, if they take us. */
  dsn?: string;
  assumeVersion?: number;
  /** A restore command that has run this long, and moves no data, is stuck. Default 10s. */
  stuckAfter?: Duration;
}

export interface StatusOptions extends Omit<ProbeOptions, "stuckAfter"> {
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

/** `state` and `phase` are null for a cluster that walahead cannot read. */
export type ProbeResult = Omit<
  RecoveryStatus,
  "state" | "phase" | "source" | "acceptsConnections"
> &
  Health & {
    [Field in "state" | "phase" | "source" | "acceptsConnections"]: RecoveryStatus[Field] | null;
  };

const common = { ...jobSchema, pgdata: clusterPath, dsn, assumeVersion: walSchema.assumeVersion };
const statusSchema = {
  ...common,
  wal: pathList,
  timeline: integer(1),
  onStatus: callback<NonNullable<StatusOptions["onStatus"]>>(),
};
const probeSchema = { ...common, stuckAfter: duration };

/** With the trial of the disk and Node's start, these leave some of the 4 s in which to answer. */
const FIRST_WATCH_MS = 1200;
const FORECAST_SECONDS = 0.9;
/** A watch may be started in the same breath as the server. */
const SERVER_PATIENCE_MS = 3000;
/** A look that is older is taken again before it is reported. */
const FRESH_MS = 100;
const PROBE_WATCH_MS = 3000;
const DEFAULT_STUCK_AFTER_MS = 10_000;
/** Not a multiple of 100 ms, the slice in which cgroups throttle. */
const SLOW_LOOK_MS = 987;

function statusOf({ observer }: Watching, estimator: Estimator): RecoveryStatus {
  const { state, source, control, postmasterStatus } = observer.seen;
  const progress = estimator.progress();
  // After a backend's crash, postmaster.pid goes on saying that the server is ready.
  const isHotStandby = control.state === "archive-recovery" && progress.phase !== "syncing";
  return {
    time: new Date().toISOString(),
    state,
    replayLsn: state === "primary" ? null : estimator.position,
    source,
    acceptsConnections:
      postmasterStatus === "ready" && (state === "primary" || source === "sql" || isHotStandby),
    ...progress,
  };
}

/**
 * Says how far a server's recovery is, when it will end, and what holds it back. It needs no
 * connection, and takes two to three seconds.
 */
export async function status(options: StatusOptions): Promise<RecoveryStatus> {
  const { wal = [], onStatus, ...checked } = checkOptions(options, statusSchema);
  const pgdata = required(checked.pgdata, "pgdata");
  wal.forEach(requireArchive);
  return Watching.during({ ...checked, pgdata }, async (watching) => {
    const { observer, watch } = watching;
    const warned = new Set<string>();
    const onWarning = (message: string): void => {
      if (warned.size < warned.add(message).size) checked.onWarning?.(message);
    };
    const estimator = new Estimator(observer, {
      ...checked,
      onWarning,
      pgdata,
      wal,
      budgetSeconds: FORECAST_SECONDS,
    });
    const report = async (): Promise<RecoveryStatus> => {
      const began = performance.now();
      await estimator.renew();
      const first = statusOf(watching, estimator);
      await estimator.tryDiskIfNeeded(first);
      if (performance.now() - began < FRESH_MS) return first;
      await watching.look();
      return statusOf(watching, estimator);
    };
    if (onStatus) await watching.awaitServer(SERVER_PATIENCE_MS);
    await watching.lookClosely(FIRST_WATCH_MS);
    if (checked.dsn && watch.session.refusal) checked.onWarning?.(watch.session.refusal);
    let latest = await report();
    while (onStatus) {
      onStatus(latest);
      if (latest.state !== "recovering") break;
      await watching.lookAfter(SLOW_LOOK_MS);
      latest = await report();
    }
    return latest;
  });
}

/**
 * Says whether a server should be left running. It reads no WAL, and answers as soon as it has seen
 * progress; a verdict of "stuck" takes three seconds.
 */
export async function probe(options: ProbeOptions): Promise<ProbeResult> {
  const { stuckAfter = DEFAULT_STUCK_AFTER_MS, ...checked } = checkOptions(options, probeSchema);
  const pgdata = required(checked.pgdata, "pgdata");
  const watched = Watching.during(
    { ...checked, pgdata },
    async (watching): Promise<ProbeResult> => {
      const judge = new Probe(watching.observer, stuckAfter / 1000);
      await watching.lookClosely(PROBE_WATCH_MS, () => judge.judge().healthy);
      const estimator = new Estimator(watching.observer, { pgdata, wal: [], budgetSeconds: 0 });
      return { ...statusOf(watching, estimator), ...judge.judge() };
    },
  );
  return watched.catch((error) => {
    if (!(error instanceof WalaheadError) && !hasErrno(error, "EACCES", "EPERM")) throw error;
    const health = checked.signal?.aborted ? undefined : judgeUnreadable(pgdata, error);
    if (!health) throw error;
    const unknown = {
      state: null,
      phase: null,
      source: null,
      acceptsConnections: null,
      replayLsn: null,
    };
    return { time: new Date().toISOString(), ...UNKNOWN_PROGRESS, ...unknown, ...health };
  });
}
