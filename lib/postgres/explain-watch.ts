// What has been seen of a server, in words for --verbose.

import { formatLsn } from "../core/lsn.js";
import type { Observation } from "./watch.js";

export function explainCluster(pgdata: string, { control }: Observation): string {
  return (
    `${pgdata} holds PostgreSQL ${control.version}, system identifier ${control.systemId}; pg_control says ` +
    `"${control.state}", and recovery starts at ${formatLsn(control.redoLsn)} on timeline ${control.timeline}`
  );
}

/** `refusal` is why SQL could not be had, if it was tried. */
export function explainPosition(seen: Observation, refusal?: string): string {
  if (seen.state === "primary") return "the server is not in recovery, so nothing is read";
  if (seen.state === "stopped") return "no server is seen, so the position is the redo point";
  if (seen.source === "sql") return "the position is exact: it is pg_last_wal_replay_lsn()";
  const noSql = refusal ? `SQL failed: ${refusal}` : "there is no SQL connection yet";
  return seen.source === "process"
    ? `the position is the segment that the startup process (${seen.startup?.pid}) reads, since ${noSql}`
    : `the position is a lower bound from pg_control, since no startup process shows one and ${noSql}`;
}
