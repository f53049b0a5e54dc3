import type { Command } from "commander";
import type { CaptureResult } from "../core/bindings/wal.js";
import { formatBytes, formatPercent, plural } from "../core/format.js";
import { type CaptureOptions, capture } from "../wal/capture.js";
import { describeEndAndBasis } from "../wal/describe-range.js";
import { walOrStdin } from "./default-input.js";
import { addExample, addJsonFlag, addWalInput, type Flags } from "./flags.js";
import { printResult, withTerminal } from "./terminal.js";

function render(result: CaptureResult, output: string): string {
  const walBytes = Number(result.endLsn - result.startLsn);
  return [
    `Wrote ${plural(result.records, "record")} to ${output}: ${formatBytes(result.bytes)}, ` +
      `${formatPercent(result.bytes, walBytes)} of ${formatBytes(walBytes)} of WAL.`,
    result.hasSizes
      ? "The trace holds relation sizes, and no row data."
      : "The trace holds no row data, and no relation sizes; --pgdata adds those.",
    describeEndAndBasis(result),
  ].join("\n");
}

export function define(command: Command): void {
  command.description(
    "Write a small trace that replays as the WAL does. It holds no row data, so it can leave the host.",
  );
  addWalInput(command).requiredOption(
    "-o, --output <file>",
    "the trace to write, or - for standard output",
  );
  addExample(addJsonFlag(command), "capture $PGDATA --output /tmp/standby.trace");
  command.action(async (paths: string[], given: Flags<CaptureOptions>) => {
    const [wal, flags] = walOrStdin(paths, given);
    const result = await withTerminal(flags, (options) => capture(wal, options));
    await printResult(result, flags.json, () => render(result, flags.output), flags.output);
  });
}
