import { addon } from "../core/addon.js";
import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/planner.js";
import { warnOfReadahead } from "../core/disk.js";
import { type ErrorCode, WalaheadError } from "../core/errors.js";
import { formatBytes } from "../core/format.js";
import { type JobOptions, jobSchema } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import { checkOptions, flag, type Lsn, lsn, optionError } from "../core/options.js";
import { defaultMaxCache } from "../linux/free-memory.js";
import { DIRECT_IO_WARNING } from "../postgres/direct-io.js";
import { explainCluster } from "../postgres/explain-watch.js";
import { type Observation, ServerWatch } from "../postgres/watch.js";
import { fromCluster } from "../wal/from-cluster.js";
import { explainMaxCache, explainPlan, Narrator } from "./explain.js";
import { ReadAhead } from "./read-ahead.js";
import { type ReadAheadOptions, readAheadRequest, readAheadSchema } from "./read-ahead-options.js";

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

function warningsBefore(pgdata: string, { state }: Observation, directIo = false): string[] {
  const running =
    `a server is running in ${pgdata}, and may have replayed this WAL already. ` +
    'To stay ahead of a running server, use "walahead follow".';
  return [...(state === "stopped" ? [] : [running]), ...(directIo ? [DIRECT_IO_WARNING] : [])];
}

function whereToGetWal({ paths, restoreCommand }: ReadAheadRequest): string {
  return paths.length > 1 || restoreCommand !== undefined
    ? "Check that the archive is this cluster's, and reaches that far."
    : "If it is in an archive, give --wal, --restore-command or --cluster-restore-command.";
}

function warningAfter(
  request: ReadAheadRequest,
  status: ReadAheadStatus,
  { control }: Observation,
): string | undefined {
  if (status.horizonFull) {
    return (
      `stopped at ${formatLsn(status.warmedLsn)}, before the end of the WAL, on reaching ` +
      `${formatBytes(status.horizonBytes)} of cache. Raise --max-cache if there is memory for ` +
      'more, or run "walahead follow" beside the server.'
    );
  }
  if (status.waitingFor !== null && status.scannedLsn < control.minRecoveryLsn) {
    return (
      `the WAL ends at ${formatLsn(status.scannedLsn)} (${status.waitingFor}), but recovery must ` +
      `reach ${formatLsn(control.minRecoveryLsn)}. ${whereToGetWal(request)}`
    );
  }
  return undefined;
}

async function onePass(
  request: ReadAheadRequest,
  position: bigint,
  { signal, onProgress, onWarning, onVerbose }: JobOptions,
): Promise<ReadAheadStatus> {
  const narrator = new Narrator(onVerbose);
  const planner = new ReadAhead({ position });
  const report = (): void => {
    const status = planner.status();
    if (!status) return;
    narrator.tell("plan", explainPlan(status));
    const done = status.blocks + status.cachedBlocks;
    onProgress?.({
      phase: `warming, WAL read to ${formatLsn(status.scannedLsn)}`,
      done,
      total: done + status.pendingBlocks,
    });
  };
  try {
    await planner.run({ ...request, onePass: true }, { signal, onWarning, onVerbose }, report);
    return planner.status() as ReadAheadStatus;
  } finally {
    planner.close();
  }
}

/** Recovery will get as far as a gap or damage, so that much is warmed before it is reported. */
async function passToEnd(request: ReadAheadRequest, position: bigint, job: JobOptions) {
  try {
    return await onePass(request, position, job);
  } catch (cause) {
    if (!(cause instanceof WalaheadError && BAD_WAL.includes(cause.code))) throw cause;
    const { scannedLsn, waitingFor } = await onePass(
      { ...request, walIsFinal: false },
      position,
      job,
    );
    if (scannedLsn > position) {
      const salvaged = request.dryRun ? "" : " What redo needs before that has been warmed.";
      throw new WalaheadError(cause.code, cause.message + salvaged, { cause });
    }
    if (cause.code === "WAL_DAMAGED") throw cause;
    throw new WalaheadError(
      "WAL_MISSING",
      `${request.pgdata} has no WAL at its redo point, ${formatLsn(position)}: ` +
        `${waitingFor}. ${whereToGetWal(request)}`,
      { cause },
    );
  }
}

/** Reads into the page cache the blocks that a stopped cluster's recovery will need. */
export async function warm(options: WarmOptions): Promise<WarmResult> {
  const checked = checkOptions(options, schema);
  const {
    end,
    clusterRestoreCommand,
    dryRun = false,
    maxCache = defaultMaxCache(),
    onWarning,
  } = checked;
  const request = fromCluster({ ...readAheadRequest(checked), clusterRestoreCommand, end, dryRun });
  const seen = new ServerWatch(request.pgdata, checked).observe();
  const startLsn = seen.control.redoLsn;
  if (end !== undefined && end <= startLsn) {
    throw optionError("end", `must be after the redo point, ${formatLsn(startLsn)}`);
  }
  warnOfReadahead(checked);
  for (const warning of warningsBefore(request.pgdata, seen, request.clusterSettings?.directIo))
    onWarning?.(warning);
  const missing = addon().missingTablespaces(request.pgdata, request.assumeVersion);
  for (const folder of missing) {
    onWarning?.(
      `the tablespace ${folder} is not there, so none of it is warmed. Mount or restore it.`,
    );
  }
  checked.onVerbose?.(explainCluster(request.pgdata, seen));
  checked.onVerbose?.(explainMaxCache(maxCache, checked.maxCache !== undefined));

  const sharedBuffers = request.clusterSettings?.sharedBuffers;
  const startedAt = performance.now();
  const status = await passToEnd(
    { ...request, maxCache, sharedBuffers, reach: maxCache, walIsFinal: seen.state === "stopped" },
    startLsn,
    checked,
  );
  const warning = warningAfter(request, status, seen);
  if (warning) onWarning?.(warning);

  const { blocks, cachedBlocks, reads, readBytes } = status;
  return {
    blocks,
    cachedBlocks,
    reads,
    readBytes,
    seconds: (performance.now() - startedAt) / 1000,
    startLsn,
    endLsn: status.warmedLsn,
    complete: !status.horizonFull && missing.length === 0,
    maxCache,
    dryRun,
    assumptions: request.assumptions ?? [],
  };
}
