import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { duration } from "../core/options.js";
import { type FollowOptions, follow } from "../follow/follow.js";
import { withPgdata } from "./default-input.js";
import { addExample, type Flags } from "./flags.js";
import { addReadAheadFlags } from "./read-ahead-flags.js";
import { FollowLog } from "./render/follow-log.js";
import { withTerminal } from "./terminal.js";

type FollowFlags = Flags<FollowOptions> & { statusInterval?: string };

async function runFollow({ statusInterval = "10s", ...flags }: FollowFlags) {
  // Our memory may come out of the server's limit, and a watcher's garbage needs no growing nursery.
  setFlagsFromString("--semi-space-growth-factor=1");
  const log = new FollowLog(flags.json ?? false, duration(statusInterval, "statusInterval"));
  // A signal is how `follow` is meant to end, so it resolves and the exit status is 0.
  const last = await withTerminal(flags, ({ onProgress: _, ...options }) =>
    follow({
      ...options,
      onStatus: (status) => log.status(status),
      onEvent: (event) => log.event(event),
      onWarning: (message, kind) => log.warning(message, kind),
      onVerbose: flags.verbose ? (message) => log.verbose(message) : undefined,
    }),
  );
  log.end(last);
}

export function define(command: Command): void {
  command.description(
    "Stay ahead of a recovering server, reading into the page cache the blocks that redo will " +
      "need. Runs until it is stopped, through restarts and promotion.",
  );
  addReadAheadFlags(command)
    .option("--dsn <dsn>", "how to connect, with any role (default: from postmaster.pid)")
    .option("--metrics-port <n>", "serve Prometheus metrics on this port")
    .option("--metrics-host <address>", "the address for that (default: 127.0.0.1)")
    .option("--status-interval <time>", "between status lines in a log (default: 10s)")
    .option("--json", "log one JSON object a line");
  addExample(
    command,

    "follow --pgdata /var/lib/postgresql/18/main --metrics-port 9931",
    "follow --pgdata /srv/restored --restore-command 'cp /mnt/archive/%f %p'",
  ).action((flags: FollowFlags) => runFollow(withPgdata(flags)));
}
