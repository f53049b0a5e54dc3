// Flags that several commands share. Values stay text: the library parses them.
import type { Command } from "commander";

/** A command's flags: the library's options, and those that say how to print. */
export type Flags<Options> = Options & { json?: boolean; verbose?: boolean };

export const PGDATA_HELP =
  "the data directory, which is only read (default: $PGDATA, or the one that runs)";

export function addJsonFlag(command: Command): Command {
  return command.option("--json", "print one JSON document, and nothing else, on standard output");
}

export function addVerboseFlag(command: Command): Command {
  return command.option("--verbose", "also say what is opened, and what is decided and why");
}

export function addExample(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  walahead ${example}`).join("\n");
  return command.addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n${lines}`);
}

/** How WAL is fetched and recognised. */
export function addFetchFlags(command: Command): Command {
  return command
    .option("--restore-command <command>", "fetch segments as PostgreSQL does: 'cmd %f %p'")
    .option("--restore-jobs <n>", "restore commands to run at once (default: 4)")
    .option("--assume-version <major>", "read WAL of a development version as this one");
}

/** The <wal> argument, and the flags that select a range of it. */
export function addWalInput(command: Command): Command {
  command
    .argument(
      "[wal...]",
      "a data directory, WAL or archive folders, segments, a trace or a dump (default: $PGDATA)",
    )
    .option("--start <lsn>", "start here (default: the redo point, or the first whole record)")
    .option("--end <lsn>", "leave out records that end after this")
    .option("--timeline <n>", "follow this timeline's history (default: the latest)");
  return addFetchFlags(command).option(
    "--segment-size <size>",
    "for --restore-command with no local WAL (default: 16MB)",
  );
}

/** The server that is imitated. */
export function addServerFlags(command: Command): Command {
  return command
    .option("--pgdata <dir>", "take relation sizes from this data directory, as before recovery")
    .option(
      "--assume-sizes <kind>",
      "with no sizes: files are as at the 'start' (default) or 'grown'",
    )
    .option("--shared-buffers <size>", "shared_buffers (default: 128MB)")
    .option("--io-concurrency <n>", "maintenance_io_concurrency (default: that version's)")
    .option("--decode-buffer <size>", "wal_decode_buffer_size (default: 512kB)")
    .option("--fetch-time <time>", "what one restore_command takes (default: the WAL is local)");
}

/** The disk that is described. */
export function addDiskFlags(command: Command): Command {
  return command
    .option("--disk <preset>", "a kind of disk, such as gp3 or nvme; other flags override it")
    .option("--iops <n>", "the disk's requests a second")
    .option("--throughput <MiB/s>", "the disk's bandwidth")
    .option("--latency <time>", "the time of one small read, such as 1.9ms")
    .option("--readahead <size>", "the kernel's readahead; only analyze uses it")
    .option("--request-size <size>", "the largest read that counts as one request");
}

export function addScratchFlag(command: Command): Command {
  return command.option(
    "--scratch <dir>",
    "a folder on the storage to measure (default: $TMPDIR or /var/tmp)",
  );
}
