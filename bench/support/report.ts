// What every benchmark shares: medians, tables and --json.

import { cpus, release } from "node:os";
import { getBorderCharacters, table } from "table";

export interface Summary {
  median: number;
  min: number;
  max: number;
  /** (max - min) / median. */
  spread: number;
  samples: number[];
}

export function median(samples: readonly number[]): number {
  if (samples.length === 0) throw new RangeError("there is no median of no samples");
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

export function summarize(samples: readonly number[]): Summary {
  const [middle, min, max] = [median(samples), Math.min(...samples), Math.max(...samples)];
  const spread = middle === 0 ? 0 : (max - min) / middle;
  return { median: middle, min, max, spread, samples: [...samples] };
}

/**
 * Runs every contender `repeats` times, taking turns so that a drifting machine treats them alike.
 * Returns each one's samples, in the contenders' order.
 */
export async function interleave<Contender, Sample>(
  contenders: readonly Contender[],
  repeats: number,
  measure: (contender: Contender) => Sample | Promise<Sample>,
): Promise<Sample[][]> {
  const samples = contenders.map((): Sample[] => []);
  for (let round = 0; round < repeats; round++) {
    for (const [index, contender] of contenders.entries()) {
      samples[index]?.push(await measure(contender));
    }
  }
  return samples;
}

/** Whether `actual` is within `fraction` of `expected`, or else within `slack` of it. */
export function isWithin(actual: number, expected: number, fraction: number, slack = 0): boolean {
  return Math.abs(actual - expected) <= Math.max(expected * fraction, slack);
}

type Maybe = number | null | undefined;
const orDash = (format: (value: number) => string) => (value: Maybe) =>
  value === null || value === undefined ? "-" : format(value);

export const formatCount = orDash((count) => Math.round(count).toLocaleString("en-US"));
export const formatMegabytes = orDash((bytes) => formatCount(bytes / 2 ** 20));
export const formatRatio = orDash((ratio) => `${ratio.toFixed(2)}x`);
export const formatPercent = orDash((fraction) => `${Math.round(fraction * 100)}%`);
export const formatSeconds = orDash((seconds) => seconds.toFixed(seconds < 0.1 ? 3 : 2));

export interface Column<Row> {
  title: string;
  cell(row: Row): string;
  /** Right by default, as suits numbers. */
  align?: "left" | "right";
}

export function renderTable<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string {
  const cells = rows.map((row) => columns.map((column) => column.cell(row)));
  return table([columns.map((column) => column.title), ...cells], {
    border: getBorderCharacters("norc"),
    columns: columns.map((column) => ({ alignment: column.align ?? "right" })),
    drawHorizontalLine: (line, count) => line <= 1 || line === count,
  }).trimEnd();
}

/** Progress goes to standard error, so that standard output stays one document. */
export function progress(message: string): void {
  console.error(message);
}

export function machine(): { cpu?: string; cores: number; kernel: string } {
  return { cpu: cpus()[0]?.model, cores: cpus().length, kernel: release() };
}

export function describeMachine(): string {
  const { cores, cpu, kernel } = machine();
  return `${cores} cores of ${cpu}, Linux ${kernel}`;
}

/** Prints the table, or with `json` one document, `{machine, results}`. */
export function printResults<Row>(
  rows: readonly Row[],
  columns: readonly Column<Row>[],
  { json = false }: { json?: boolean },
): void {
  if (json) console.log(JSON.stringify({ machine: machine(), results: rows }, null, 2));
  else {
    console.log(renderTable(rows, columns));
    console.log(describeMachine());
  }
}
