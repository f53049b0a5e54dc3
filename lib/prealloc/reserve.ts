// Counts, creates and removes the unused segments in a data directory. This runs in the child
// process, so it may block.

import {
  closeSync,
  existsSync,
  fsync,
  linkSync,
  openSync,
  readdirSync,
  rmSync,
  statfsSync,
  statSync,
  write,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Control } from "../core/bindings/cluster.js";
import { refusal, WalaheadError } from "../core/errors.js";
import { plural } from "../core/format.js";
import { spelled } from "../core/spelled.js";
import { asSystemError, hasErrno } from "../core/system-error.js";
import { MB, sizeText } from "../core/units.js";
import { readControl } from "../postgres/control.js";
import { isSegmentName } from "../postgres/segment-names.js";
import { SegmentFolder, timelineOf } from "./segments.js";
import { littleToGain, requireSpace, segmentsWanted } from "./sizing.js";
import {
  drafts,
  removeDrafts,
  requireStoppedPrimary,
  StartLock,
  segmentDraft,
} from "./stopped-primary.js";
import type { FileRequest, Listener, Outcome } from "./types.js";
import { readWalSettings } from "./wal-settings.js";

const CHECKPOINT_RECORD_BYTES = 114n;
/** Files being filled or synced at once: as many as libuv has threads. */
const CONCURRENT_FILES = 4;
/** Every segment size is a multiple of this. */
const ZEROS = Buffer.alloc(MB);

interface Cluster {
  pgdata: string;
  control: Control;
  wal: SegmentFolder;
  current: number;
  fileMode: number;
}

/** The segment with the checkpoint record's last byte, which may be one after that with its first. */
export function checkpointSegment(control: Pick<Control, "checkpointLsn" | "segmentSize">): number {
  const lastByte = control.checkpointLsn + CHECKPOINT_RECORD_BYTES - 1n;
  return Number(lastByte / BigInt(control.segmentSize));
}

function openStopped(pgdata: string): Cluster {
  const control = requireStoppedPrimary(pgdata);
  const wal = new SegmentFolder(join(pgdata, "pg_wal"), control.timeline, control.segmentSize);
  const current = checkpointSegment(control);
  if (!existsSync(wal.pathOf(current))) {
    throw refusal(
      `${wal.pathOf(current)} is missing, though it holds the last checkpoint. ` +
        "Check that pg_wal is mounted and belongs to this cluster.",
    );
  }
  const groupMayRead = (statSync(pgdata).mode & 0o750) === 0o750;
  return { pgdata, control, wal, current, fileMode: groupMayRead ? 0o640 : 0o600 };
}

function outcome(wal: SegmentFolder, current: number, counts: Partial<Outcome>): Outcome {
  const place = { segmentSize: wal.segmentSize, currentSegment: wal.nameOf(current) };
  return { created: 0, existing: 0, removed: 0, reserve: 0, ...place, ...counts };
}

export function showReserve({ pgdata }: FileRequest, { onWarning, onVerbose }: Listener): Outcome {
  const control = readControl(pgdata);
  const folder = join(pgdata, "pg_wal");
  // Unless the cluster is shut down, the WAL goes on past the checkpoint, even to a new timeline.
  const later = control.state === "shut-down" ? [] : readdirSync(folder).filter(isSegmentName);
  const timeline = Math.max(
    control.timeline,
    ...new Set(later.map((name) => timelineOf(name, control.segmentSize))),
  );
  const wal = new SegmentFolder(folder, timeline, control.segmentSize);
  const checkpoint = checkpointSegment(control);
  const segments = wal.after(checkpoint);
  const current = segments.findLast((segment) => wal.holdsWal(segment)) ?? checkpoint;
  const reserve = segments.filter((segment) => segment > current).length;
  onVerbose(`pg_control says "${control.state}"; the WAL ends in ${wal.pathOf(current)}`);
  const leftovers = drafts(pgdata).length;
  if (leftovers > 0) {
    onWarning(
      `an unfinished prealloc has ${plural(leftovers, "temporary file")} in ${pgdata}. ` +
        spelled`The next prealloc or --reclaim on the stopped server removes them.`,
    );
  }
  return outcome(wal, current, { existing: reserve, reserve });
}

/** Real zeros: with a sparse or merely allocated file, commits would still pay for its blocks. */
async function fillDraft(path: string, { wal, fileMode }: Cluster): Promise<void> {
  const fd = openSync(path, "wx", fileMode);
  try {
    for (let left = wal.segmentSize; left > 0; ) {
      left -= (await promisify(write)(fd, ZEROS, 0, Math.min(left, ZEROS.length))).bytesWritten;
    }
    await promisify(fsync)(fd);
  } finally {
    closeSync(fd);
  }
}

