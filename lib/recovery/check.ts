// `follow --check`: looks at the startup process many times, and names what it mostly waits for.

import { setTimeout as sleep } from "node:timers/promises";
import { type JobOptions, jobSchema, throwIfAborted } from "../core/job.js";
import { checkOptions, type Duration, duration, required } from "../core/options.js";
import { readText, statOf } from "../linux/proc.js";
import { DIRECT_IO_WARNING } from "../postgres/direct-io.js";
import { type Observation, type ServerState, ServerWatch } from "../postgres/watch.js";
import { explainCluster, explainPosition } from "./explain.js";
import { type FollowOptions, followSchema } from "./follow.js";

export type Cause =
  "reads" | "writes" | "cpu" | "wal-supply" | "conflict" | "pause" | "apply-delay" | "unknown";

export interface CheckOptions
  extends Pick<FollowOptions, "pgdata" | "dsn" | "assumeVersion">,
    JobOptions {
  /** How long to watch. Default 3s. */
  checkTime?: Duration;
}

export interface CheckResult {
  state: ServerState;
  /** Null if the server was not recovering. */
  cause: Cause | null;
  /** The fraction of the looks at which each cause was found. */
  shares: Partial<Record<Cause, number>>;
  followHelps: boolean;
  replayLsn: bigint;
  /** WAL received and not replayed. Null without SQL and a stream. */
  lagBytes: number | null;
  /** Null without SQL, which alone is exact enough. */
  replayBytesPerSecond: number | null;
}

/** What one look found. Each part is missing where we have no right to it. */
export interface Evidence {
  processState?: string;
  /** Whether the system call that it is in reads or writes files. */
  systemCall?: "reads" | "writes";
  /** Where in the kernel it sleeps. */
  kernelFunction?: string;
  awaitsSegment?: boolean;
  awaitsQuery?: boolean;
  /** Redo is over, and the checkpoint that ends crash recovery is being written. */
  checkpointing?: boolean;
  sql?: SqlEvidence;
}

interface SqlEvidence {
  /** "type/event", or "" if it is not waiting. Null for a role without pg_read_all_stats. */
  wait: string | null;
  paused: boolean;
  delayed: boolean;
  /** Null without a stream. */
  caughtUp: boolean | null;
}

const EVIDENCE = `
  select (select concat_ws('/', wait_event_type, wait_event) from pg_stat_activity
           where backend_type = 'startup') as wait,
         pg_is_wal_replay_paused() as paused,
         current_setting('recovery_min_apply_delay') <> '0' as delayed,
         pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() as "caughtUp"`;

const DEFAULT_CHECK_MS = 3000;
/** Not a divisor of the 100 ms slices in which cgroups throttle, so as not to fall in step. */
const LOOK_INTERVAL_MS = 23;

