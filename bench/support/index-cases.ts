// The tables and queries of bench:index, for the server and for walahead alike.

import type { JoinOptions } from "../../lib/index.js";
import type { Cluster } from "../../test/harness/postgres/index.js";
import { relationFile } from "../../test/harness/postgres/index-scans.js";

/** 61 rows fill a page, so `big` has 24,000 pages and ONE_PER_PAGE picks a row from each. */
const ONE_PER_PAGE = "id % 61 = 0";

export const SET_UP = [
  "create extension pg_buffercache",
  "create table big (id int4, shuffled int4, tag int4, pad text)",
  `insert into big select n, hashint4(n), abs(hashint4(n) % 6000), repeat('x', 91)
     from generate_series(0, 1463999) n`,
  "create table small as select n / 3 as tag, repeat('x', 91) as pad from generate_series(0, 17999) n",
  "create index correlated on big (id)",
  "create index dense on big (shuffled)",
  `create index random on big (shuffled) where ${ONE_PER_PAGE}`,
  `create index big_tag on big (tag) where ${ONE_PER_PAGE}`,
  "create index small_tag on small (tag)",
  "vacuum (freeze, analyze) big, small",
  // Takes one page in four out of the visibility map, and leaves no dead row to be marked.
  "create table touched as select * from big",
  `create index touched_random on touched (shuffled) where ${ONE_PER_PAGE}`,
  "vacuum (freeze, analyze) touched",
  "begin; delete from touched where id % 244 = 1; rollback",
  // As in the thread: 385 pages in key order, of which a join needs only the first three fifths.
  "create table ordered as select n as id, repeat('x', 64) as pad from generate_series(1, 385 * 81) n",
  "create table few as select n * 5 as id, repeat('x', 64) as pad from generate_series(1, 3740) n",
  "create index ordered_id on ordered (id)",
  "create index few_id on few (id)",
  "vacuum (freeze, analyze) ordered, few",
  "checkpoint",
];

export interface IndexCase {
  /** Gives `pad`, which only the heap has, unless the scan is index-only. */
  query: string;
  /** Each an index and its table. Two make a join: outer, then inner. */
  scans: [index: string, heap: string][];
  options?: Pick<JoinOptions, "join" | "indexOnly">;
}

export const INDEX_CASES = {
  random: {
    query: `select pad from big where ${ONE_PER_PAGE} order by shuffled`,
    scans: [["random", "big"]],
  },
  dense: { query: "select pad from big order by shuffled", scans: [["dense", "big"]] },
  correlated: { query: "select pad from big order by id", scans: [["correlated", "big"]] },
  join: {
    query: `select big.pad, small.pad from small join big using (tag) where ${ONE_PER_PAGE}`,
    scans: [
      ["small_tag", "small"],
      ["big_tag", "big"],
    ],
  },
  thread: {
    query: "select ordered.pad, few.pad from few join ordered using (id)",
    scans: [
      ["few_id", "few"],
      ["ordered_id", "ordered"],
    ],
  },
  anti: {
    query: `select pad from small where not exists
              (select from big where big.tag = small.tag and ${ONE_PER_PAGE}) order by tag`,
    scans: [
      ["small_tag", "small"],
      ["big_tag", "big"],
    ],
    options: { join: "anti" },
  },
  "index-only": {
    query: `select shuffled from touched where ${ONE_PER_PAGE} order by shuffled`,
    scans: [["touched_random", "touched"]],
    options: { indexOnly: true },
  },
} satisfies Record<string, IndexCase>;

export type Files = Pick<JoinOptions, "index" | "heap">;

export async function filesOf(cluster: Cluster, { scans }: IndexCase): Promise<Files[]> {
  const files: Files[] = [];
  for (const [index, heap] of scans) {
    files.push({
      index: await relationFile(cluster, index),
      heap: await relationFile(cluster, heap),
    });
  }
  return files;
}
