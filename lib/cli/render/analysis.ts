import type { Step } from "../../advice/steps.js";
import type { AnalyzeResult } from "../../simulate/analyze-result.js";
import { stepFigures, stepLines } from "../../simulate/report/steps.js";
import { sweepTable, wasteByCause, wasteByRelation } from "../../simulate/report/tables.js";
import { describeRange } from "../../wal/describe-range.js";
import { renderPolicies } from "./policies.js";
import { renderTable } from "./table.js";
import { renderAssumptions, wrap } from "./wrap.js";

/** What is to be pasted is never wrapped. */
function renderStep(step: Step, index: number): string {
  return [
    wrap(`${index + 1}. ${step.title} Then it takes ${stepFigures(step)}.`, "   "),
    ...stepLines(step).flatMap(([place, lines]) => [
      `   ${place}:`,
      ...lines.map((line) => `     ${line}`),
    ]),
  ].join("\n");
}

/** The answer comes first, and then what it rests on. */
export function renderAnalysis(result: AnalyzeResult, { showSweeps = true } = {}): string {
  const { policies, sweeps, assumptions, advice } = result;
  const tables = [wasteByCause(policies), wasteByRelation(policies)];
  if (showSweeps) tables.push(...sweeps.map(sweepTable));
  return [
    wrap(advice.summary),
    ...(advice.steps.length > 0
      ? ["What to do. Steps that cost no money come first. Each time is for that step by itself."]
      : []),
    ...advice.steps.map(renderStep),
    renderAssumptions(assumptions),
    describeRange(result),
    renderPolicies(policies),
    ...tables
      .filter(({ rows }) => rows.length > 0)
      .map(
        ({ title, head, rows, textColumns }) =>
          `${title}:\n${renderTable(head, rows, textColumns)}`,
      ),
  ].join("\n\n");
}
