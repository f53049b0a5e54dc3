// The HTML report's charts, as static SVG. Text enters them only as text nodes.
import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import type { Outlook, PART_WORDS, TimeSpent } from "../../advice/steps.js";
import type { Prediction } from "../../core/bindings/simulate.js";
import { formatBytes, formatCount, formatSeconds } from "../../core/format.js";
import { MB } from "../../core/units.js";
import type { AnalyzeResult } from "../analyze-result.js";
import type { Sweep } from "../sweeps.js";
import { relationLabel, worstWaste } from "./tables.js";

/** From Okabe and Ito's palette, which colour-blind readers can tell apart. */
export const USEFUL = "#0072b2";
export const WASTED = "#d55e00";
const POLICY_COLORS = new Map([
  ["off", USEFUL],
  ["window", WASTED],
  ["window-fpw", "#e69f00"],
  ["hash", "#009e73"],
  ["merged", "#cc79a7"],
]);
const OWN_COLORS = ["#000000", "#56b4e9", "#808080", "#882255"];

const HALF_WIDTH = 450;
const FULL_WIDTH = 930;
const LINE_CHART = { height: 200, marginTop: 12, marginBottom: 40, marginLeft: 76 };
const ROW_HEIGHT = 28;
/** A generous mean for the 12-pixel font. */
const CHARACTER_WIDTH = 7;
const MAX_LABEL_CHARACTERS = 30;

const builtInColor = (policy: string) => POLICY_COLORS.get(policy.replace(/:.*/, ""));

/** The user's own policies take their colours in the order that they have among `all`. */
export function colorOf(policy: string, all: string[]): string {
  const own = [...new Set(all)].filter((each) => !builtInColor(each));
  return builtInColor(policy) ?? (OWN_COLORS[own.indexOf(policy) % OWN_COLORS.length] as string);
}

export const newDocument = () => parseHTML("<html></html>").document;

export function draw(description: string, options: Plot.PlotOptions): string {
  const document = newDocument();
  const style = { fontSize: "12px", background: "none" };
  const svg = Plot.plot({ document, style, ariaLabel: description, ...options });
  svg.setAttribute("role", "img");
  return svg.outerHTML;
}

export const widthOf = (texts: string[]): number =>
  Math.max(...texts.map((text) => text.length)) * CHARACTER_WIDTH + 14;

interface Bar {
  label: string;
  /** The bar's whole length, and the part of it at the end that is shown as lost. */
  total: number;
  lost: number;
  figure: string;
}

function bars(description: string, rows: Bar[]): string {
  const labels = rows.map(({ label }) => {
    const characters = [...label];
    const tooLong = characters.length > MAX_LABEL_CHARACTERS;
    return tooLong ? `…${characters.slice(1 - MAX_LABEL_CHARACTERS).join("")}` : label;
  });
  // By position, since two labels may be alike.
  const y = (_: Bar, index: number) => index;
  const kept = (row: Bar) => row.total - row.lost;
  return draw(description, {
    width: HALF_WIDTH,
    height: rows.length * ROW_HEIGHT + 8,
    marginTop: 4,
    marginBottom: 4,
    marginLeft: widthOf(labels),
    marginRight: widthOf(rows.map((row) => row.figure)),
    x: { axis: null, domain: [0, Math.max(...rows.map((row) => row.total)) || 1] },
    y: { type: "band", label: null, tickSize: 0, tickFormat: (i) => labels[i], padding: 0.25 },
    marks: [
      Plot.barX(rows, { y, x1: 0, x2: kept, fill: USEFUL }),
      Plot.barX(rows, { y, x1: kept, x2: "total", fill: WASTED }),
      Plot.text(rows, { y, x: "total", text: "figure", textAnchor: "start", dx: 5 }),
    ],
  });
}

export const PART_COLORS: Record<keyof typeof PART_WORDS, string> = {
  fetching: "#e69f00",
  reading: WASTED,
  computing: USEFUL,
  checkpoint: "#009e73",
};

/** The recovery as it is, and after each step. */
export function outlookChart({ now, steps }: Outlook): string {
  const rows = [now, ...steps.map(({ seconds }) => seconds)];
  const labels = ["As it is", ...steps.map(({ action }, i) => `${i + 1}. ${action}`)];
  const parts = rows.flatMap((spent, row) =>
    Object.entries(PART_COLORS).map(([part, color]) => ({
      row,
      color,
      seconds: spent[part as keyof TimeSpent],
    })),
  );
  return draw("Where the time goes", {
    width: FULL_WIDTH,
    height: rows.length * ROW_HEIGHT + 8,
    marginTop: 4,
    marginBottom: 4,
    marginLeft: widthOf(labels),
    marginRight: 70,
    x: { axis: null, domain: [0, now.total || 1] },
    y: { type: "band", label: null, tickSize: 0, tickFormat: (i) => labels[i], padding: 0.25 },
    color: { type: "identity" },
    marks: [
      Plot.barX(parts, { y: "row", x: "seconds", fill: "color" }),
      Plot.text(rows, {
        y: (_, row) => row,
        x: "total",
        text: ({ total }) => formatSeconds(total),
        textAnchor: "start",
        dx: 5,
      }),
    ],
  });
}

