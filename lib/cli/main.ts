// Picks the command, and turns every outcome into an exit status in one place.

import { Command, CommanderError } from "commander";
import { speakAsCommand } from "../core/addon.js";
import { messageOf } from "../core/errors.js";
import { ownManifest } from "../core/manifest.js";
import { isOptionError } from "../core/options.js";
import { commandGroups } from "./commands.js";
import { addVerboseFlag } from "./flags.js";
import { endDespiteModules } from "./policy-modules.js";
import { hideSecretArguments, withoutValue } from "./secrets.js";
import { Interrupted } from "./terminal.js";

const FAILURE = 1;
const USAGE = 2;

const RESTORE_HINT = `
For a slow restore, wrap its command in walahead-restore, with each % doubled:
  restore_command = 'walahead-restore %f %p "cp /archive/%%f %%p"'`;

export async function buildProgram(args: string[]): Promise<Command> {
  const { version, description } = ownManifest();
  const program = new Command("walahead")
    .description(description)
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (complaint, write) => write(withoutValue(complaint)) })
    .showHelpAfterError("Add --help for the usage and an example.");
  const chosen = args[0] === "help" ? args[1] : args[0];
  for (const [heading, commands] of Object.entries(commandGroups)) {
    program.commandsGroup(`${heading}:`);
    for (const { name, summary, load } of commands) {
      const command = program.command(name).summary(summary);
      if (name !== chosen) continue;
      (await load()).define(command);
      addVerboseFlag(command);
    }
  }
  return program
    .commandsGroup("Learn more:")
    .helpCommand("help [command]", "show a command's flags and an example")
    .addHelpText("after", RESTORE_HINT);
}

/** The library names an option in camel case; the user typed a flag. */
function asFlag(option: string, args: string[]): string {
  const flag = `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  return option === "wal" && !args.includes(flag) ? "<wal>" : flag;
}

function reportFailure(error: unknown, args: string[]): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : USAGE;
  if (error instanceof Interrupted) return error.exitCode;
  if (isOptionError(error)) {
    const complaint = error.message.slice(error.option.length);
    process.stderr.write(`walahead: ${asFlag(error.option, args)}${complaint}\n`);
    return USAGE;
  }
  process.stderr.write(`walahead: ${messageOf(error)}\n`);
  return FAILURE;
}

export async function main(args: string[]): Promise<void> {
  speakAsCommand();
  hideSecretArguments();
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader such as `head` has seen enough.
    process.exit(error.code === "EPIPE" ? 0 : reportFailure(error, args));
  });
  try {
    await (await buildProgram(args)).parseAsync(args, { from: "user" });
  } catch (error) {
    process.exitCode = reportFailure(error, args);
  }
  endDespiteModules();
}
