// Manual pages: one for each program, and one for each of walahead's commands.

import type { Command } from "commander";
import { type Definitions, extraHelp, optionsOf } from "./definitions.js";

/** Text that roff prints as it is, so that it can be searched for and pasted. */
function literal(text: string): string {
  const names: Record<string, string> = { "\\": "\\e", "-": "\\-", "'": "\\(aq", "`": "\\(ga" };
  return text
    .replace(/[\\'`-]/g, (sign) => names[sign] ?? sign)
    .replace(/[~^]/g, (sign) => (sign === "~" ? "\\(ti" : "\\(ha"))
    .replace(/[^\n -~]/gu, (sign) => {
      const code = sign.codePointAt(0) ?? 0;
      return `\\[u${code.toString(16).toUpperCase().padStart(4, "0")}]`;
    })
    .replace(/^\./gm, "\\&.");
}

const bold = (text: string): string => `\\fB${literal(text)}\\fR`;
const entry = (term: string, text: string): string => `.TP\n${bold(term)}\n${literal(text)}`;
const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [`.SH ${title}`, ...lines] : [];

const wordsOf = (command: Command): string[] =>
  command.parent ? [...wordsOf(command.parent), command.name()] : [command.name()];
const pageOf = (command: Command): string => wordsOf(command).join("-");

function commandList({ commands }: Command): string[] {
  const groups = [...new Set(commands.map((command) => command.helpGroup()))];
  return groups.flatMap((group) => [
    ...(group ? [`.SS ${literal(group.replace(/:$/, ""))}`] : []),
    ...commands
      .filter((command) => command.helpGroup() === group)
      .map((command) => entry(command.name(), `${command.summary()}; see ${pageOf(command)}(1)`)),
  ]);
}

function page(command: Command, version: string, seeAlso: string[]): string {
  const help = command.createHelp();
  const extra = extraHelp(command).replace(/^Examples?:\n/, "");
  const summary = command.summary() || command.description();
  const lines = [
    `.TH ${literal(pageOf(command).toUpperCase())} 1 "" "walahead ${version}" "walahead manual"`,
    ".nh",
    ".ad l",
    ...section("NAME", [literal(`${pageOf(command)} - ${summary}`)]),
    ...section("SYNOPSIS", [`${bold(wordsOf(command).join(" "))} ${literal(command.usage())}`]),
    ...section("DESCRIPTION", [literal(command.description())]),
    ...section("COMMANDS", commandList(command)),
    ...section(
      "ARGUMENTS",
      help.visibleArguments(command).map((it) => entry(it.name(), help.argumentDescription(it))),
    ),
    ...section(
      "OPTIONS",
      optionsOf(command).map((it) => entry(it.flags, help.optionDescription(it))),
    ),
    ...section("EXAMPLES", extra ? [".nf", literal(extra), ".fi"] : []),
    ...section("SEE ALSO", [
      seeAlso.map((name) => `${bold(name)}(1)`).join(", "),
      ".PP",
      "The full manual is in /usr/share/doc/walahead/docs, or in docs in the bundle.",
    ]),
  ];
  return `${lines.join("\n")}\n`;
}

/** Their text, by the name of the page. */
export function manPages({ walahead, subcommands, restore }: Definitions): Map<string, string> {
  const version = walahead.version() ?? "";
  return new Map(
    [walahead, restore, ...subcommands].map((command) => {
      const other = command === walahead ? restore : walahead;
      return [pageOf(command), page(command, version, [other.name()])];
    }),
  );
}