/** The first match wins. The case of these names changed in version 17. */
const WAIT_EVENTS: [RegExp, Cause][] = [
  [/RecoveryPause/i, "pause"],
  [/RecoveryApplyDelay/i, "apply-delay"],
  [/RecoveryConflict|^Lock\/|^BufferPin\//i, "conflict"],
  [/RecoveryWalStream|RecoveryRetrieveRetry|RestoreCommand|WalRead$/i, "wal-supply"],
  [/^IO\/.*(Read|Prefetch|AioIo)|BufferIo/i, "reads"],
  [/^IO\/|ControlFile|Checkpoint|RegisterSync/i, "writes"],
];

/** Reads: pread, preadv and fadvise. Writes: pwrite, pwritev, the three syncs and fallocate. */
const SYSTEM_CALLS: Record<string, { reads: number[]; writes: number[] }> = {
  x64: { reads: [17, 295, 221], writes: [18, 296, 74, 75, 277, 285] },
  arm64: { reads: [67, 69, 223], writes: [68, 70, 82, 83, 84, 47] },
};

export function causeOf(evidence: Evidence): Cause {
  const { processState, systemCall, kernelFunction = "", sql } = evidence;
  if (sql?.paused) return "pause";
  // Before the wait event, which also shows a read that the page cache serves at once.
  if (processState === "R") return "cpu";
  const named = WAIT_EVENTS.find(([pattern]) => pattern.test(sql?.wait ?? ""))?.[1];
  if (named) return named;
  if (evidence.awaitsQuery) return "conflict";
  if (evidence.awaitsSegment) return "wal-supply";
  if (evidence.checkpointing) return "writes";
  if (systemCall) return systemCall;
  if (processState === "D") {
    return /dirty|writeback|sync|jbd2|xlog/.test(kernelFunction) ? "writes" : "reads";
  }
  // Asleep, and only SQL can tell a pause or a delay from a lack of WAL.
  if (!sql) return "unknown";
  if (sql.wait === "") return "cpu";
  if (sql.caughtUp) return "wal-supply";
  if (sql.delayed) return "apply-delay";
  return processState === "S" ? "wal-supply" : "unknown";
}

function processEvidence({ startup, control }: Observation): Evidence {
  const checkpointing = control.state === "shutting-down";
  if (!startup) return { checkpointing };
  const processState = statOf(startup.pid)?.state;
  const call = Number.parseInt(readText(`/proc/${startup.pid}/syscall`) ?? "", 10);
  return {
    ...startup.activity(),
    checkpointing,
    processState,
    systemCall: (["reads", "writes"] as const).find((kind) =>
      SYSTEM_CALLS[process.arch]?.[kind].includes(call),
    ),
    kernelFunction: readText(`/proc/${startup.pid}/wchan`),
  };
}

function summarize(causes: Cause[], first: Observation, last: Observation, seconds: number) {
  const counts = new Map<Cause, number>();
  for (const cause of causes) counts.set(cause, (counts.get(cause) ?? 0) + 1);
  const ranked = [...counts].sort(([, a], [, b]) => b - a);
  const cause = ranked[0]?.[0] ?? null;
  const received = last.sample?.receiveLsn;
  const isExact = first.source === "sql" && last.source === "sql";
  return {
    state: last.state,
    cause,
    shares: Object.fromEntries(ranked.map(([each, count]) => [each, count / causes.length])),
    followHelps: cause === "reads" && !last.directIo,
    replayLsn: last.position,
    lagBytes: received === undefined ? null : Math.max(0, Number(received - last.position)),
    replayBytesPerSecond: isExact ? Number(last.position - first.position) / seconds : null,
  } satisfies CheckResult;
}

const schema = {
  pgdata: followSchema.pgdata,
  dsn: followSchema.dsn,
  assumeVersion: followSchema.assumeVersion,
  checkTime: duration,
  ...jobSchema,
};

/** Only watches: it reads no data file. */
export async function checkReplay(options: CheckOptions): Promise<CheckResult> {
  const checked = checkOptions(options, schema);
  const { checkTime = DEFAULT_CHECK_MS, signal, onProgress, onWarning, onVerbose } = checked;
  const pgdata = required(checked.pgdata, "pgdata");
  const watch = new ServerWatch(pgdata, checked);
  const look = async (): Promise<Observation> => {
    await watch.refresh();
    throwIfAborted(signal);
    return watch.observe();
  };
  const close = (): void => watch.close();
  signal?.addEventListener("abort", close);
  try {
    watch.observe();
    const first = await look();
    onVerbose?.(explainCluster(pgdata, first));
    onVerbose?.(explainPosition(first, watch.session.refusal));
    const startedAt = performance.now();
    const causes: Cause[] = [];
    let last = first;
    while (last.state === "recovering") {
      const sql = await watch.session.ask<SqlEvidence>(EVIDENCE);
      const evidence = { ...processEvidence(last), sql };
      const cause = causeOf(evidence);
      if (cause !== causes.at(-1)) onVerbose?.(`taken as "${cause}": ${JSON.stringify(evidence)}`);
      causes.push(cause);
      await sleep(LOOK_INTERVAL_MS);
      last = await look();
      const done = performance.now() - startedAt;
      if (done >= checkTime) break;
      onProgress?.({ phase: "watching replay", done, total: checkTime });
    }
    if (watch.session.refusal) onWarning?.(watch.session.refusal);
    if (last.directIo) onWarning?.(DIRECT_IO_WARNING);
    return summarize(causes, first, last, (performance.now() - startedAt) / 1000);
  } finally {
    signal?.removeEventListener("abort", close);
    close();
  }
}
