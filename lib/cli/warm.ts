import type { Command } from "commander";
import { formatBytes, formatCount, formatSeconds, plural } from "../core/format.js";
import { formatLsn } from "../core/lsn.js";
import { type WarmOptions, type WarmResult, warm } from "../follow/warm.js";
import { withPgdata } from "./default-input.js";
import { addExample, addJsonFlag, type Flags } from "./flags.js";
import { addReadAheadFlags } from "./read-ahead-flags.js";
import { printResult, withTerminal } from "./terminal.js";

const UNKNOWN_DISK =
  " If the disk proves short of IOPS, the real run reads gaps too, in fewer reads; add --disk to plan for that.";

function render(result: WarmResult, knowsDisk: boolean): string {
  const { blocks, cachedBlocks, reads, readBytes, seconds, dryRun } = result;
  const range = `Redo from ${formatLsn(result.startLsn)} to ${formatLsn(result.endLsn)}`;
  if (blocks + cachedBlocks === 0) return `${range} reads no block from disk. Nothing to warm.`;
  const work = `${plural(blocks, "block")} in ${plural(reads, "read")} (${formatBytes(readBytes)})`;
  return [
    `${range} needs ${plural(blocks + cachedBlocks, "block")}, ` +
      `${formatCount(cachedBlocks)} of them cached already.`,
    dryRun
      ? `Would warm ${work}.${knowsDisk ? "" : UNKNOWN_DISK}`
      : `Warmed ${work} in ${formatSeconds(seconds)}.`,
  ].join("\n");
}

export function define(command: Command): void {
  command.description(
    "Read into the page cache the blocks that a stopped or crashed cluster's recovery will need.",
  );
  addReadAheadFlags(command)
    .option("--end <lsn>", "where recovery will stop, if before the end of the WAL")
    .option("--dry-run", "plan and count, but read no data file");
  addExample(
    addJsonFlag(command),
    "warm --pgdata /var/lib/postgresql/18/main",
    "warm --pgdata /srv/restored --wal /mnt/archive --dry-run",
  ).action(async (flags: Flags<WarmOptions>) => {
    const knowsDisk = Boolean(flags.disk ?? (flags.iops && flags.throughput));
    await printResult(await withTerminal(withPgdata(flags), warm), flags.json, (result) =>
      [...result.assumptions, render(result, knowsDisk)].join("\n"),
    );
  });
}
