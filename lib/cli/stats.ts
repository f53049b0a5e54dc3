import type { Command } from "commander";
import { DEFAULT_TOP, type StatsOptions, stats } from "../wal/stats.js";
import { walOrStdin } from "./default-input.js";
import {
  addExample,
  addJsonFlag,
  addNamesFlags,
  addTimeFlags,
  addWalInput,
  type Flags,
} from "./flags.js";
import { printResult, withTerminal } from "./terminal.js";

export function define(command: Command): void {
  command.description(
    "Check WAL and total it by resource manager and by relation, with the hottest blocks.",
  );
  addNamesFlags(addTimeFlags(addWalInput(command))).option(
    "--top <n>",
    `how many relations and blocks to list (default: ${DEFAULT_TOP})`,
  );
  addExample(addJsonFlag(command), "stats $PGDATA", "stats /backup/archive --start 0/14A9C830");
  command.action(async (paths: string[], given: Flags<StatsOptions>) => {
    const [wal, flags] = walOrStdin(paths, given);
    const result = await withTerminal(flags, (options) => stats(wal, options));
    await printResult(result, flags.json, async () => {
      const { renderStats } = await import("./render/stats.js");
      return renderStats(result, Number(flags.top ?? DEFAULT_TOP));
    });
  });
}