export function timeChart(policies: Prediction[]): string {
  const rows = policies.map(({ policy, seconds, waitSeconds }) => ({
    label: policy,
    total: seconds,
    lost: waitSeconds,
    figure: formatSeconds(seconds),
  }));
  return bars("Replay time by policy", rows);
}

export function readsChart(policies: Prediction[]): string {
  const rows = policies.map(({ policy, reads, wasted }) => ({
    label: policy,
    total: reads,
    lost: wasted.reads,
    figure: formatCount(reads),
  }));
  return bars("Device reads by policy", rows);
}

/** Undefined if nothing is wasted. */
export function wasteChart(policies: Prediction[]): string | undefined {
  const rows = worstWaste(policies).relations.map((waste) => ({
    label: relationLabel(waste),
    total: waste.readBytes,
    lost: waste.readBytes,
    figure: formatBytes(waste.readBytes),
  }));
  return rows.length > 0 ? bars("Waste by relation", rows) : undefined;
}

/** A figure's axis from zero, which holds up when all figures are zero. */
function countAxis(counts: number[]): Plot.ScaleOptions {
  const domain = [0, Math.max(4, ...counts)];
  return { label: null, domain, nice: true, ticks: 4, tickFormat: formatCount, grid: true };
}

export function alongWalChart({ policies, startLsn, endLsn }: AnalyzeResult): string {
  const megabytes = Number(endLsn - startLsn) / MB;
  const names = policies.map(({ policy }) => policy);
  const lines = policies.map(({ policy, readsAlongWal }) => {
    let reads = 0;
    const points = [0, ...readsAlongWal].map((more, stretch) => {
      reads += more;
      return [(megabytes * stretch) / readsAlongWal.length, reads];
    });
    return Plot.line(points, { stroke: colorOf(policy, names), strokeWidth: 2 });
  });
  return draw("Reads along the WAL", {
    ...LINE_CHART,
    width: FULL_WIDTH,
    x: { label: "MiB of WAL replayed" },
    y: countAxis(policies.map(({ reads }) => reads)),
    marks: lines,
  });
}

/** A logarithmic scale and its axis, with a tick at each capacity whose label has room in `width`. */
export function capacityAxis(capacities: number[], width: number) {
  const sorted = [...new Set(capacities)].sort((a, b) => a - b);
  const [low = 1, high = low] = [sorted[0], sorted.at(-1)];
  const domain = low === high ? [low / 2, high * 2] : [low, high];
  const apart = (a: number, b: number) =>
    (width * Math.log(b / a)) / Math.log(high / low) >=
    (widthOf([formatCount(a)]) + widthOf([formatCount(b)])) / 2 - CHARACTER_WIDTH;
  const ticks = [low];
  for (const capacity of sorted.slice(1)) {
    if (apart(ticks.at(-1) as number, capacity) && (capacity === high || apart(capacity, high)))
      ticks.push(capacity);
  }
  const label = { label: "Blocks remembered", labelAnchor: "center", labelArrow: "none" } as const;
  // With tickFormat in place of text, a logarithmic scale would blank all but round numbers.
  const axis = Plot.axisX(ticks, { text: formatCount, ...label });
  return { x: { type: "log", domain } satisfies Plot.ScaleOptions, axis };
}

export function windowChart({ points }: Sweep): string {
  const sorted = points.toSorted((a, b) => a.value - b.value);
  const names = [...new Set(points.map(({ policy }) => policy))];
  const lines = names.map((policy) =>
    Plot.line(
      sorted
        .filter((each) => each.policy === policy)
        .map((each) => [each.value, each.counters.prefetch]),
      { stroke: colorOf(policy, names), strokeWidth: 2, marker: "dot" },
    ),
  );
  const sizes = points.map(({ value }) => value);
  const marginRight = 36;
  const { x, axis } = capacityAxis(sizes, HALF_WIDTH - LINE_CHART.marginLeft - marginRight);
  return draw("Prefetches against window size", {
    ...LINE_CHART,
    width: HALF_WIDTH,
    marginRight,
    x,
    y: countAxis(points.map(({ counters }) => counters.prefetch)),
    marks: [axis, lines],
  });
}
