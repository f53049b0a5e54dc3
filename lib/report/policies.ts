// The table of policies that `replay` and `analyze` print.
import { formatLsn } from "../lsn.js";
import type { Counters } from "../server.js";
import type { WalRange } from "../source.js";
import { formatBytes, formatCount, formatSeconds, plural } from "./format.js";
import { renderTable } from "./table.js";
import { describeEnd } from "./wal-range.js";

export interface PolicyRow {
  policy: string;
  counters: Counters;
  reads: number | null;
  readBytes: number | null;
  seconds: number;
}

export function describeRange(range: WalRange & { records: number }): string {
  const { version, records, startLsn, endLsn } = range;
  const span = `${formatLsn(startLsn)} to ${formatLsn(endLsn)} (${formatBytes(Number(endLsn - startLsn))})`;
  return `PostgreSQL ${version}: ${plural(records, "record")}, ${span}.\n${describeEnd(range)}`;
}

export function policyCells(policies: PolicyRow[]): { head: string[]; rows: string[][] } {
  const counters = ["prefetch", "hit", "skip_init", "skip_new", "skip_fpw", "skip_rep"];
  return {
    head: ["policy", ...counters, "reads", "read", "time"],
    rows: policies.map(({ policy, counters: c, reads, readBytes, seconds }) => [
      policy,
      ...[c.prefetch, c.hit, c.skipInit, c.skipNew, c.skipFpw, c.skipRep].map(formatCount),
      reads === null ? "n/a" : formatCount(reads),
      readBytes === null ? "n/a" : formatBytes(readBytes),
      formatSeconds(seconds),
    ]),
  };
}

export function renderPolicies(policies: PolicyRow[]): string {
  const { head, rows } = policyCells(policies);
  return renderTable(head, rows);
}
