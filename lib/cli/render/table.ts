import { getBorderCharacters, table } from "table";
import { printable } from "../../core/format.js";

/** A plain table. The first `textColumns` are aligned left, and the figures after them right. */
export function renderTable(head: string[], rows: string[][], textColumns: number = 1): string {
  const cells = [head, ...rows].map((row) => head.map((_, column) => printable(row[column] ?? "")));
  const text = table(cells, {
    border: getBorderCharacters("void"),
    drawHorizontalLine: () => false,
    columns: head.map((_, column) => ({
      alignment: column < textColumns ? "left" : "right",
      paddingLeft: column === 0 ? 0 : 2,
      paddingRight: 0,
    })),
  });
  return text.replace(/(?<! ) +$/gm, "").trimEnd();
}