/** False if the name was taken: unlike rename, link never replaces. */
async function addSegment(segment: number, cluster: Cluster, lock: StartLock): Promise<boolean> {
  const { wal } = cluster;
  const draft = segmentDraft(wal.path);
  try {
    await fillDraft(draft, cluster);
    lock.verify();
    linkSync(draft, wal.pathOf(segment));
    return true;
  } catch (error) {
    if (hasErrno(error, "EEXIST")) return false;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

/** From the top down, so that what is left at any moment has no gap. */
function removeSegments(
  segments: number[],
  wal: SegmentFolder,
  lock: StartLock,
  onRemoved?: (count: number) => void,
): void {
  for (const [index, segment] of segments.toSorted((a, b) => b - a).entries()) {
    lock.verify();
    rmSync(wal.pathOf(segment), { force: true });
    onRemoved?.(index + 1);
  }
  wal.sync();
}

async function addSegments(
  missing: number[],
  cluster: Cluster,
  lock: StartLock,
  { onProgress }: Listener,
): Promise<number> {
  const queue = missing.values();
  const added: number[] = [];
  const failures: unknown[] = [];
  const report = () =>
    onProgress({ phase: "creating segments", done: added.length, total: missing.length });
  const work = async (): Promise<void> => {
    for (const segment of queue) {
      if (await addSegment(segment, cluster, lock)) added.push(segment);
      // At once, lest we be killed and the server commit into a name that a power cut then loses.
      cluster.wal.sync();
      report();
      if (failures.length > 0) return;
    }
  };
  report();
  await Promise.all(
    Array.from({ length: CONCURRENT_FILES }, () => work().catch((error) => failures.push(error))),
  );
  if (failures.length === 0) return added.length;
  // The server cannot start on a full disk, so give back what this run took.
  if (hasErrno(failures[0], "ENOSPC", "EDQUOT")) removeSegments(added, cluster.wal, lock);
  throw asSystemError(failures[0], `a new segment in ${cluster.wal.path}`);
}

export async function createReserve(request: FileRequest, listener: Listener): Promise<Outcome> {
  const cluster = openStopped(request.pgdata);
  const { pgdata, wal, current } = cluster;
  const settings = readWalSettings(pgdata, request.configFile);
  const wanted = segmentsWanted(request.size, wal.segmentSize, settings, listener.onWarning);
  const present = new Set(wal.after(current));
  const range = Array.from({ length: wanted }, (_, index) => current + 1 + index);
  const missing = range.filter((segment) => !present.has(segment));
  listener.onVerbose(
    `the last checkpoint is in ${wal.pathOf(current)}; of the ${plural(wanted, "segment")} wanted after it, ` +
      `${missing.length} must be made; max_wal_size is ${sizeText(settings.maxWalSize)} (${settings.maxWalSizeSource})`,
  );
  const leftovers = drafts(pgdata).map((path) => statSync(path, { throwIfNoEntry: false }));
  const freed = leftovers.reduce((sum, file) => sum + (file?.nlink === 1 ? file.size : 0), 0);
  requireSpace(wal.path, missing.length * wal.segmentSize, freed);
  const doubt = littleToGain(settings, statfsSync(wal.path).type);
  if (doubt) listener.onWarning(doubt);

  let created = missing.length;
  if (!request.dryRun) {
    const lock = new StartLock(pgdata, cluster.control, cluster.fileMode);
    try {
      removeDrafts(pgdata);
      // An earlier run may have been killed between a link and its sync.
      wal.sync();
      created = await addSegments(missing, cluster, lock, listener);
    } finally {
      lock.release();
    }
  }
  const reserve = present.size + missing.length;
  return outcome(wal, current, { created, existing: wanted - created, reserve });
}

/**
 * A full disk is when space is wanted back, but the lock needs a block too. While it cannot be
 * written no server can start either, so spare segments are given up, the farthest first, until
 * it can. Undefined if that used them all.
 */
function lockMakingRoom(cluster: Cluster, spare: number[]): StartLock | undefined {
  const { pgdata, control, wal, fileMode } = cluster;
  for (const segment of spare.toReversed()) {
    try {
      return new StartLock(pgdata, control, fileMode);
    } catch (error) {
      const isFull = error instanceof WalaheadError && error.code === "NO_SPACE";
      if (!isFull || statSync(pgdata).dev !== statSync(wal.path).dev) throw error;
      if (requireStoppedPrimary(pgdata).checkpointLsn !== control.checkpointLsn) throw error;
    }
    rmSync(wal.pathOf(segment));
    wal.sync();
  }
  return undefined;
}

export function reclaimReserve(request: FileRequest, listener: Listener): Outcome {
  const cluster = openStopped(request.pgdata);
  const { pgdata, wal, current } = cluster;
  const present = wal.after(current);
  const spare = present.filter((segment) => {
    const inUse = wal.holdsWal(segment) || wal.isKnownToArchiver(segment);
    if (inUse) listener.onWarning(`keeping ${wal.pathOf(segment)}, which may hold real WAL.`);
    return !inUse;
  });
  listener.onVerbose(`${spare.length} of the segments after ${wal.pathOf(current)} are unused`);
  if (!request.dryRun) {
    removeDrafts(pgdata);
    const lock = lockMakingRoom(cluster, spare);
    const report = (done: number) =>
      listener.onProgress({ phase: "removing segments", done, total: spare.length });
    try {
      if (lock) removeSegments(spare, wal, lock, report);
    } finally {
      lock?.release();
    }
  }
  return outcome(wal, current, { existing: spare.length, removed: spare.length });
}
