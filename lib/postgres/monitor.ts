import { setTimeout as sleep } from "node:timers/promises";
import { addon } from "../core/addon.js";
import type {
  Estimate,
  MonitorRequest,
  ProbeVerdict,
  ServerSnapshot,
} from "../core/bindings/monitor.js";
import type { Handle } from "../core/bindings/runtime.js";
import { NativeObject } from "../core/handle.js";
import { type JobOptions, runJob, throwIfAborted } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import { withConfigPlaces } from "./settings.js";

/** A look waits no longer than this for SQL, and then goes by what it has. */
const SQL_PATIENCE_SECONDS = 0.25;

/** The core's view of one server. Await each call before the next. */
export class Monitor extends NativeObject {
  declare readonly handle: Handle;
  readonly #job: JobOptions;

  constructor(options: MonitorRequest & JobOptions) {
    super(addon().openMonitor(withConfigPlaces(options)));
    this.#job = options;
  }

  /** Rejects if there is no data directory that can be read. */
  look(sqlPatienceSeconds = SQL_PATIENCE_SECONDS): Promise<ServerSnapshot> {
    return runJob(() => addon().look(this.handle, sqlPatienceSeconds), this.#job);
  }

  async lookAfter(milliseconds: number, sqlPatienceSeconds?: number): Promise<ServerSnapshot> {
    const { signal } = this.#job;
    await sleep(milliseconds, undefined, { signal }).catch(() => throwIfAborted(signal));
    return this.look(sqlPatienceSeconds);
  }

  /** Reads the WAL ahead, if it is time for that. */
  forecast(): Promise<void> {
    return runJob(() => addon().forecast(this.handle), this.#job);
  }

  estimate({ forecastsInBackground = false } = {}): Estimate {
    return addon().estimate(this.handle, forecastsInBackground);
  }

  judgeHealth(stuckAfterSeconds: number): ProbeVerdict {
    return addon().judgeHealth(this.handle, stuckAfterSeconds);
  }
}

/** For --verbose, as is the next. */
export function explainCluster({ pgdata, control }: ServerSnapshot): string {
  return (
    `${pgdata} holds PostgreSQL ${control.version}, system identifier ${control.systemId}; pg_control says ` +
    `"${control.state}", and recovery starts at ${formatLsn(control.redoLsn)} on timeline ${control.timeline}`
  );
}

export function explainPosition({ state, source, sqlRefusal, startupPid }: ServerSnapshot): string {
  if (state === "primary") return "the server is not in recovery, so nothing is read";
  if (state === "stopped") return "no server is seen, so the position is the redo point";
  if (source === "sql") return "the position is exact: it is pg_last_wal_replay_lsn()";
  const noSql = sqlRefusal ? `SQL failed: ${sqlRefusal}` : "there is no SQL connection yet";
  return source === "process"
    ? `the position is the segment that the startup process (${startupPid}) reads, since ${noSql}`
    : `the position is a lower bound from pg_control, since no startup process shows one and ${noSql}`;
}
