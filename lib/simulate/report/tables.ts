// An analysis as tables of text, which the terminal and the HTML report both show.

import type {
  Counters,
  LeastReads,
  Prediction,
  Reads,
  RelationId,
  WasteCause,
} from "../../core/bindings/simulate.js";
import { formatBytes, formatCount, formatSeconds, printable } from "../../core/format.js";
import { sizeText } from "../../core/units.js";
import type { Sweep } from "../sweeps.js";
import { timesLeast } from "./yardstick.js";

export const CAUSE_WORDS: Record<WasteCause, string> = {
  image: "overwritten by a full-page image",
  init: "initialised by redo",
  evicted: "evicted before use",
  dropped: "dropped or truncated before use",
  readahead: "read ahead by the kernel, never used",
  unneeded: "prefetched, never needed",
};

export interface TextTable {
  title: string;
  head: string[];
  rows: string[][];
  /** The first columns hold text, and the rest figures. */
  textColumns: number;
}

const SHOWN_RELATIONS = 10;

export function relationLabel({ name, tablespace, database, relation }: RelationId): string {
  return printable(name ?? `${tablespace}/${database}/${relation}`);
}

const cellsOf = ({ reads, readBytes }: Reads) => [formatCount(reads), formatBytes(readBytes)];

export function wasteByCause(policies: Prediction[]): TextTable {
  return {
    title: "Wasted reads by cause",
    head: ["policy", "pages that were", "reads", "read"],
    rows: policies.flatMap(({ policy, wasted }) =>
      Object.entries(wasted.byCause)
        .filter(([, waste]) => waste.readBytes > 0)
        .map(([cause, waste]) => [policy, CAUSE_WORDS[cause as WasteCause], ...cellsOf(waste)]),
    ),
    textColumns: 2,
  };
}

/** The policy that wastes most, and the relations that it wastes most on. */
export function worstWaste(policies: Prediction[]) {
  const { policy, wasted } = policies.reduce((worst, each) =>
    (each.wasted.reads - worst.wasted.reads || each.wasted.readBytes - worst.wasted.readBytes) > 0
      ? each
      : worst,
  );
  return { policy, relations: wasted.byRelation.slice(0, SHOWN_RELATIONS) };
}

export function wasteByRelation(policies: Prediction[]): TextTable {
  const { policy, relations } = worstWaste(policies);
  return {
    title: `Wasted reads by relation, under ${policy}`,
    head: ["relation", "reads", "read"],
    rows: relations.map((waste) => [relationLabel(waste), ...cellsOf(waste)]),
    textColumns: 1,
  };
}

export function sweepTable({ parameter, points }: Sweep): TextTable {
  const show = parameter === "shared-buffers" ? sizeText : formatCount;
  return {
    title: `Sweep of ${parameter}`,
    head: ["policy", parameter, "prefetch", "wasted", "reads", "read", "time"],
    rows: [...new Set(points.map((point) => point.policy))].flatMap((policy) =>
      points
        .filter((point) => point.policy === policy)
        .map((point) => [
          policy,
          show(point.value),
          formatCount(point.counters.prefetch),
          formatCount(point.wastedPrefetches),
          ...cellsOf(point),
          formatSeconds(point.seconds),
        ]),
    ),
    textColumns: 1,
  };
}

export interface PolicyRow {
  policy: string;
  counters: Counters;
  reads: number | null;
  readBytes: number | null;
  writes: number | null;
  seconds: number;
  secondsUntilOpen: number;
  least: LeastReads;
}

/** Under the policies comes the least that any could read, which is the same for all. */
export function policyCells(policies: PolicyRow[]): { head: string[]; rows: string[][] } {
  const counters = ["prefetch", "hit", "skip_init", "skip_new", "skip_fpw", "skip_rep"];
  const rows = policies.map(
    ({ policy, counters: c, reads, readBytes, seconds, writes, secondsUntilOpen, least }) => [
      policy,
      ...[c.prefetch, c.hit, c.skipInit, c.skipNew, c.skipFpw, c.skipRep].map(formatCount),
      reads === null ? "n/a" : formatCount(reads),
      readBytes === null ? "n/a" : formatBytes(readBytes),
      formatSeconds(seconds),
      writes === null ? "n/a" : formatCount(writes),
      formatSeconds(secondsUntilOpen),
      timesLeast(readBytes, least),
    ],
  );
  const least = policies[0]?.least;
  if (least) rows.push(["least", ...counters.map(() => ""), ...cellsOf(least), "", "", "", ""]);
  return {
    head: ["policy", ...counters, "reads", "read", "time", "writes", "until open", "read/least"],
    rows,
  };
}
