import { setTimeout as sleep } from "node:timers/promises";
import { DIRECT_IO_WARNING } from "../advice/warnings.js";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { FollowTotals, PlannerStatus } from "../core/bindings/read-ahead.js";
import { type ErrorCode, WalaheadError } from "../core/errors.js";
import { formatBytes } from "../core/format.js";
import { type JobOptions, jobSchema, throwIfAborted } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import {
  checkOptions,
  flag,
  type Lsn,
  lsn,
  optionError,
  type Parsed,
  required,
} from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { explainCluster, Monitor } from "../postgres/monitor.js";
import { fromCluster } from "../wal/from-cluster.js";

import { explainMaxCache, explainPlan, onChange } from "./explain.js";
import { checkSources, ReadAhead, type ReadAheadOptions, readAheadSchema } from "./read-ahead.js";

export interface WarmOptions extends ReadAheadOptions, JobOptions {
  /** Where recovery will stop, if before the end of the WAL. */
  end?: Lsn;
  /** Plans and counts, but reads no data file. */
  dryRun?: boolean;
}

export interface WarmResult {
  /** Blocks that redo will need, and that were read; in a dry run, that would be. */
  blocks: number;
  /** Blocks that redo will need, and that were cached already. */
  cachedBlocks: number;
  reads: number;
  /** Includes the gaps that were read to save requests. A dry run plans none unless told the disk. */
  readBytes: number;
  seconds: number;
  /** The redo point. */
  startLsn: bigint;
  /** What redo needs up to here has been read. */
  endLsn: bigint;
  /** False if `maxCache` was reached before the end of the WAL, or a tablespace is not there. */
  complete: boolean;
  /** In bytes, as given or as chosen. */
  maxCache: number;
  dryRun: boolean;
  /** What was taken from the cluster, and what was assumed, in sentences. */
  assumptions: string[];
}

const schema = { ...readAheadSchema, ...jobSchema, end: lsn, dryRun: flag };

const BAD_WAL: ErrorCode[] = ["NOT_FOUND", "WAL_MISSING", "WAL_DAMAGED"];

const POLL_MS = 10;

type Request = Parsed<typeof schema> & { pgdata: string; maxCache: number };

function whereToGetWal({ wal = [], restoreCommand, clusterRestoreCommand }: Request): string {
  return wal.length > 0 || restoreCommand || clusterRestoreCommand
    ? "Check that the archive is this cluster's, and reaches that far."
    : spelled`If it is in an archive, give --wal, --restore-command or --cluster-restore-command.`;
}

function warningAfter(
  request: Request,
  plan: PlannerStatus,
  { control }: ServerSnapshot,
): string | undefined {
  if (plan.horizonFull) {
    return (
      `stopped at ${formatLsn(plan.warmedLsn)}, before the end of the WAL, on reaching ` +
      spelled`${formatBytes(plan.horizonBytes)} of cache. Raise --max-cache if there is memory for ` +
      'more, or run "walahead follow" beside the server.'
    );
  }
  if (plan.waitingFor === null || plan.scannedLsn >= control.minRecoveryLsn) return undefined;
  return (
    `the WAL ends at ${formatLsn(plan.scannedLsn)} (${plan.waitingFor}), but recovery must ` +
    `reach ${formatLsn(control.minRecoveryLsn)}. ${whereToGetWal(request)}`
  );
}

async function onePass(
  request: Request,
  monitor: Monitor,
  walIsFinal: boolean,
): Promise<PlannerStatus & FollowTotals> {
  const { signal, onProgress, onVerbose, maxCache } = request;
  const explain = onChange(onVerbose);
  const readAhead = new ReadAhead({ ...request, reader: "warm", reach: maxCache, walIsFinal });
  try {
    for (readAhead.update(monitor); ; await sleep(POLL_MS)) {
      throwIfAborted(signal);
      const status = readAhead.poll();
      const { plan, totals, failure } = status;
      if (failure) throw new WalaheadError(failure.code, failure.message);
      if (!plan) continue;
      explain("plan", explainPlan(plan, status));
      const done = totals.blocks + totals.cachedBlocks;
      const phase = `warming, WAL read to ${formatLsn(plan.scannedLsn)}`;
      onProgress?.({ phase, done, total: done + plan.pendingBlocks });
      if (plan.idle) return { ...plan, ...totals };
    }
  } finally {
    readAhead.close();
  }
}

/** Recovery will get as far as a gap or damage, so that much is warmed before it is reported. */
async function passToEnd(request: Request, monitor: Monitor, { state, control }: ServerSnapshot) {
  try {
    return await onePass(request, monitor, state === "stopped");
  } catch (cause) {
    if (!(cause instanceof WalaheadError && BAD_WAL.includes(cause.code))) throw cause;
    const { scannedLsn, waitingFor } = await onePass(request, monitor, false);
    if (scannedLsn > control.redoLsn) {
      const salvaged = request.dryRun ? "" : " What redo needs before that has been warmed.";
      throw new WalaheadError(cause.code, cause.message + salvaged, { cause });
    }
    if (cause.code === "WAL_DAMAGED") throw cause;
    throw new WalaheadError(
      "WAL_MISSING",
      `${request.pgdata} has no WAL at its redo point, ${formatLsn(control.redoLsn)}: ` +
        `${waitingFor}. ${whereToGetWal(request)}`,
      { cause },
    );
  }
}

async function warmCluster(request: Request, monitor: Monitor): Promise<WarmResult> {
  const { pgdata, wal = [], end, maxCache, dryRun = false, onWarning, onVerbose } = request;
  const server = await monitor.look();
  const startLsn = server.control.redoLsn;
  if (end !== undefined && end <= startLsn) {
    throw optionError("end", `must be after the redo point, ${formatLsn(startLsn)}`);
  }
  const { assumptions = [] } = fromCluster({ ...request, paths: [...wal, pgdata] });
  if (server.state !== "stopped") {
    onWarning?.(
      `a server is running in ${pgdata}, and may have replayed this WAL already. ` +
        'To stay ahead of a running server, use "walahead follow".',
    );
  }
  if (server.directIo) onWarning?.(DIRECT_IO_WARNING);
  const missing = addon().missingTablespaces(pgdata, request.assumeVersion);
  for (const folder of missing) {
    onWarning?.(
      `the tablespace ${folder} is not there, so none of it is warmed. Mount or restore it.`,
    );
  }
  onVerbose?.(explainCluster(server));

  const startedAt = performance.now();
  const pass = await passToEnd(request, monitor, server);
  const warning = warningAfter(request, pass, server);
  if (warning) onWarning?.(warning);
  const { blocks, cachedBlocks, reads, readBytes, warmedLsn: endLsn } = pass;
  const seconds = (performance.now() - startedAt) / 1000;
  const complete = !pass.horizonFull && missing.length === 0;
  return {
    ...{ blocks, cachedBlocks, reads, readBytes, seconds, startLsn, endLsn },
    ...{ complete, maxCache, dryRun, assumptions },
  };
}

/** Reads into the page cache the blocks that a stopped cluster's recovery will need. */
export async function warm(options: WarmOptions): Promise<WarmResult> {
  const checked = checkOptions(options, schema);
  const maxCache = checked.maxCache ?? addon().defaultMaxCache();
  const request = { ...checked, pgdata: required(checked.pgdata, "pgdata"), maxCache };
  checkSources(checked);
  checked.onVerbose?.(explainMaxCache(maxCache, checked.maxCache !== undefined));
  const monitor = new Monitor({ ...request, usesSql: false });
  return warmCluster(request, monitor).finally(() => monitor.close());
}
