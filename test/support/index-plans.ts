// Has a server plan a query, runs the same plan over its files, and holds the outcome against the
// server's rows and EXPLAIN ANALYZE.

import { expect } from "vitest";
import {
  type IndexRows,
  type JoinOptions,
  type JoinRows,
  joinIndexes,
  type ScanOptions,
  type ScanResult,
  scanIndex,
} from "../../lib/index.js";
import type { Cluster } from "../harness/postgres/index.js";
import { onlyPlans, relationFile } from "../harness/postgres/index-scans.js";

interface PlanNode {
  "Node Type": string;
  "Join Type"?: string;
  "Inner Unique"?: boolean;
  "Index Name": string;
  "Relation Name": string;
  Alias: string;
  "Scan Direction": string;
  "Actual Rows": number;
  "Actual Loops": number;
  "Heap Fetches"?: number;
  Plans?: PlanNode[];
}

export interface PlanCase {
  /** What follows `from`. The tables are called `x` and `y`, and their key is `k`. */
  from: string;
  indexOnly?: boolean;
  nestedLoop?: boolean;
  /** What a plan does not show in a field of its own, and how the files are to be read. */
  options?: Partial<JoinOptions>;
}

async function explain(cluster: Cluster, query: string, analyze: boolean): Promise<PlanNode> {
  const [{ Plan }] = await cluster.value<[{ Plan: PlanNode }]>(
    `explain (analyze ${analyze}, format json) ${query}`,
  );
  return Plan;
}

function belowLimit(node: PlanNode): PlanNode {
  return node["Node Type"] === "Limit" ? (node.Plans?.[0] as PlanNode) : node;
}

/** Outer, then inner. */
function scansOf(plan: PlanNode): PlanNode[] {
  const top = belowLimit(plan);
  return top.Plans?.map(belowLimit) ?? [top];
}

async function sideOf(cluster: Cluster, node: PlanNode) {
  expect(node["Node Type"]).toMatch(/^Index (Only )?Scan$/);
  return {
    index: await relationFile(cluster, node["Index Name"]),
    heap: await relationFile(cluster, node["Relation Name"]),
    indexOnly: node["Node Type"] === "Index Only Scan",
    backward: node["Scan Direction"] === "Backward",
    keyType: await cluster.value<JoinOptions["keyType"]>(
      `select typname from pg_attribute join pg_type on pg_type.oid = atttypid
         where attrelid = $1::regclass and attnum = 1`,
      [node["Index Name"]],
    ),
  };
}

/** Our rows, as the text of `columnsOf`, and the figures of each scan. */
async function runPlan(cluster: Cluster, plan: PlanNode, { indexOnly, options }: PlanCase) {
  const [outerNode, innerNode] = scansOf(plan) as [PlanNode, PlanNode?];
  const outer = { ...(await sideOf(cluster, outerNode)), ...options };
  const rows: string[] = [];
  const column = ({ blocks, offsets, keys, nulls }: IndexRows, i: number) =>
    indexOnly ? `${nulls?.[i] ? null : keys?.[i]}` : `(${blocks[i]},${offsets[i]})`;
  const onRows = (batch: JoinRows) => {
    const sides = batch.inner ? [batch.outer, batch.inner] : [batch.outer];
    if (outerNode.Alias !== "x") sides.reverse();
    for (const i of batch.outer.blocks.keys()) rows.push(sides.map((s) => column(s, i)).join(" "));
  };
  if (!innerNode) {
    const scan = {
      ...outer,
      visibility: true,
      onRows: (each) => onRows({ outer: each }),
    } as ScanOptions;
    return { rows, scans: [await scanIndex(scan)] };
  }
  const top = belowLimit(plan);
  const inner = await sideOf(cluster, innerNode);
  const loop = top["Join Type"] === "Anti" ? "anti" : "nested-loop";
  const merges = top["Node Type"] === "Merge Join";
  const join = await joinIndexes({
    ...outer,
    join: merges ? "merge" : loop,
    innerIndex: inner.index,
    innerHeap: inner.heap,
    innerKeyType: inner.keyType,
    innerIndexOnly: inner.indexOnly,
    innerUnique: merges && top["Inner Unique"],
    onRows,
  });
  return { rows, scans: [join.outer, join.inner], join };
}

function columnsOf({ from, indexOnly }: PlanCase): string {
  const tables = / y\b/.test(from) && !from.includes("not exists") ? ["x", "y"] : ["x"];
  return tables.map((table) => `${table}.${indexOnly ? "k" : "ctid"} as ${table}`).join(", ");
}

/** Gives our figures. */
export async function expectServersPlan(cluster: Cluster, planCase: PlanCase) {
  const query = `select ${columnsOf(planCase)} from ${planCase.from}`;
  await cluster.sql(onlyPlans(planCase));
  // Planning and running both set hints and mark items dead, so our turn is between the two.
  const plan = await explain(cluster, query, false);
  await cluster.sql("checkpoint");
  const ours = await runPlan(cluster, plan, planCase);

  const nodes = scansOf(await explain(cluster, query, true));
  expect(nodes.map((node) => node.Alias)).toEqual(scansOf(plan).map((node) => node.Alias));
  for (const [i, node] of nodes.entries()) {
    const { rows, heapFetches } = ours.scans[i] as ScanResult;
    const label = `${node.Alias} in ${query}`;
    if (planCase.indexOnly) expect(heapFetches, label).toBe(node["Heap Fetches"]);
    // The server gives a rounded mean for each loop.
    const mean = rows / Math.max(node["Actual Loops"], 1);
    expect(Math.abs(mean - node["Actual Rows"]), label).toBeLessThanOrEqual(0.5);
  }
  if (ours.join?.rescans) expect(ours.join.rescans).toBe(nodes[1]?.["Actual Loops"]);
  const theirs = (await cluster.sql(query)).map((row) => Object.values(row).map(String).join(" "));
  expect(ours.rows.join() === theirs.join(), `the rows of ${query}`).toBe(true);
  return ours;
}
