// Makes a real server scan its indexes, as the oracle for our own scans.

import { join } from "node:path";
import type { Cluster } from "./cluster.js";

/** Leaves the planner only plain index scans and merge joins, in one process. */
export const PLAIN_INDEX_SCANS = [
  ...["seqscan", "bitmapscan", "indexonlyscan", "sort", "hashjoin", "nestloop", "material"].map(
    (method) => `set enable_${method} = off`,
  ),
  "set max_parallel_workers_per_gather = 0",
  "set jit = off",
].join("; ");

export async function relationFile(cluster: Cluster, name: string): Promise<string> {
  return join(cluster.dataDir, await cluster.value("select pg_relation_filepath($1)", [name]));
}

/** The result of `select ctid from <rest>` by an index scan, each as "(block,offset)". */
export async function serverTids(cluster: Cluster, rest: string): Promise<string[]> {
  const query = `${PLAIN_INDEX_SCANS}; select ctid from ${rest}`;
  return (await cluster.sql<{ ctid: string }>(query)).map((row) => row.ctid);
}
