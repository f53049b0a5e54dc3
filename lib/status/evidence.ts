// Gathers what /proc, the settings and SQL show of a startup process at one moment.

import type { RecoverySettings } from "../core/bindings/server.js";
import { within } from "../core/timing.js";
import { childrenOf, openFileOf, readText, statOf } from "../linux/proc.js";
import { type SystemCall, systemCallOf } from "../linux/system-call.js";
import { kindOfFile } from "../postgres/server-processes.js";
import type { Session } from "../postgres/session.js";
import { settingValue } from "../postgres/settings.js";
import type { Observation, Stream } from "../postgres/watch.js";
import type { Evidence, SqlEvidence } from "./causes.js";

const WAITING = `
  select (select concat_ws('/', wait_event_type, wait_event) from pg_stat_activity
           where backend_type = 'startup') as wait,
         pg_is_wal_replay_paused() as paused`;

// Any role may see locks and snapshots. Where replay waits for no lock, it waits for the oldest
// snapshot, or for a pin that such a query most likely holds.
const CULPRIT = `
  select coalesce(
    (select held.pid from pg_locks wanted join pg_locks held using (database, relation)
      where not wanted.granted and wanted.mode = 'AccessExclusiveLock' and held.granted limit 1),
    (select pid from pg_stat_activity where backend_xmin is not null and pid <> pg_backend_pid()
      order by age(backend_xmin) desc, xact_start limit 1)) as pid`;

/** A look waits no longer than this for SQL, and then goes by what it has. */
export const SQL_PATIENCE_MS = 250;

/** A busy stream always has some WAL on its way. */
const IN_TRANSIT_BYTES = 16n << 20n;

function sleepIn(call: SystemCall | undefined, kernelFunction = ""): Evidence["sleep"] {
  if (call ? call.kind === "lock" : /futex|semtimedop/.test(kernelFunction)) return "lock";
  if (call?.kind === "timer") return "second";
  return call?.kind === "event" ? (call.timeoutMs === 1000 ? "second" : "event") : undefined;
}

function processEvidence({ startup }: Observation): Evidence {
  if (!startup) return {};
  const { pid } = startup;
  const processState = statOf(pid)?.state;
  if (processState === "R") return { processState };
  const call = systemCallOf(pid);
  const { awaitsSegment, awaitsQuery } = startup.activity() ?? {};
  const common = { processState, callIsHidden: !call, awaitsSegment, awaitsQuery };
  if (call?.kind === "reads" || call?.kind === "writes") {
    const path = openFileOf(pid, call.descriptor);
    return { ...common, systemCall: call.kind, file: path ? kindOfFile(path) : undefined };
  }
  const kernelFunction = readText(`/proc/${pid}/wchan`);
  return {
    ...common,
    sleep: sleepIn(call, kernelFunction),
    kernelFunction,
    fetchPid: childrenOf(pid)[0],
  };
}

/** `received` is how far a stream has got. */
function isBehind({ position, source, control }: Observation, received: bigint | undefined) {
  if (received === undefined) return undefined;
  if (source === "sql") return received > position;
  const size = BigInt(control.segmentSize);
  return (source === "process" && (received - 1n) / size > position / size) || undefined;
}

export async function gatherEvidence(
  seen: Observation,
  session: Session,
  settings: RecoverySettings,
  { streams, received, primary }: Stream,
): Promise<Evidence> {
  const sql = await within(SQL_PATIENCE_MS, session.ask<SqlEvidence>(WAITING));
  const hasPrimary = settingValue(settings.all, "primary_conninfo") !== "";
  const trails = primary && primary.lsn - (received ?? 0n) > IN_TRANSIT_BYTES;
  const hasArchive = settings.restoreCommand !== undefined;
  return {
    ...processEvidence(seen),
    standby: settings.isStandby ? { streams, trails, hasPrimary, hasArchive } : undefined,
    isBehind: isBehind(seen, received),
    isDelayed: settings.isDelayed,
    sql,
  };
}

/** The process of the query that replay waits for. */
export async function findCulprit(session: Session): Promise<number | undefined> {
  const row = await within(SQL_PATIENCE_MS, session.ask<{ pid: number | null }>(CULPRIT));
  return row?.pid ?? undefined;
}
