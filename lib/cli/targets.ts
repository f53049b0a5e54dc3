import type { Command } from "commander";
import { DEFAULT_MIN_ROWS, type FindTargetsOptions, findTargets } from "../targets/find-targets.js";
import { walOrStdin } from "./default-input.js";
import { addExample, addJsonFlag, addTimeFlags, addWalInput, type Flags } from "./flags.js";
import { renderTargets } from "./render/targets.js";
import { printResult, withTerminal } from "./terminal.js";

export function define(command: Command): void {
  command.description(
    "List drops, truncations, deletes and updates of many rows, and restore points, each with the " +
      "command that restores to just before it. Give the backup too, so that tables have their names.",
  );
  addTimeFlags(addWalInput(command)).option(
    "--min-rows <n>",
    `list a transaction that deletes or updates this many rows (default: ${DEFAULT_MIN_ROWS})`,
  );
  addExample(
    addJsonFlag(command),
    "targets /srv/backup /mnt/archive --since '2 hours ago'",
    "targets $PGDATA --min-rows 50",
  ).action(async (paths: string[], given: Flags<FindTargetsOptions>) => {
    const [wal, flags] = walOrStdin(paths, given);
    const result = await withTerminal(flags, (options) => findTargets(wal, options));
    await printResult(result, flags.json, renderTargets);
  });
}
