import type { Command } from "commander";
import { type LookupOptions, lookup } from "../simulate/lookup.js";
import { walOrCluster } from "./default-input.js";
import { addExample, addJsonFlag, addModelFlags, addWalInput, type Flags } from "./flags.js";
import { withPolicyModules } from "./policy-modules.js";
import { printResult, withTerminal } from "./terminal.js";

async function run(paths: string[], given: Flags<LookupOptions>): Promise<void> {
  const [wal, flags] = walOrCluster(paths, await withPolicyModules(given));
  const result = await withTerminal(flags, (options) => lookup(wal, options));
  await printResult(
    result,
    flags.json,
    async () => {
      const { renderLookup } = await import("./render/lookup.js");
      return renderLookup(result, flags.plot);
    },
    flags.plot,
  );
}

export function define(command: Command): void {
  command.description(
    "Compare a window and a hash table as the prefetcher's memory of recent blocks. For each " +
      "capacity it predicts the wasted prefetches and the time of redo, as analyze does, and " +
      "measures a look-up on this machine.",
  );
  addWalInput(command)
    .option("--capacities <list>", "blocks to remember, such as 4,64,1024 (default: 4 to 65536)")
    .option("--policy <list>", "window, window-fpw, hash (default: all); or a module: lru.mjs")
    .option("--plot <file>", "also draw the result, as SVG")
    .option("--repeat <n>", "timed rounds to take the median of (default: 5)")
    .option("--dsn <dsn>", "take settings and, by default, the WAL from this server")
    .option("--sample <size>", "how much WAL to read where --dsn picks the range (default: 512MB)");
  addJsonFlag(addModelFlags(command)).action(run);
  addExample(
    command,
    "lookup /backup/wal --plot lookup.svg",
    "lookup /backup/wal --start 0/5000028 --capacities 4,12,100,5000 --disk nvme --json",
  );
}
