import type { Command } from "commander";
import { formatBytes, plural, shellWord } from "../core/format.js";
import {
  type ExportOptions,
  exportWal,
  type FioExport,
  type OracleExport,
} from "../simulate/export.js";
import { describeEndAndBasis, describeRange } from "../wal/describe-range.js";
import { walOrCluster } from "./default-input.js";
import {
  addExample,
  addJsonFlag,
  addMaxCacheFlag,
  addModelFlags,
  addWalInput,
  type Flags,
} from "./flags.js";
import { withPolicyModules } from "./policy-modules.js";
import { renderAssumptions } from "./render/wrap.js";
import { printResult, withTerminal } from "./terminal.js";

function renderFio(log: FioExport, output: string): string {
  return [
    describeRange(log),
    renderAssumptions(log.assumptions),
    `Wrote ${plural(log.reads, "read")} (${formatBytes(log.readBytes)}) to ${output}, as predicted for the policy "${log.policy}".\n` +
      `To replay them, run these in a folder on the disk to measure. The first writes ${formatBytes(log.dataBytes)} there.`,
    log.commands.map((command) => `  ${command}`).join("\n"),
  ].join("\n\n");
}

function renderOracle(trace: OracleExport, output: string): string {
  return [
    `Wrote ${plural(trace.requests, "reference")} to ${plural(trace.objects, "block")} to ${output}: ${formatBytes(trace.bytes)}.`,
    describeEndAndBasis(trace),
    "To simulate caches over them with libCacheSim:\n",
    `  cachesim ${shellWord(output)} oracleGeneral lru,clock,belady 128mb`,
  ].join("\n");
}

async function run(paths: string[], given: Flags<ExportOptions>): Promise<void> {
  const [wal, flags] = walOrCluster(paths, await withPolicyModules(given));
  const result = await withTerminal(flags, (options) => exportWal(wal, options));
  await printResult(
    result,
    flags.json,
    () =>
      result.format === "fio"
        ? renderFio(result, flags.output)
        : renderOracle(result, flags.output),
    flags.output,
  );
}

export function define(command: Command): void {
  command.description(
    "Write a policy's reads as an iolog that fio replays on any disk, or the block references as a " +
      "trace for libCacheSim. Neither holds row data. The reads are those that analyze predicts, so " +
      "its flags for the server and the disk apply to the format fio.",
  );
  command
    .requiredOption("--format <name>", "fio, or oracleGeneral for libCacheSim")
    .requiredOption("-o, --output <file>", "the file to write, or - for standard output")
    .option(
      "--policy <name>",
      "off, window, window-fpw, hash, merged or a module (default: window)",
    );
  addJsonFlag(addMaxCacheFlag(addModelFlags(addWalInput(command)))).action(run);
  addExample(
    command,
    "export /backup/wal --format fio --policy merged --disk gp3 --output merged.iolog",
    "export /backup/wal --format oracleGeneral --output wal.oracleGeneral",
  );
}
