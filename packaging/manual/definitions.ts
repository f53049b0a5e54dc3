// The commands as they define themselves, for the manual pages and the completions.

import { type Argument, Command, type Option } from "commander";
import { commands } from "../../lib/cli/commands.js";
import { buildProgram } from "../../lib/cli/main.js";

export interface Definitions {
  /** Its own subcommands have only a name, a summary and a group. */
  walahead: Command;
  subcommands: Command[];
  restore: Command;
}

/** `restoreHelp` is what `walahead-restore --help` prints. */
export async function loadDefinitions(restoreHelp: string): Promise<Definitions> {
  const subcommands: Command[] = [];
  for (const { name } of commands) {
    const program = await buildProgram([name]);
    subcommands.push(...program.commands.filter((command) => command.name() === name));
  }
  return { walahead: await buildProgram([]), subcommands, restore: fromHelp(restoreHelp) };
}

/** The definition of a program that is written in C++, and lays out its help as commander does. */
function fromHelp(help: string): Command {
  const parts = /^Usage: (\S+) (.*)\n\n([\s\S]+?)\n\nOptions:\n([\s\S]+?)\n(\n[\s\S]*)?$/.exec(
    help,
  );
  if (!parts) throw new Error(`this help has no usage, description and options:\n${help}`);
  const [, name, usage = "", description = "", options = "", rest = ""] = parts;
  const unwrapped = (text: string) => text.trim().replace(/\s+/g, " ");
  const command = new Command(name)
    .usage(usage)
    .summary("make a PostgreSQL restore safer and faster")
    .description(unwrapped(description))
    .addHelpText("after", rest);
  for (const entry of options.split(/\n(?= {2}-)/)) {
    const [flags = "", ...words] = entry.trim().split(/\s{2,}/);
    command.option(flags, words.join(" "));
  }
  return command;
}

export const optionsOf = (command: Command): Option[] =>
  command.createHelp().visibleOptions(command);

/** What --help prints besides the parts that commander lays out, such as examples. */
export function extraHelp(command: Command): string {
  const [help, output] = [command.configureHelp(), command.configureOutput()];
  let text = "";
  command.configureHelp({ formatHelp: () => "" });
  command.configureOutput({
    writeOut: (part) => {
      text += part;
    },
  });
  command.outputHelp();
  command.configureHelp(help).configureOutput(output);
  return text.trim();
}

/** What a shell can offer for a value: these words, paths, or nothing. */
export type Offer = string[] | "folders" | "files" | undefined;

export function offerForOption({ argChoices, flags }: Option): Offer {
  if (/[<[]dir\b/.test(flags)) return "folders";
  return /[<[](file|path)\b/.test(flags) ? "files" : argChoices;
}

export const offerForArgument = ({ argChoices }: Argument): Offer => argChoices ?? "files";

export const takesValue = (option: Option): boolean => option.required || option.optional;
