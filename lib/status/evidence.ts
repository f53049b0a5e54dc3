// Gathers what /proc, the settings and SQL show of a startup process at one moment.

import { within } from "../core/timing.js";
import { childrenOf, openFileOf, readText, statOf } from "../linux/proc.js";
import type { RedoSettings } from "../postgres/redo-settings.js";
import { kindOfFile } from "../postgres/server-processes.js";
import type { Session } from "../postgres/session.js";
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
    (select (pg_blocking_pids(pid))[1] from pg_locks
      where not granted and mode = 'AccessExclusiveLock' limit 1),
    (select pid from pg_stat_activity where backend_xmin is not null and pid <> pg_backend_pid()
      order by age(backend_xmin) desc, xact_start limit 1)) as pid`;

/** A look waits no longer than this for SQL, and then goes by what it has. */
export const SQL_PATIENCE_MS = 250;

/** Reads: read, pread, preadv and fadvise. Writes: pwrite, pwritev, the three syncs and fallocate. */
const SYSTEM_CALLS: Record<string, { reads: number[]; writes: number[] }> = {
  x64: { reads: [0, 17, 295, 221], writes: [18, 296, 74, 75, 277, 285] },
  arm64: { reads: [63, 67, 69, 223], writes: [68, 70, 82, 83, 84, 47] },
};

function processEvidence({ startup }: Observation): Evidence {
  if (!startup) return {};
  const { pid } = startup;
  const processState = statOf(pid)?.state;
  if (processState === "R") return { processState };
  const [call, descriptor] = (readText(`/proc/${pid}/syscall`) ?? "-1").split(" ").map(Number);
  const systemCall = (["reads", "writes"] as const).find((kind) =>
    SYSTEM_CALLS[process.arch]?.[kind].includes(call ?? -1),
  );
  const path = systemCall && openFileOf(pid, descriptor ?? -1);
  const { awaitsSegment, awaitsQuery } = startup.activity() ?? {};
  return {
    ...{ processState, systemCall, awaitsSegment, awaitsQuery },
    file: path ? kindOfFile(path) : undefined,
    kernelFunction: systemCall ? undefined : readText(`/proc/${pid}/wchan`),
    fetchPid: systemCall ? undefined : childrenOf(pid)[0],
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
  settings: RedoSettings,
  { streams, received }: Stream,
): Promise<Evidence> {
  const sql = await within(SQL_PATIENCE_MS, session.ask<SqlEvidence>(WAITING));
  const setting = (name: string): string => settings.all?.get(name)?.value ?? "";
  const hasPrimary = setting("primary_conninfo") !== "";
  const hasArchive = settings.restoreCommand !== undefined;
  return {
    ...processEvidence(seen),
    standby: settings.isStandby ? { streams, hasPrimary, hasArchive } : undefined,
    isBehind: isBehind(seen, received),
    isDelayed: Number.parseFloat(setting("recovery_min_apply_delay")) > 0,
    sql,
  };
}

/** The process of the query that replay waits for. */
export async function findCulprit(session: Session): Promise<number | undefined> {
  const row = await within(SQL_PATIENCE_MS, session.ask<{ pid: number | null }>(CULPRIT));
  return row?.pid ?? undefined;
}
