// `status --probe`: the core's verdict, in words.

import { CAUSE_NAMES } from "../advice/causes.js";
import { addon } from "../core/addon.js";
import type { ProbeFinding, ProbeVerdict, ServerSnapshot } from "../core/bindings/monitor.js";
import { attempt, WalaheadError } from "../core/errors.js";
import { formatSeconds } from "../core/format.js";
import { checkOptions, type Duration, duration, required } from "../core/options.js";
import { Monitor } from "../postgres/monitor.js";
import { UNKNOWN_PROGRESS } from "./progress.js";
import {
  type RecoveryStatus,
  type StatusOptions,
  serverSchema,
  statusOf,
  watchClosely,
} from "./status.js";

export interface ProbeOptions extends Omit<StatusOptions, "wal" | "timeline" | "onStatus"> {
  /** A restore command that has run this long, and moves no data, is stuck. Default 10s. */
  stuckAfter?: Duration;
}

type Unreadable = "state" | "phase" | "source" | "acceptsConnections";

/** `state` and `phase` are null for a cluster that walahead cannot read. */
export type ProbeResult = Omit<RecoveryStatus, Unreadable> & {
  healthy: boolean;
  /** In words. */
  reason: string;
} & { [Field in Unreadable]: RecoveryStatus[Field] | null };

const WATCH_MS = 3000;
const DEFAULT_STUCK_AFTER_MS = 10_000;

function reasonFor(
  { finding, fetchPid, fetchSeconds }: ProbeVerdict,
  server: ServerSnapshot,
): string {
  const heldBack = `held back by ${CAUSE_NAMES[server.sampledCause ?? "unknown"]}`;
  const reasons: Record<ProbeFinding, string> = {
    open: "the server is open",
    hidden: "the server may be running in another container, and cannot be seen from here",
    stopped: `the server is ${server.phase}`,
    moving: "replay is moving",
    waiting: `the server is running, and replay is ${heldBack}`,
    stuck: `recovery is stuck, ${heldBack}`,
    "dead-disk": "recovery is stuck: it waits for a disk that completes nothing",
    "no-fault": "the server is running, and nothing shows that it is stuck",
    fetching: "a segment is being fetched",
    "delegated-fetch": "another process is fetching a segment",
    "stuck-fetch": `recovery is stuck: restore_command (process ${fetchPid}) has run for ${formatSeconds(fetchSeconds)}, and is moving no data`,
  };
  return reasons[finding];
}

/**
 * Says whether a server should be left running. It reads no WAL, and answers as soon as it has seen
 * progress; a verdict of "stuck" takes three seconds.
 */
export async function probe(options: ProbeOptions): Promise<ProbeResult> {
  const checked = checkOptions(options, { ...serverSchema, stuckAfter: duration });
  const pgdata = required(checked.pgdata, "pgdata");
  const monitor = new Monitor({ ...checked, pgdata });
  let verdict: ProbeVerdict | undefined;
  const judge = () => monitor.judgeHealth((checked.stuckAfter ?? DEFAULT_STUCK_AFTER_MS) / 1000);
  try {
    const server = await watchClosely(monitor, WATCH_MS, checked, () => {
      verdict = judge();
      return verdict.healthy;
    });
    if (!verdict?.healthy) verdict = judge();
    return {
      ...statusOf(server, monitor),
      healthy: verdict.healthy,
      reason: reasonFor(verdict, server),
    };
  } catch (error) {
    const isUnreadable = error instanceof WalaheadError && error.code !== "ABORTED";
    if (!isUnreadable || attempt(() => addon().isStopped(pgdata))) throw error;
    return {
      time: new Date().toISOString(),
      ...{ state: null, phase: null, source: null, acceptsConnections: null, replayLsn: null },
      ...UNKNOWN_PROGRESS,
      healthy: true,
      reason: `nothing shows that the server is stopped or stuck: ${error.message}`,
    };
  } finally {
    monitor.close();
  }
}
