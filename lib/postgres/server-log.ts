// Why a standby's stream has failed. Only the server's log has the primary's answer.

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { attempt, readText } from "../linux/proc.js";

export type StreamFault = "wal-removed" | "forked" | "other-cluster" | "no-slot" | "no-connection";

/** In English; the words of another lc_messages tell nothing. */
const MESSAGES: [StreamFault, RegExp][] = [
  ["wal-removed", /WAL segment \S+ has already been removed|can no longer access replication slot/],
  [
    "forked",
    /forked off current database system|not in this server's history|is behind recovery timeline/,
  ],
  ["other-cluster", /database system identifier differs/],
  ["no-slot", /could not start WAL streaming.*replication slot .* does not exist/],
  ["no-connection", /could not connect to the primary/],
];

/** A standby tries again every few seconds, and logs each failure. */
const TAIL_BYTES = 32_768;

function tailOf(path: string): string {
  const status = statSync(path);
  // Reading a pipe or a terminal would take what is meant for another.
  if (!status.isFile()) return "";
  const [fd, tail] = [openSync(path, "r"), Buffer.alloc(TAIL_BYTES)];
  try {
    const start = Math.max(status.size - TAIL_BYTES, 0);
    return tail.toString("utf8", 0, readSync(fd, tail, 0, TAIL_BYTES, start));
  } finally {
    closeSync(fd);
  }
}

/** The latest. Undefined if the log is no file that we can read, or names none. */
export function streamFaultOf(
  pgdata: string,
  startupPid: number | undefined,
): StreamFault | undefined {
  const collected = /^\w+ (.+)/.exec(readText(`${pgdata}/current_logfiles`) ?? "")?.[1];
  const path = collected ? resolve(pgdata, collected) : `/proc/${startupPid}/fd/2`;
  const faultIn = (line: string) => MESSAGES.find(([, pattern]) => pattern.test(line))?.[0];
  return attempt(() => faultIn(tailOf(path).split("\n").findLast(faultIn) ?? ""));
}
