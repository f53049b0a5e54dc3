// The verdict of `follow --check`, in words.

import { formatBytes } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import type { Cause, CheckResult } from "../../recovery/check.js";

const VERDICTS: Record<Cause, { name: string; advice: string }> = {
  reads: {
    name: "reads",
    advice: "That is what follow is for: run the same command without --check.",
  },
  writes: {
    name: "writes",
    advice:
      "follow cannot help with those. More shared_buffers, a larger max_wal_size or a faster " +
      "disk can.",
  },
  cpu: {
    name: "CPU",
    advice: "Redo is one process and is not waiting for the disk, so follow cannot speed it up.",
  },
  "wal-supply": {
    name: "WAL supply",
    advice:
      "It waits for more WAL, so follow cannot help. If the primary is further on, look at the " +
      "network, pg_stat_wal_receiver and restore_command.",
  },
  conflict: {
    name: "a conflict",
    advice:
      "A query on this standby is in its way, so follow cannot help. End that query, or see " +
      "max_standby_streaming_delay and hot_standby_feedback.",
  },
  pause: {
    name: "a pause",
    advice: "To go on, run SELECT pg_wal_replay_resume(). At a recovery target, that promotes it.",
  },
  "apply-delay": {
    name: "an apply delay",
    advice: "recovery_min_apply_delay makes it wait on purpose, so follow cannot help.",
  },
  unknown: {
    name: "something that cannot be told from here",
    advice:
      "Run this as the server's user and in its container, or give a --dsn whose role has " +
      "pg_read_all_stats. Without SQL, a pause, a delay and a lack of WAL look alike.",
  },
};

const DIRECT_IO_ADVICE = "follow cannot help while the server uses direct I/O.";

export function renderCheck(result: CheckResult): string {
  const { state, cause, shares, replayLsn, lagBytes, replayBytesPerSecond } = result;
  if (cause === null) {
    return state === "primary"
      ? "The server is not in recovery, so there is no replay to hold back."
      : 'No running server can be seen in this data directory. "walahead warm" prepares its start.';
  }
  const { name, advice } = VERDICTS[cause];
  const facts = [
    `at ${formatLsn(replayLsn)}`,
    ...(replayBytesPerSecond === null ? [] : [`${formatBytes(replayBytesPerSecond)}/s`]),
    ...(lagBytes === null ? [] : [`${formatBytes(lagBytes)} received and not replayed`]),
  ];
  const time = Object.entries(shares).map(([each, share]) => `${each} ${Math.round(100 * share)}%`);
  return [
    `Replay is held back by ${name}.`,
    cause === "reads" && !result.followHelps ? DIRECT_IO_ADVICE : advice,
    "",
    `Replay: ${facts.join(", ")}`,
    `Time:   ${time.join(", ")}`,
  ].join("\n");
}
