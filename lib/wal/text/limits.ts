// What keeps memory flat, whatever the text. docs/text-input.md states these.

import { formatBytes, formatCount } from "../../core/format.js";
import { BadLine } from "./bad-line.js";

/** Of a line, and of what spans lines. pg_waldump prints all of a commit's parts on one. */
export const MAX_LENGTH = 16 * 2 ** 20;

/** Of a row's cells, an object's values or a record's lines: each costs more than its text. */
export const MAX_PARTS = 2 ** 18;

export function checkLength(length: number, what: string, line?: number): void {
  if (length <= MAX_LENGTH) return;
  throw new BadLine(`${what} is longer than the limit of ${formatBytes(MAX_LENGTH)}`, line);
}

export function checkParts(count: number, what: string, line?: number): void {
  if (count <= MAX_PARTS) return;
  throw new BadLine(`there are more than the limit of ${formatCount(MAX_PARTS)} ${what}`, line);
}

/** Refuses a row that would be cut into too many cells, before it is. */
export function checkCells(row: string, separator: string): void {
  if (row.length <= MAX_PARTS) return;
  let cells = 1;
  for (let at = row.indexOf(separator); at >= 0; at = row.indexOf(separator, at + 1)) {
    checkParts(++cells, "values in a row");
  }
}
