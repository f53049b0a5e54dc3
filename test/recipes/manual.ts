// The text of the manual's recipes, so that what is printed is what is run.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../packaging/runtime-files.js";

export const MONITORING = join(ROOT, "examples/monitoring");

/** The text under a heading of the first or second level, up to the next. */
export function section(page: string, heading: string): string {
  const sections = readFileSync(join(ROOT, page), "utf8").split(/^(?=## )/m);
  const found = sections.find((text) => text.split("\n")[0].replace(/^#+ /, "") === heading);
  if (!found) throw new Error(`${page} has no heading "${heading}"`);
  return found;
}

/** A section's code blocks by name, in order. One that has no name would go untested, and is refused. */
export function recipes<Name extends string>(
  page: string,
  heading: string,
  ...names: Name[]
): Record<Name, string> {
  const blocks = [...section(page, heading).matchAll(/^```\w+\n(.*?)^```$/gms)];
  if (blocks.length !== names.length) {
    throw new Error(
      `"${heading}" in ${page} has ${blocks.length} code blocks, not ${names.length}`,
    );
  }
  return Object.fromEntries(names.map((name, i) => [name, blocks[i][1]])) as Record<Name, string>;
}

/** The recipe with our own paths and ports. Each text to be replaced must be there. */
export function adapted(recipe: string, changes: Record<string, string | number>): string {
  return Object.entries(changes).reduce((text, [theirs, ours]) => {
    if (!text.includes(theirs)) throw new Error(`"${theirs}" is not in the recipe:\n${recipe}`);
    return text.replaceAll(theirs, () => String(ours));
  }, recipe);
}

/** The setting at the top of docs/restore.md, around a tool's command from the table there. */
export function restoreSetting(tool: string): string {
  const page = "docs/restore.md";
  const { setting } = recipes(page, "Restore a backup safely and faster", "setting");
  const row = new RegExp(`^\\| ${tool} +\\| \`(.+?)\``, "m");
  const command = row.exec(section(page, "With your backup tool"))?.[1];
  if (!command) throw new Error(`${page} has no command for ${tool}`);
  return setting.replace(/".*"/, () => `"${command}"`);
}
