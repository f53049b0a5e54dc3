// docs/api.md, from the types that are shipped.

import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const HEAD = `# API reference

\`npm run docs:api\` makes this page from the package's types. [The guide](library.md) has the conventions and examples.`;

interface Entry {
  name: string;
  section: string;
  code: string;
}

function sectionOf(node: ts.Statement): string {
  if (ts.isFunctionDeclaration(node)) return "Functions";
  if (ts.isClassDeclaration(node)) return "Classes";
  const isExported =
    ts.getCombinedModifierFlags(node as ts.DeclarationStatement) & ts.ModifierFlags.Export;
  return isExported ? "Types" : "Parts of those, which are not exported";
}

function entriesOf(types: string): Entry[] {
  const file = ts.createSourceFile("index.d.ts", types, ts.ScriptTarget.Latest, true);
  const printer = ts.createPrinter();
  const entries = new Map<string, Entry>();
  for (const node of file.statements) {
    const declaration = ts.isVariableStatement(node) ? node.declarationList.declarations[0] : node;
    const name = ts.getNameOfDeclaration(declaration as ts.Declaration)?.getText();
    if (!name) continue;
    const code = printer
      .printNode(ts.EmitHint.Unspecified, node, file)
      .replace(/^(?:export )?(?:declare )?|^\/\/\/.*\n|^ +#private;\n/gm, "")
      .replace(/^ +/gm, (indent) => " ".repeat(Math.ceil(indent.length / 2)));
    // An overload has the name of the one before it.
    const earlier = entries.get(name)?.code;
    entries.set(name, {
      name,
      section: sectionOf(node),
      code: earlier ? `${earlier}\n${code}` : code,
    });
  }
  return [...entries.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function apiReference(): string {
  const entries = entriesOf(readFileSync("dist/index.d.ts", "utf8"));
  // Markdown numbers the second of two headings that differ only in case.
  const sections = ["Functions", "Classes", "Types", "Parts of those, which are not exported"];
  const ordered = sections.flatMap((title) => entries.filter(({ section }) => section === title));
  const link = (entry: Entry): string => {
    const anchor = entry.name.toLowerCase();
    const nth = ordered.filter(({ name }) => name.toLowerCase() === anchor).indexOf(entry);
    return `[${entry.name}](#${anchor.replaceAll("$", "")}${nth > 0 ? `-${nth}` : ""})`;
  };
  const render = ({ name, code }: Entry): string => {
    const words = new Set(code.replace(/\/\*.*?\*\//gs, "").match(/\b[A-Z][\w$]+/g));
    const used = entries.filter((other) => other.name !== name && words.has(other.name));
    const see = used.length > 0 ? `\n\nSee ${used.map(link).join(", ")}.` : "";
    return `### ${name}\n\n\`\`\`ts\n${code}\n\`\`\`${see}`;
  };
  const body = sections.flatMap((title) => [
    `## ${title}`,
    ...ordered.filter(({ section }) => section === title).map(render),
  ]);
  return `${[HEAD, ...body].join("\n\n")}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync("docs/api.md", apiReference());
