// One self-contained page, with no script and nothing to fetch, to attach to a ticket.

import { describeRange } from "../../wal/describe-range.js";
import type { AnalyzeResult } from "../analyze-result.js";
import {
  alongWalChart,
  colorOf,
  readsChart,
  timeChart,
  USEFUL,
  WASTED,
  wasteChart,
  windowChart,
} from "./charts.js";
import {
  policyCells,
  sweepTable,
  type TextTable,
  wasteByCause,
  wasteByRelation,
  worstWaste,
} from "./tables.js";

const STYLE = `
  body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff;
         max-width: 930px; margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
  h1 { font-size: 21px; line-height: 1.3; margin: 0 0 8px }
  h2 { font-size: 15px; margin: 22px 0 2px }
  p { margin: 6px 0 }
  header { border-left: 4px solid ${USEFUL}; background: #f3f7fa; padding: 14px 18px }
  .note { color: #56606b; font-size: 13px; margin: 0 0 6px }
  .pair { display: grid; gap: 0 30px; grid-template-columns: repeat(auto-fit, minmax(min(320px, 100%), 1fr)) }
  .key { display: inline-block; width: 10px; height: 10px; margin-right: 5px; print-color-adjust: exact }
  .key ~ .key { margin-left: 12px }
  .scroll { overflow-x: auto }
  section { break-inside: avoid; min-width: 0 }
  table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
  th, td { padding: 3px 16px 3px 0; border-bottom: 1px solid #dfe3e8; text-align: left; overflow-wrap: normal }
  .figure { text-align: right; white-space: nowrap }
  ul { margin: 4px 0; padding-left: 20px }`;

/** Markup that is safe as it stands. Anything else that enters a template is escaped. */
class Markup {
  constructor(readonly source: string) {}
}

type Content = string | Markup | Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join("");
  return content.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function html(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...values.map(sourceOf)));
}

function legend(...entries: [color: string, meaning: string][]): Content {
  return entries.map(
    ([color, meaning]) => html`<span class="key" style="background: ${color}"></span>${meaning}`,
  );
}

function policyKey(series: { policy: string }[]): Content {
  const policies = [...new Set(series.map(({ policy }) => policy))];
  return legend(...policies.map((policy): [string, string] => [colorOf(policy), policy]));
}

function chart(title: string, note: Content, svg: string | undefined): Markup {
  return html`<section><h2>${title}</h2><p class="note">${note}</p>${new Markup(svg ?? "")}</section>\n`;
}

function table({ title, head, rows, textColumns }: TextTable): Content {
  if (rows.length === 0) return "";
  const kindOf = (column: number) => (column < textColumns ? "text" : "figure");
  const headings = head.map((cell, i) => html`<th class="${kindOf(i)}">${cell}</th>`);
  const body = rows.map(
    (row) => html`<tr>${row.map((cell, i) => html`<td class="${kindOf(i)}">${cell}</td>`)}</tr>\n`,
  );
  return html`<section><h2>${title}</h2><div class="scroll"><table>
<thead><tr>${headings}</tr></thead><tbody>${body}</tbody></table></div></section>\n`;
}

function charts(result: AnalyzeResult): Markup {
  const { policies, sweeps } = result;
  const waste = wasteChart(policies);
  const wasteNote = waste
    ? `Read and never used, under ${worstWaste(policies).policy}.`
    : "No policy wastes a read.";
  const window = sweeps.find(({ parameter }) => parameter === "window");
  return html`<div class="pair">
${chart("Replay time", legend([USEFUL, "computing"], [WASTED, "waiting for the disk"]), timeChart(policies))}
${chart("Device reads", legend([USEFUL, "used"], [WASTED, "wasted"]), readsChart(policies))}
${chart("Waste by relation", wasteNote, waste)}
${window ? chart("Prefetches against window size", policyKey(window.points), windowChart(window)) : ""}
</div>
${chart("Reads along the WAL, cumulative", policyKey(policies), alongWalChart(result))}`;
}

export function renderHtml(result: AnalyzeResult): string {
  const { advice, assumptions, policies, sweeps } = result;
  const tables = [
    { title: "Counters", ...policyCells(policies), textColumns: 1 },
    wasteByCause(policies),
    wasteByRelation(policies),
    ...sweeps.filter(({ parameter }) => parameter !== "window").map(sweepTable),
  ];
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>walahead: ${advice.headline}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<p class="note">A prediction by walahead analyze. ${describeRange(result)}</p>
<header><h1>${advice.headline}</h1>${advice.details.map((each) => html`<p>${each}</p>`)}</header>
${charts(result)}
<section><h2>Assumed</h2><ul>${assumptions.map((each) => html`<li>${each}</li>`)}</ul></section>
${tables.map(table)}
<section><h2>Policies</h2><p class="note">off and window are PostgreSQL with recovery_prefetch off
and on. window-fpw and hash are proposed changes to its prefetcher. merged is walahead follow beside
a server with prefetch off.</p></section>
</body>
</html>
`.source;
}
