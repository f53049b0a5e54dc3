import type { RelationFile, WalStats } from "../../core/bindings/wal.js";
import {
  formatBytes,
  formatCount,
  formatMoment,
  formatPercent,
  formatSeconds,
  plural,
} from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import { describeEndAndBasis } from "../../wal/describe-range.js";
import { renderTable } from "./table.js";

const nameOf = ({ tablespace, database, relation, name }: RelationFile): string =>
  `${tablespace}/${database}/${relation}${name ? ` ${name}` : ""}`;

const commits = ({ firstCommitTime, lastCommitTime }: WalStats): string[] =>
  firstCommitTime && lastCommitTime
    ? [
        `The commits are from ${formatMoment(firstCommitTime)} to ${formatMoment(lastCommitTime)} UTC.`,
      ]
    : [];

function summary(stats: WalStats): string {
  return [
    `PostgreSQL ${stats.version} WAL from ${formatLsn(stats.startLsn)}: ` +
      `${plural(stats.records, "record")}, ${formatBytes(stats.bytes)}, ` +
      `read in ${formatSeconds(stats.seconds)}.`,
    `${plural(stats.blockRefs, "block reference")}, ${formatCount(stats.fullPageImages)} with a ` +
      `page image. Images are ${formatPercent(stats.imageBytes, stats.bytes)} of the bytes.`,
    ...commits(stats),
    describeEndAndBasis(stats),
  ].join("\n");
}

function rmgrTable(stats: WalStats): string {
  const rows = stats.byRmgr
    .toSorted((a, b) => b.bytes - a.bytes)
    .map((row) => [
      row.rmgr,
      formatCount(row.records),
      formatBytes(row.bytes),
      formatPercent(row.bytes, stats.bytes),
      formatCount(row.blockRefs),
      formatCount(row.fullPageImages),
      formatBytes(row.imageBytes),
    ]);
  const head = ["records", "bytes", "share", "references", "images", "image bytes"];
  return renderTable(["resource manager", ...head], rows);
}

function relationTable(stats: WalStats, top: number): string {
  const rows = stats.byRelation
    .slice(0, top)
    .map((row) => [
      nameOf(row),
      formatCount(row.blockRefs),
      formatPercent(row.blockRefs, stats.blockRefs),
      formatCount(row.fullPageImages),
      formatBytes(row.imageBytes),
    ]);
  const table = renderTable(["relation", "references", "share", "images", "image bytes"], rows);
  const more = stats.byRelation.length - rows.length;
  return more === 0 ? table : `${table}\nand ${formatCount(more)} more; see --top or --json`;
}

function blockTable({ hotBlocks, hotBlocksUndercount }: WalStats): string {
  const rows = hotBlocks.map((row) => [
    nameOf(row),
    row.fork,
    String(row.block),
    formatCount(row.blockRefs),
  ]);
  const table = renderTable(["hottest blocks", "fork", "block", "references"], rows, 2);
  if (hotBlocksUndercount === 0) return table;
  return `${table}\nThese counts may be up to ${formatCount(hotBlocksUndercount)} too low.`;
}

export function renderStats(stats: WalStats, top: number): string {
  const parts = [summary(stats), rmgrTable(stats)];
  if (top > 0 && stats.blockRefs > 0) parts.push(relationTable(stats, top));
  if (stats.hotBlocks.length > 0) parts.push(blockTable(stats));
  return parts.join("\n\n");
}
