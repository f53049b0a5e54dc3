import type { AnalyzeResult } from "../../simulate/analyze-result.js";
import { sweepTable, wasteByCause, wasteByRelation } from "../../simulate/report/tables.js";
import { describeRange } from "../../wal/describe-range.js";
import { renderPolicies } from "./policies.js";
import { renderTable } from "./table.js";

const WIDTH = 100;

function wrap(paragraph: string, indent = ""): string {
  const line = new RegExp(`(.{1,${WIDTH - indent.length}})(?: |$)`, "g");
  return paragraph.replace(line, `$1\n${indent}`).trimEnd();
}

/** The advice comes last, where a terminal leaves it in view. */
export function renderAnalysis(result: AnalyzeResult, { showSweeps = true } = {}): string {
  const { policies, sweeps, assumptions, advice } = result;
  const tables = [wasteByCause(policies), wasteByRelation(policies)];
  if (showSweeps) tables.push(...sweeps.map(sweepTable));
  return [
    describeRange(result),
    renderPolicies(policies),
    ...tables
      .filter(({ rows }) => rows.length > 0)
      .map(
        ({ title, head, rows, textColumns }) =>
          `${title}:\n${renderTable(head, rows, textColumns)}`,
      ),
    ["Assumed:", ...assumptions.map((each) => `- ${wrap(each, "  ")}`)].join("\n"),
    ...[advice.headline, ...advice.details].map((paragraph) => wrap(paragraph)),
  ].join("\n\n");
}
