import type { Command } from "commander";
import { type ReplayOptions, replay } from "../simulate/replay.js";
import { walOrCluster } from "./default-input.js";
import {
  addDiskFlags,
  addExample,
  addJsonFlag,
  addScratchFlag,
  addServerFlags,
  addWalInput,
  type Flags,
} from "./flags.js";
import { withPolicyModules } from "./policy-modules.js";
import { renderReplay, renderThreads } from "./render/replay.js";
import { printResult, withTerminal } from "./terminal.js";

async function runReplay(paths: string[], given: Flags<ReplayOptions>): Promise<void> {
  const [wal, flags] = walOrCluster(paths, await withPolicyModules(given));
  const result = await withTerminal(flags, (options) => replay(wal, options));
  await printResult(result, flags.json, () => {
    const report = renderReplay(result, flags);
    return flags.pipeline ? `${report}\n\n${renderThreads(result)}` : report;
  });
}

export function define(command: Command): void {
  command.description(
    "Replay the WAL's reads and writes on real storage under each prefetch policy. It works in " +
      "scratch files, does no logical redo, and never writes to a cluster. The disk flags guide " +
      "the policy merged, which otherwise learns the disk.",
  );
  addScratchFlag(addWalInput(command))
    .option(
      "--policy <list>",
      "off, window, window-fpw, hash, merged (default: all); window:16; or a module: lru.mjs",
    )
    .option("--max-scratch <size>", "refuse to use more scratch space than this (default: 16GB)")
    .option("--engine <name>", "prefetch with 'fadvise' (default) or 'pread' threads")
    .option("--direct", "bypass the page cache with O_DIRECT, using the pread engine")
    .option("--warm-cache", "start with the files cached, instead of evicted")
    .option(
      "--pipeline",
      "decode on a second thread (the default with two cores), and show each thread's time",
    )
    .option("--no-pipeline", "do everything on one thread")
    .option("--repeat <n>", "run each policy n times and report the median run")
    .option("--max-cache <size>", "how much the policy merged may read ahead (default: 1GB)");
  addJsonFlag(addDiskFlags(addServerFlags(command))).action(runReplay);
  addExample(
    command,
    "replay /backup/wal --pgdata /backup/base --scratch /data/tmp --policy off,window",
  );
}
