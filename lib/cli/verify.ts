import type { Command } from "commander";
import { plural } from "../core/format.js";
import type { VerifyOptions } from "../verify/types.js";
import { verify } from "../verify/verify.js";
import {
  addDiskFlags,
  addExample,
  addFetchFlags,
  addJsonFlag,
  addTargetFlags,
  type Flags,
} from "./flags.js";
import { renderVerdict } from "./render/verify.js";
import { printResult, withTerminal } from "./terminal.js";

export function define(command: Command): void {
  command
    .description(
      "Say to what times a base backup can be restored with its archive, or name every problem and " +
        "exit with status 1. It reads all of that WAL, and changes nothing. The disk's flags are for " +
        "the predicted time (default: gp3).",
    )
    .argument("<backup>", "a plain or tar backup, or a folder of pgBackRest's or Barman's")
    .argument("[wal...]", "the archive's folders (default: the backup tool's own)")
    .option("--wal <dir...>", "more of them")
    .option("--max-age <time>", "fail if the last transaction is older than this, such as 15min")
    .option("--metrics-file <file>", "also write the result here, for Prometheus's node_exporter");
  addDiskFlags(addFetchFlags(addTargetFlags(command))).option(
    "--fetch-time <time>",
    "what one restore_command takes (default: the WAL is local)",
  );
  addExample(
    addJsonFlag(command),
    "verify /srv/backup /mnt/archive",
    "verify /srv/backup /mnt/archive --target-xid 81342 --exclusive",
    "verify /var/lib/pgbackrest --max-age 15min --metrics-file /var/lib/node_exporter/walahead.prom",
  ).action(async (backup: string, wal: string[], flags: Flags<VerifyOptions>) => {
    const result = await withTerminal(flags, (options) => verify(backup, wal, options));
    await printResult(result, flags.json, renderVerdict, flags.metricsFile);
    if (result.ok) return;
    process.exitCode = 1;
    process.stderr.write(
      `walahead: the check of ${backup} found ${plural(result.problems.length, "problem")}\n`,
    );
  });
}
