import { formatCount } from "../../core/format.js";

const MAX_NAMED_LINES = 10;

/** Warnings about one file. Each is given once, with the lines that it concerns. */
export class Remarks {
  readonly #all = new Map<string, { lines: number[]; more: number }>();

  add(what: string, line?: number): void {
    const remark = this.#all.get(what) ?? { lines: [], more: 0 };
    this.#all.set(what, remark);
    if (line === undefined || remark.lines.at(-1) === line) return;
    if (remark.lines.length < MAX_NAMED_LINES) remark.lines.push(line);
    else remark.more++;
  }

  messages(name: string): string[] {
    return Array.from(this.#all, ([what, { lines, more }]) => {
      if (lines.length === 0) return `${name}: ${what}.`;
      const rest = more > 0 ? ` and ${formatCount(more)} more` : "";
      return `${name}, line${lines.length > 1 ? "s" : ""} ${lines.join(", ")}${rest}: ${what}.`;
    });
  }
}
