// The command line of a benchmark, and the flags that several of them have.

import { Command, InvalidArgumentError, Option } from "commander";
import { type Installation, requireInstallation } from "../../test/harness/postgres/index.js";
import { CASE_NAMES, type CaseName, resolveAlias } from "./cases.js";

/** A command that has --json. */
export function benchmarkCommand(name: string, description: string): Command {
  return new Command(`npm run ${name} --`)
    .description(description)
    .option("--json", "print one JSON document instead of a table");
}

/** Runs a benchmark. A failure is one message and status 1; exiting undoes whatever is set up. */
export async function runBenchmark(main: () => Promise<void>): Promise<void> {
  try {
    await main();
  } catch (error) {
    console.error(`error: ${(error as Error).message}`);
    process.exit(1);
  }
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above zero.");
  return Number(text);
}

/** A flag that takes a comma-separated list out of `choices`. */
export function listOption(
  flags: string,
  choices: readonly string[],
  defaults: readonly string[],
  resolve: (name: string) => string = (name) => name,
): Option {
  return new Option(flags, `any of ${choices.join(", ")}`)
    .default(defaults, defaults.join(","))
    .argParser((text) => {
      const chosen = text.split(",").map(resolve);
      const unknown = chosen.find((name) => !choices.includes(name));
      if (unknown === undefined) return chosen;
      throw new InvalidArgumentError(`"${unknown}" is none of ${choices.join(", ")}.`);
    });
}

export function casesOption(defaults: readonly CaseName[]): Option {
  return listOption("--cases <list>", CASE_NAMES, defaults, resolveAlias);
}

export function repeatOption(fallback = 3): Option {
  return new Option("--repeat <n>", "runs to take the median of")
    .default(fallback)
    .argParser(positiveInteger);
}

export function versionsOption(description: string): Option {
  return new Option("--versions <list>", description).argParser((text) =>
    text.split(",").map(positiveInteger),
  );
}

/** The installations that --versions names, or without it the newest. */
export function chosenInstallations(versions: readonly number[] | undefined): Installation[] {
  return (versions ?? [undefined]).map((major) => requireInstallation(major));
}
