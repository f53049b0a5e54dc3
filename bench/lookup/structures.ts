// The results of the native harness, as tables and as a chart.

import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { formatBytes } from "../../lib/core/format.js";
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

/** A standalone SVG with a panel for each trace. The windows leave through the top. */
export function renderChart(rows: readonly Row[]): string {
  const traces = distinct(rows, "trace");
  const structures = distinct(rows, "structure");
  const curve = { x: "capacity", y: "nsPerLookup", fx: "trace", clip: true };
  const legend = structures.map((structure, i) =>
    Plot.text([{ trace: traces[0] }], {
      fx: "trace",
      frameAnchor: "top-left",
      text: () => `● ${structure}`,
      fill: COLOURS.get(structure),
      fontWeight: "bold",
      dx: [0, 75, 145, 205, 340][i],
      dy: -50,
    }),
  );
  const svg = Plot.plot({
    document: parseHTML("<html></html>").document,
    width: 60 + 200 * traces.length,
    height: 380,
    marginTop: 65,
    marginBottom: 40,
    style: { background: "white", color: "black", fontSize: "12px" },
    x: { type: "log", base: 2, ticks: [4, 64, 1024, 16384], tickFormat: ",", label: "entries" },
    y: { type: "log", domain: [1, 200], ticks: [1, 2, 5, 10, 20, 50, 100], grid: true },
    fx: { domain: traces, label: null },
    color: { domain: [...COLOURS.keys()], range: [...COLOURS.values()] },
    marks: [
      Plot.frame({ stroke: "#ccc" }),
      Plot.axisY({
        ticks: [1, 2, 5, 10, 20, 50, 100],
        label: "ns a look-up",
        labelAnchor: "center",
      }),
      Plot.line(rows, { ...curve, stroke: "structure", strokeWidth: 2 }),
      ...legend,
    ],
  });
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  // Plot's style sheet only fits a chart into a page.
  const title = "<title>Time for each look-up against capacity</title>";
  return `${svg.outerHTML.replace(/<style>.*?<\/style>/s, title)}\n`;
}
