// One self-contained page, with no script and nothing to fetch, to attach to a ticket.

import { PART_WORDS, type Step } from "../../advice/steps.js";
import { describeRange } from "../../wal/describe-range.js";
import type { AnalyzeResult } from "../analyze-result.js";
import {
  alongWalChart,
  colorOf,
  outlookChart,
  PART_COLORS,
  readsChart,
  timeChart,
  USEFUL,
  WASTED,
  wasteChart,
  windowChart,
} from "./charts.js";
import { stepFigures, stepLines } from "./steps.js";
import {
  policyCells,
  sweepTable,
  type TextTable,
  wasteByCause,
  wasteByRelation,
  worstWaste,
} from "./tables.js";
import { explainLeast } from "./yardstick.js";

const AVAILABLE_TODAY = /^(off|window(:4)?|merged(:\d+)?)$/;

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
  .part { font-size: 18px; margin-top: 34px; padding-top: 12px; border-top: 2px solid #dfe3e8 }
  pre { background: #f3f7fa; padding: 6px 10px; margin: 0 0 6px; white-space: pre-wrap }
  ol li { margin-bottom: 12px }
  ol, ul { margin: 4px 0; padding-left: 20px }`;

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
  return legend(...policies.map((policy): [string, string] => [colorOf(policy, policies), policy]));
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

function stepItem(step: Step): Markup {
  const lines = stepLines(step).map(
    ([place, group]) => html`<p class="note">${place}</p><pre>${group.join("\n")}</pre>`,
  );
  return html`<li><p><b>${stepFigures(step)}.</b> ${step.title}</p>${lines}</li>\n`;
}

function outlook({ advice }: AnalyzeResult): Markup {
  const parts = Object.entries(PART_WORDS).map(([part, words]): [string, string] => [
    PART_COLORS[part as keyof typeof PART_WORDS],
    words,
  ]);
  const steps = html`<section><h2>What to do</h2><p class="note">Each time is for that step by itself.
Those that cost nothing come first.</p><ol>${advice.steps.map(stepItem)}</ol></section>`;
  return html`<header><h1>${advice.summary}</h1></header>
${chart("Where the time goes", legend(...parts), outlookChart(advice))}
${advice.steps.length > 0 ? steps : ""}`;
}

/** The figures of some of the policies, under a heading. Nothing if there are none. */
function policyPart(title: string, note: string, result: AnalyzeResult, more: Content): Content {
  const { policies } = result;
  const heading = html`<h2 class="part">${title}</h2><p class="note">${note}</p>\n`;
  if (!policies[0]) return [heading, more];
  return html`${heading}${more}<div class="pair">
${chart("Replay time", legend([USEFUL, "computing"], [WASTED, "waiting for the disk"]), timeChart(policies))}
${chart("Device reads", legend([USEFUL, "used"], [WASTED, "wasted"]), readsChart(policies))}
</div>
${table({ title: "Counters", ...policyCells(policies), textColumns: 1 })}
<p class="note">${explainLeast(policies[0].least)}</p>
${table(wasteByCause(policies))}`;
}

function today(result: AnalyzeResult): Content {
  const note =
    "off and window are PostgreSQL with recovery_prefetch off and on. merged is walahead follow " +
    "beside a server with prefetch off.";
  const policies = result.policies.filter(({ policy }) => AVAILABLE_TODAY.test(policy));
  return policyPart("Redo alone, as it can be run today", note, { ...result, policies }, "");
}

function proposed(result: AnalyzeResult): Content {
  const window = result.sweeps.find(({ parameter }) => parameter === "window");
  const note =
    "window-fpw, hash, windows of other sizes and policies of your own are changes to the prefetcher. No setting gives them.";
  const policies = result.policies.filter(({ policy }) => !AVAILABLE_TODAY.test(policy));
  const sweep = window
    ? chart("Prefetches against window size", policyKey(window.points), windowChart(window))
    : "";
  return policyPart("Only with a patched server", note, { ...result, policies }, sweep);
}

function details(result: AnalyzeResult): Markup {
  const { policies, sweeps } = result;
  const waste = wasteChart(policies);
  const wasteNote = waste
    ? `Read and never used, under ${worstWaste(policies).policy}.`
    : "No policy wastes a read.";
  const tables = [wasteByRelation(policies), ...sweeps.map(sweepTable)];
  return html`<h2 class="part">Where the reads are</h2>
${chart("Reads along the WAL, cumulative", policyKey(policies), alongWalChart(result))}
${chart("Waste by relation", wasteNote, waste)}
${tables.map(table)}`;
}

export function renderHtml(result: AnalyzeResult): string {
  const { advice, assumptions } = result;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>walahead: ${advice.summary}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<p class="note">A prediction by walahead analyze. ${describeRange(result)}</p>
${outlook(result)}
<section><h2>Assumed</h2><ul>${assumptions.map((each) => html`<li>${each}</li>`)}</ul></section>
${today(result)}
${proposed(result)}
${details(result)}
</body>
</html>
`.source;
}
