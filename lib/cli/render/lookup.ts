import { formatBytes, formatCount, formatSeconds, plural } from "../../core/format.js";
import type { LookupPoint, LookupResult } from "../../simulate/lookup-result.js";
import { describeRange } from "../../wal/describe-range.js";
import { renderTable } from "./table.js";
import { wrap } from "./wrap.js";

const HEAD = [
  ...["policy", "capacity", "prefetch", "wasted", "reads"],
  ...["memory", "ns a look-up", "spread", "all look-ups", "time"],
];

function costCells(cost: LookupPoint["cost"]): string[] {
  if (!cost) return ["n/a", "n/a", "n/a", "n/a"];
  const { memoryBytes, nsPerLookup, spread, seconds } = cost;
  return [
    formatBytes(memoryBytes),
    nsPerLookup < 1000 ? nsPerLookup.toFixed(1) : formatCount(nsPerLookup),
    `${formatCount(spread * 100)}%`,
    seconds < 1 ? `${(seconds * 1000).toFixed(1)} ms` : formatSeconds(seconds),
  ];
}

export function renderLookup(result: LookupResult, plot: string | undefined): string {
  const rows = result.points.map(({ policy, capacity, counters, cost, ...point }) => [
    policy,
    ...[capacity, counters.prefetch, point.wastedPrefetches, point.reads].map(formatCount),
    ...costCells(cost),
    formatSeconds(point.seconds),
  ]);
  return [
    describeRange(result),
    renderTable(HEAD, rows),
    `With recovery_prefetch off: ${plural(result.off.reads, "read")}, and ${formatSeconds(result.off.seconds)}.`,
    ["Assumed:", ...result.assumptions.map((each) => `- ${wrap(each, "  ")}`)].join("\n"),
    plot ? `The plot is in ${plot}.` : "Add --plot lookup.svg to draw this.",
  ].join("\n\n");
}
