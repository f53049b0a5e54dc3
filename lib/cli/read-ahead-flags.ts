import type { Command } from "commander";
import { addDiskFlags, addFetchFlags, PGDATA_HELP } from "./flags.js";

/** What `warm` and `follow` have in common. */
export function addReadAheadFlags(command: Command): Command {
  command
    .option("--pgdata <dir>", PGDATA_HELP)
    .option("--wal <dir...>", "archives with WAL that is not in pg_wal yet")
    .option("--timeline <n>", "the timeline that recovery aims for (default: as it is set)")
    .option("--max-cache <size>", "page cache to fill ahead (default: a share of free memory)")
    .option("--max-iops <n>", "start no more reads a second than this");
  return addDiskFlags(addFetchFlags(command));
}
