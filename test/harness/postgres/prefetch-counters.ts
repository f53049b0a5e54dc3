// The counters of a server's own recovery prefetcher (PostgreSQL 15 and later).

import type { Cluster } from "./cluster.js";

export const COUNTER_NAMES = [
  "prefetch",
  "hit",
  "skipInit",
  "skipNew",
  "skipFpw",
  "skipRep",
] as const;

export type PrefetchCounters = Record<(typeof COUNTER_NAMES)[number], number>;

export const FIRST_MAJOR_WITH_PREFETCH = 15;

/** They count from the server's start, and stay readable once recovery is over. */
export function prefetchCounters(cluster: Cluster): Promise<PrefetchCounters> {
  return cluster.value(
    `select json_build_object(
       'prefetch', prefetch, 'hit', hit, 'skipInit', skip_init,
       'skipNew', skip_new, 'skipFpw', skip_fpw, 'skipRep', skip_rep)
     from pg_stat_recovery_prefetch`,
  );
}
