// Figures against capacity, in panels side by side, as an SVG file that stands by itself.

import * as Plot from "@observablehq/plot";
import { formatCount } from "../../core/format.js";
import { capacityAxis, draw, newDocument, widthOf } from "./charts.js";

export interface Panel {
  title: string;
  /** A `range` is drawn as a bar through its point. */
  points: { series: string; capacity: number; value: number; range?: [number, number] }[];
  /** A series that has one value at every capacity, drawn as a dashed line. */
  level?: { series: string; value: number };
  /** For values that span powers of ten. Otherwise the axis starts at zero. */
  log?: boolean;
}

const PANEL = { width: 360, height: 290, marginTop: 34, marginBottom: 42, marginRight: 36 };
const PANELS_IN_A_ROW = 3;
const LINE_HEIGHT = 22;
const PADDING = 10;

const formatValue = (value: number): string =>
  value >= 1000 ? formatCount(value) : String(Number(value.toPrecision(3)));

/** From one power of ten to another, with a tick at each. */
function logScale(values: number[]): Plot.ScaleOptions {
  const low = Math.floor(Math.log10(Math.min(...values)));
  const high = Math.max(Math.ceil(Math.log10(Math.max(...values))), low + 1);
  const ticks = Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
  return { type: "log", domain: [10 ** low, 10 ** high], ticks };
}

function drawPanel({ title, points, level, log }: Panel, colors: Map<string, string>): string {
  const values = [
    ...points.flatMap(({ value, range }) => range ?? value),
    ...(level ? [level.value] : []),
  ];
  const isLog = log && Math.min(...values) > 0;
  const top = Math.max(0, ...values) || 1;
  const marginLeft = widthOf([formatValue(top * 10), "0.001"]);
  // Each line is thinner than the one before, so that one which lies under another still shows.
  const marks = [...colors].map(([series, color], i) => {
    const width = 1.5 + (2.5 * (colors.size - 1 - i)) / Math.max(colors.size - 1, 1);
    const own = points.filter((point) => point.series === series);
    const place = { x: "capacity", y: "value" };
    return [
      Plot.ruleX(
        own.filter(({ range }) => range),
        {
          x: "capacity",
          y1: ({ range }) => range[0],
          y2: ({ range }) => range[1],
          stroke: color,
          ariaDescription: "spread",
        },
      ),
      Plot.line(own, { ...place, sort: "capacity", stroke: color, strokeWidth: width }),
      Plot.dot(own, { ...place, fill: color, r: width + 0.5 }),
    ];
  });
  const capacities = points.map(({ capacity }) => capacity);
  const { x, axis } = capacityAxis(capacities, PANEL.width - marginLeft - PANEL.marginRight);
  return draw(title, {
    ...PANEL,
    marginLeft,
    x,
    y: {
      ...(isLog ? logScale(values) : { domain: [0, top], nice: true, ticks: 5 }),
      label: null,
      grid: true,
      tickFormat: formatValue,
    },
    marks: [
      axis,
      marks,
      level &&
        Plot.ruleY([level.value], {
          stroke: colors.get(level.series),
          strokeDasharray: "5 3",
          strokeWidth: 2,
          ariaDescription: level.series,
        }),
      Plot.text([title], { frameAnchor: "top-left", dy: -26, fontWeight: "bold" }),
    ],
  });
}

/** `colors` has each series, in the legend's order. `notes` are lines below the panels. */
export function capacityPlot(
  title: string,
  panels: Panel[],
  colors: Map<string, string>,
  notes: string[] = [],
): string {
  const document = newDocument();
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const add = (name: string, attributes: Record<string, string | number>, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, name));
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, `${value}`);
    element.textContent = text;
    return element;
  };
  add("title", {}, title);
  add("rect", { width: "100%", height: "100%", fill: "white" });

  const width =
    Math.max(
      Math.min(panels.length, PANELS_IN_A_ROW) * PANEL.width,
      ...notes.map((note) => widthOf([note])),
    ) + PADDING;
  let [x, y] = [PADDING, LINE_HEIGHT];
  for (const [series, fill] of colors) {
    const entry = `● ${series}`;
    if (x > PADDING && x + widthOf([entry]) > width) [x, y] = [PADDING, y + LINE_HEIGHT];
    add("text", { x, y, fill, "font-weight": "bold" }, entry);
    x += widthOf([entry]) + PADDING;
  }
  y += PADDING;
  for (const [i, panel] of panels.entries()) {
    const [column, row] = [i % PANELS_IN_A_ROW, Math.floor(i / PANELS_IN_A_ROW)];
    const transform = `translate(${PADDING + column * PANEL.width} ${y + row * PANEL.height})`;
    add("g", { transform }).innerHTML = drawPanel(panel, colors);
  }
  // Plot's style sheets only fit a chart into a page.
  for (const style of svg.querySelectorAll("style")) style.remove();
  y += Math.ceil(panels.length / PANELS_IN_A_ROW) * PANEL.height;
  for (const note of notes) {
    y += LINE_HEIGHT;
    add("text", { x: PADDING, y, fill: "#56606b" }, note);
  }

  const height = y + PADDING;
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, color: "black" };
  for (const [key, value] of Object.entries(attributes)) svg.setAttribute(key, `${value}`);
  svg.setAttribute("style", "font: 12px system-ui, sans-serif");
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  return `${svg.outerHTML}\n`;
}
