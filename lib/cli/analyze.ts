import { once } from "node:events";
import type { Command } from "commander";
import type { Decision } from "../core/bindings/simulate.js";
import { diskPresets } from "../core/disk.js";
import { formatLsn } from "../core/lsn.js";
import { analyze } from "../simulate/analyze.js";
import type { AnalyzeOptions } from "../simulate/analyze-options.js";
import { prefetchDecisions } from "../simulate/decisions.js";
import { relationLabel } from "../simulate/report/tables.js";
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
import { printResult, toJson, withTerminal } from "./terminal.js";

const WRITE_CHARACTERS = 1 << 16;

function decisionLine(decision: Decision): string {
  const { policy, lsn, outcome, fork, block } = decision;
  return `${policy} ${formatLsn(lsn)} ${outcome.padEnd(10)} ${fork} ${block} ${relationLabel(decision)}\n`;
}

/** There may be millions, so they are written as they come, and no faster than they are read. */
async function printDecisions(decisions: AsyncIterable<Decision>, json: boolean): Promise<void> {
  let pending = json ? '{"decisions": [' : "";
  let separator = "\n";
  for await (const decision of decisions) {
    pending += json ? separator + toJson(decision) : decisionLine(decision);
    separator = ",\n";
    if (pending.length < WRITE_CHARACTERS) continue;
    if (!process.stdout.write(pending)) await once(process.stdout, "drain");
    pending = "";
  }
  process.stdout.write(json ? `${pending}\n]}\n` : pending);
}

async function run(paths: string[], given: Flags<AnalyzeOptions & { decisions?: boolean }>) {
  const [wal, flags] = walOrCluster(paths, await withPolicyModules(given));
  const { decisions, ...rest } = flags;
  const { json = false, sweep } = flags;
  if (decisions) {
    return withTerminal(rest, (options) =>
      printDecisions(prefetchDecisions(wal, { ...options, onProgress: undefined }), json),
    );
  }
  const result = await withTerminal(rest, (options) => analyze(wal, options));
  await printResult(
    result,
    json,
    async () => {
      const { renderAnalysis } = await import("./render/analysis.js");
      return renderAnalysis(result, { showSweeps: sweep !== undefined });
    },
    flags.html,
  );
}

export function define(command: Command): void {
  command.description(
    "Predict from the WAL alone when the server opens, with its counters and I/O under each " +
      "prefetch policy, and rank what would make it open sooner. --disk measure reads the cluster's " +
      `volume for 3 s; the presets are ${Object.keys(diskPresets).join(", ")} (default: gp3).`,
  );
  addWalInput(command)
    .option(
      "--policy <list>",
      "off, window, window-fpw, hash, merged (default: all); window:16; or a module: lru.mjs",
    )
    .option("--dsn <dsn>", "take names, settings and, by default, the WAL from this server")
    .option("--sample <size>", "how much WAL to read where --dsn picks the range (default: 512MB)")
    .option("--html <file>", "also write a self-contained report")
    .option(
      "--sweep <what>",
      "vary window, io-concurrency, shared-buffers or iops, as in iops=500,3000; may be repeated",
      (value, earlier: string[] = []) => [...earlier, value],
    )
    .option("--decisions", "print each block reference's outcome instead (default policy: window)");
  addJsonFlag(addMaxCacheFlag(addModelFlags(command))).action(run);
  addExample(
    command,
    "analyze /srv/restored /mnt/archive --disk measure --fetch-time 300ms",
    "analyze /backup/wal --disk gp3 --shared-buffers 8GB --html report.html",
    "analyze --dsn postgresql:///shop --iops 500 --throughput 100 --latency 1.9ms",
  );
}
