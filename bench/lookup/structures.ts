// The results of the native harness, as tables and as a chart.

import { formatBytes } from "../../lib/core/format.js";
import { capacityPlot } from "../../lib/simulate/report/capacity-plot.js";
import { formatCount, formatPercent, renderTable } from "../support/report.js";

export interface Row {
  trace: string;
  structure: string;
  capacity: number;
  /** The median of the passes. */
  nsPerLookup: number;
  /** The passes' range over their median. */
  spread: number;
  /** In one pass. */
  lookups: number;
  memoryBytes: number;
  /** Over the whole trace: references with no image or WILL_INIT whose block was found. */
  prefetchesAvoided: number;
}

const COLOURS = new Map([
  ["window", "#d55e00"],
  ["vector", "#e69f00"],
  ["hash", "#0072b2"],
  ["unordered_map", "#808080"],
  ["abseil", "#009e73"],
]);

function distinct<Field extends keyof Row>(rows: readonly Row[], field: Field): Row[Field][] {
  return [...new Set(rows.map((row) => row[field]))];
}

/** A line for each capacity. A group has a column for each of its structures. */
function pivot(
  rows: readonly Row[],
  ...groups: { structures: string[]; title: string; cell(row: Row): string }[]
): string {
  const columns = groups.flatMap(({ structures, title, cell }) =>
    structures.map((structure) => ({
      title: `${structure}\n${title}`,
      cell: (capacity: number) => {
        const row = rows.find((each) => each.structure === structure && each.capacity === capacity);
        return row ? cell(row) : "-";
      },
    })),
  );
  const capacity = { title: "capacity", cell: formatCount };
  return renderTable(distinct(rows, "capacity"), [capacity, ...columns]);
}

export function renderStructures(rows: readonly Row[]): string[] {
  const structures = distinct(rows, "structure");
  const time = (row: Row) => `${row.nsPerLookup.toFixed(1)} (${formatPercent(row.spread)})`;
  const avoided = (row: Row) => formatCount(row.prefetchesAvoided);
  const traces = distinct(rows, "trace").map((trace) => {
    const table = pivot(
      rows.filter((row) => row.trace === trace),
      { structures, title: "ns (spread)", cell: time },
      { structures: ["window", "hash"], title: "avoided", cell: avoided },
    );
    return `${trace}\n${table}`;
  });
  const memory = (row: Row) => formatBytes(row.memoryBytes);
  return [...traces, pivot(rows, { structures, title: "memory", cell: memory })];
}

/** A panel for each trace. */
export function renderChart(rows: readonly Row[]): string {
  const panels = distinct(rows, "trace").map((trace) => ({
    title: `${trace}: ns a look-up`,
    log: true,
    points: rows
      .filter((row) => row.trace === trace)
      .map(({ structure, capacity, nsPerLookup }) => ({
        series: structure,
        capacity,
        value: nsPerLookup,
      })),
  }));
  const measured = distinct(rows, "structure");
  const colours = new Map([...COLOURS].filter(([structure]) => measured.includes(structure)));
  return capacityPlot("Time for each look-up against capacity", panels, colours);
}
