// Makes a real server scan its indexes, as the oracle for our own scans.

import { join } from "node:path";
import type { Cluster } from "./cluster.js";

/** Leaves the planner only index scans of one kind and joins of one kind, in one process. */
export function onlyPlans({ indexOnly = false, nestedLoop = false } = {}): string {
  return [
    ...["seqscan", "bitmapscan", "sort", "hashjoin", "hashagg", "material"].map(
      (method) => `set enable_${method} = off`,
    ),
    `set enable_indexonlyscan = ${indexOnly}`,
    `set enable_nestloop = ${nestedLoop}`,
    `set enable_mergejoin = ${!nestedLoop}`,
    // PostgreSQL 13 has no such setting.
    "select set_config(name, 'off', false) from pg_settings where name = 'enable_memoize'",
    "set max_parallel_workers_per_gather = 0",
    "set jit = off",
  ].join("; ");
}

export async function relationFile(cluster: Cluster, name: string): Promise<string> {
  return join(cluster.dataDir, await cluster.value("select pg_relation_filepath($1)", [name]));
}

/** The result of `select ctid from <rest>` by an index scan, each as "(block,offset)". */
export async function serverTids(cluster: Cluster, rest: string): Promise<string[]> {
  const query = `${onlyPlans()}; select ctid from ${rest}`;
  return (await cluster.sql<{ ctid: string }>(query)).map((row) => row.ctid);
}
