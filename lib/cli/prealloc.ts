import type { Command } from "commander";
import { formatBytes, formatCount, formatSeconds, plural } from "../core/format.js";
import { sizeText } from "../core/units.js";
import { preallocate } from "../prealloc/preallocate.js";
import type { PreallocateOptions, PreallocateResult } from "../prealloc/types.js";
import { withPgdata } from "./default-input.js";
import { addExample, addJsonFlag, type Flags } from "./flags.js";
import { printResult, withTerminal } from "./terminal.js";

function render(result: PreallocateResult): string {
  const { action, dryRun, server, segmentSize } = result;
  const amount = (count: number) =>
    `${plural(count, "segment")} (${formatBytes(count * segmentSize)})`;
  const lines: string[] = [];
  if (action === "reclaim") {
    lines.push(`${dryRun ? "Would remove" : "Removed"} ${amount(result.removed)}.`);
  } else if (action === "create") {
    const [would, did] = server ? ["Would gain", "Gained"] : ["Would create", "Created"];
    const time = dryRun ? "" : ` in ${formatSeconds(result.seconds)}`;
    const existing = `${formatCount(result.existing)} already there`;
    lines.push(`${dryRun ? would : did} ${amount(result.created)}${time}; ${existing}.`);
  }
  if (server) {
    lines.push(
      `WAL switches: ${formatCount(server.switches)}. ` +
        `To the archive: ${formatBytes(server.archivedBytes)}. ` +
        `To standbys: ${formatBytes(server.standbys * server.bytesPerStandby)}.`,
    );
  }
  const verb = dryRun && action !== "status" ? "would be" : "is";
  lines.push(
    `The reserve ${verb} ${amount(result.reserve)}. ` +
      `The current segment is ${result.currentSegment}, of ${sizeText(segmentSize)}.`,
  );
  return lines.join("\n");
}

export function define(command: Command): void {
  command
    .description(
      "Create the WAL segments that a primary will need next, so that a burst of writes does " +
        "not wait for them. The server must be cleanly stopped, unless --via-server is given.",
    )
    .option("--pgdata <dir>", "the data directory (default: $PGDATA, or the one that runs)")
    .option("--size <size>", "the reserve to have, up to max_wal_size (default: min_wal_size)")
    .option("--config-file <file>", "postgresql.conf (default: where the server last read it)")
    .option("--status", "only show the reserve; the server may be running")
    .option("--reclaim", "remove the reserve of a stopped primary")
    .option("--via-server", "have a running primary make them, by WAL switches and a checkpoint")
    .option("--dsn <dsn>", "how to reach that server (default: as postmaster.pid says)")
    .option("--wait <time>", "how long to wait for its archiver and standbys (default: 1min)")
    .option("--dry-run", "check everything and say what would be done");
  addExample(
    addJsonFlag(command),
    "prealloc --pgdata $PGDATA --size 1GB",
    "prealloc --pgdata $PGDATA --size 1GB --via-server --dry-run",
    "prealloc --pgdata $PGDATA --status",
    "prealloc --pgdata $PGDATA --reclaim",
  ).action(async (flags: Flags<PreallocateOptions>) => {
    const result = await withTerminal(flags.dsn ? flags : withPgdata(flags), preallocate);
    await printResult(result, flags.json, render);
  });
}
