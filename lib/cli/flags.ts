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
    .option("--cluster-restore-command", "fetch them with the cluster's own restore_command")
    .option("--restore-jobs <n>", "restore commands to run at once (default: 4)")
    .option("--assume-version <major>", "the version of text, or of a development build");
}

/** The <wal> argument, and the flags that select a range of it. */
export function addWalInput(command: Command): Command {
  command
    .argument(
      "[wal...]",
      "a data directory, WAL or archive folders, segments, a trace or a dump (default: $PGDATA)",
    )
    .option("--pgdata <dir>", "the cluster that the WAL is for, as it is before recovery")
    .option("--wal <dir...>", "archives with WAL that is not in the cluster's pg_wal")
    .option("--start <lsn>", "start here (default: the redo point, or the first whole record)")
    .option("--end <lsn>", "leave out records that end after this (default: a recovery target)")
    .option(
      "--timeline <n>",
      "follow this timeline's history (default: as it is set, or the latest)",
    );
  return addFetchFlags(command).option(
    "--segment-size <size>",
    "for --restore-command with no local WAL (default: 16MB)",
  );
}

export function addTimeFlags(command: Command): Command {
  return command
    .option("--since <time>", "start here: '2031-07-01 12:00+02', 'yesterday' or '2 hours ago'")
    .option("--until <time>", "stop here. A time with no zone is in this host's");
}

export function addNamesFlags(command: Command): Command {
  return command
    .option("--names", "name relations as far as the WAL alone can (default: given a cluster)")
    .option("--no-names", "do not name them, which is faster");
}

/** Where a restore stops. */
export function addTargetFlags(command: Command): Command {
  return command
    .option("--target-time <time>", "stop at this time, such as '2031-07-01 12:00:00+02'")
    .option("--target-xid <xid>", "stop at the end of this transaction")
    .option("--target-lsn <lsn>", "stop at this WAL position")
    .option("--target-name <name>", "stop at this restore point")
    .option("--exclusive", "stop just before the target, and not just after it")
    .option("--target-timeline <n>", "follow this timeline (default: as it is set, or the latest)");
}

/** The server that is imitated. */
export function addServerFlags(command: Command): Command {
  return command
    .option(
      "--assume-sizes <kind>",
      "with no sizes: files are as at the 'start' (default) or 'grown'",
    )
    .option("--shared-buffers <size>", "shared_buffers (default: the cluster's, or 128MB)")
    .option("--io-concurrency <n>", "maintenance_io_concurrency (default: the cluster's)")
    .option("--decode-buffer <size>", "wal_decode_buffer_size (default: the cluster's, or 512kB)")
    .option("--fetch-time <time>", "what one restore_command takes (default: the WAL is local)");
}

/** The disk that is described. */
export function addDiskFlags(command: Command): Command {
  return command
    .option("--disk <preset>", "a kind of disk, such as gp3 or nvme; other flags override it")
    .option("--iops <n>", "the disk's requests a second")
    .option("--throughput <MiB/s>", "the disk's bandwidth")
    .option("--latency <time>", "the time of one small read, such as 1.9ms")

    .option("--request-size <size>", "the largest read that counts as one request");
}

/** The server, the disk and the kernel that are modelled. */
export function addModelFlags(command: Command): Command {
  return addDiskFlags(addServerFlags(command))
    .option("--readahead <size>", "the kernel's readahead")
    .option(
      "--queue-depth <n>",
      "queued reads at which a prefetch waits (default: 256 for a preset)",
    )
    .option("--first-touch <time>", "on a volume from a snapshot, the wait for each new 512kB")
    .option("--separate-wal", "pg_wal lies on another disk (default: as in the cluster)")
    .option("--large-folios", "the kernel reads ahead in large folios (default: as on this host)")
    .option("--no-large-folios", "it does not")
    .option("--page-cache <size>", "memory that the kernel can cache data files in (default: 4GB)")
    .option("--warm-cache", "take the data files to be cached already")
    .option("--cpu-scale <factor>", "multiply redo's assumed CPU time (default: 1)");
}

export function addMaxCacheFlag(command: Command): Command {
  return command.option(
    "--max-cache <size>",
    "how much the policy merged may read ahead (default: up to 1GB)",
  );
}

export function addScratchFlag(command: Command): Command {
  return command.option(
    "--scratch <dir>",
    "a folder on the storage to measure (default: $TMPDIR or /var/tmp)",
  );
}
