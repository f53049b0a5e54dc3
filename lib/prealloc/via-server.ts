// Has a running primary build its own reserve. Each WAL switch makes it move on to another segment,
// and a checkpoint then recycles all of those into future ones. No file is touched from outside.

import { statfsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addon } from "../core/addon.js";
import { refusal } from "../core/errors.js";
import { formatBytes, plural } from "../core/format.js";
import type { JobOptions } from "../core/job.js";
import { required } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { sizeText } from "../core/units.js";
import { requireSameCluster } from "../postgres/cluster.js";
import { type Connection, withConnection } from "../postgres/connection.js";
import { readControl } from "../postgres/control.js";
import {
  countSegments,
  holdingWal,
  type PrimaryWal,
  readPrimaryWal,
  requirePrivilegedPrimary,
  type SegmentCount,
  stillNeeding,
} from "./primary-wal.js";
import { littleToGain, requireSpace, segmentsWanted } from "./sizing.js";
import type { Outcome } from "./types.js";

interface Request extends JobOptions {
  pgdata?: string;
  dsn?: string;
  size?: number;
  wait?: number;
  dryRun?: boolean;
}

const DEFAULT_WAIT_MS = 60_000;
const POLL_MS = 100;

function requireRunning(pgdata: string): void {
  // For its complaint about a folder that is no data directory.
  readControl(pgdata);
  if (addon().lockHolder(pgdata)?.isAlive) return;
  throw refusal(spelled`no server is running in ${pgdata}. Start it, or leave out --via-server.`);
}

/** Switches use up the present reserve before they add anything, so that does not shorten them. */
function switchesNeeded(wanted: number, count: SegmentCount, state: PrimaryWal): number {
  const kept = Math.floor(state.walKeepSize / state.segmentSize);
  const switches = wanted + kept - count.used;
  return switches > count.reserve ? switches : 0;
}

function requireSlotsAllow({ slots, maxSlotWalKeepSize }: PrimaryWal, bytes: number): void {
  for (const { name, active, lagBytes } of slots) {
    if (!active) {
      throw refusal(
        `the replication slot "${name}" is inactive, and would keep the segments from being ` +
          "recycled. Start its consumer, or drop the slot.",
      );
    }
    if (maxSlotWalKeepSize >= 0 && lagBytes + bytes > maxSlotWalKeepSize) {
      throw refusal(
        `skipping ${formatBytes(bytes)} of WAL could invalidate the slot "${name}", since ` +
          `max_slot_wal_keep_size is ${sizeText(maxSlotWalKeepSize)}. Raise it, or ask for less.`,
      );
    }
  }
}

/** Refuses unless the server will turn the segments into a reserve, and keep it. */
function requireKept(state: PrimaryWal, wanted: number, switches: number): void {
  const { segmentSize, minWalSize, archiving } = state;
  if (!state.walRecycle) {
    throw refusal("wal_recycle is off, so the server would delete the segments. Turn it on first.");
  }
  if (wanted > Math.ceil(minWalSize / segmentSize)) {
    throw refusal(
      `min_wal_size is ${sizeText(minWalSize)}, so the server would not keep the segments. First ` +
        `run ALTER SYSTEM SET min_wal_size = '${sizeText(wanted * segmentSize)}' and reload.`,
    );
  }
  if (switches * segmentSize > state.maxWalSize) {
    throw refusal(
      `wal_keep_size holds ${sizeText(state.walKeepSize)} back from recycling, and filling that ` +
        "as well would exceed max_wal_size. Lower it for now, or ask for less.",
    );
  }
  if (archiving === "unconfigured" || archiving === "failing") {
    const [fault, remedy] =
      archiving === "failing"
        ? ["is failing", "The server's log says why. Correct archive_command"]
        : ["is on but has no archive_command", "Set archive_command"];
    throw refusal(
      `archiving ${fault}, so no segment can be recycled. ${remedy}, reload, and run this again.`,
    );
  }
  requireSlotsAllow(state, switches * segmentSize);
}

function costOf(state: PrimaryWal, switches: number): NonNullable<Outcome["server"]> {
  const bytes = switches * state.segmentSize;
  const { standbys } = state;
  const archivedBytes = state.archiving === "off" ? 0 : bytes;
  return { switches, archivedBytes, standbys, bytesPerStandby: standbys > 0 ? bytes : 0 };
}

function checkAndAnnounce(
  state: PrimaryWal,
  switches: number,
  newSegments: number,
  { pgdata, onWarning }: Request,
): void {
  const walFolder = pgdata && join(pgdata, "pg_wal");
  if (walFolder) requireSpace(walFolder, newSegments * state.segmentSize);
  else onWarning?.(spelled`free space in pg_wal was not checked; add --pgdata for that.`);
  const doubt = littleToGain(state, walFolder ? statfsSync(walFolder).type : undefined);
  if (doubt) onWarning?.(doubt);
  const receivers = [
    ...(state.archiving === "off" ? [] : ["the archive"]),
    ...(state.standbys > 0 ? [plural(state.standbys, "standby")] : []),
  ];
  if (switches > 0 && receivers.length > 0) {
    onWarning?.(
      `${plural(switches, "nearly empty segment")} (${formatBytes(switches * state.segmentSize)} ` +
        `before compression) will be sent to ${receivers.join(" and to ")}.`,
    );
  }
}

/** Returns the end of the WAL that was switched away from. */
async function switchSegments(server: Connection, total: number, job: JobOptions): Promise<string> {
  let end = "0/1";
  for (let done = 0; done < total; done++) {
    job.onProgress?.({ phase: "switching WAL", done, total });
    // A switch does nothing in an empty segment. This writes a commit record, and no more.
    await server.query("select pg_current_xact_id()");
    const [row] = await server.query<{ lsn: string }>("select pg_switch_wal() as lsn");
    end = row?.lsn ?? end;
  }
  return end;
}

/** Returns who has still not caught up when the time is over. */
async function waitForReaders(server: Connection, lsn: string, job: Request): Promise<string[]> {
  const deadline = performance.now() + (job.wait ?? DEFAULT_WAIT_MS);
  for (;;) {
    const behind = await stillNeeding(server, lsn);
    if (behind.length === 0 || performance.now() >= deadline) return behind;
    job.onProgress?.({ phase: `waiting for ${behind.join(", ")}`, done: 0, total: 0 });
    await sleep(POLL_MS);
  }
}

/** Returns what to blame if the reserve turns out short. */
async function recycle(server: Connection, switches: number, request: Request): Promise<string> {
  // Many switches set off a checkpoint, and what that recycled, the next switches would use up.
  const behind = await holdingWal(server, async () =>
    waitForReaders(server, await switchSegments(server, switches, request), request),
  );
  if (behind.length > 0) {
    // Our checkpoint must not be the one that takes WAL away from a standby with no slot.
    return (
      `No checkpoint was run, because ${behind.join(" and ")} did not catch up in time; ` +
      "the server's next ones will recycle the rest."
    );
  }
  request.onProgress?.({ phase: "checkpoint", done: 0, total: 0 });
  await server.query("checkpoint");
  return (
    "A logical slot, a backup or the WAL summarizer may hold the rest until a later checkpoint; " +
    "or new WAL has used them already."
  );
}

async function buildReserve(server: Connection, request: Request): Promise<Outcome> {
  const warn = (message: string) => request.onWarning?.(message);
  const { pgdata } = request;
  if (pgdata) await requireSameCluster(server, pgdata, readControl(pgdata).systemId);
  await requirePrivilegedPrimary(server);
  const state = await readPrimaryWal(server);
  const { segmentSize } = state;
  // The server counts the current segment against max_wal_size.
  const most = Math.floor(state.maxWalSize / segmentSize) - 1;
  const wanted = Math.min(segmentsWanted(request.size, segmentSize, state, warn), most);
  const before = await countSegments(server, segmentSize);
  const outcome = ({ reserve, currentSegment }: SegmentCount, switches: number): Outcome => ({
    created: Math.max(0, reserve - before.reserve),
    existing: Math.min(before.reserve, wanted),
    removed: 0,
    reserve,
    segmentSize,
    currentSegment,
    server: costOf(state, switches),
  });
  if (before.reserve >= wanted) return outcome(before, 0);

  const switches = switchesNeeded(wanted, before, state);
  request.onVerbose?.(
    `the server has ${before.reserve} of the ${plural(wanted, "spare segment")} wanted, and ${before.used} ` +
      `that a checkpoint can recycle, so it must switch WAL ${plural(switches, "time")}`,
  );
  requireKept(state, wanted, switches);
  checkAndAnnounce(state, switches, switches - before.reserve, request);
  if (request.dryRun) return outcome({ ...before, reserve: wanted }, switches);

  const excuse = await recycle(server, switches, request);
  const after = await countSegments(server, segmentSize);
  if (after.reserve < wanted) {
    warn(`the reserve is ${after.reserve} of the ${plural(wanted, "segment")} wanted. ${excuse}`);
  }
  return outcome(after, switches);
}

export async function viaServer(request: Request): Promise<Outcome> {
  if (request.dsn === undefined) requireRunning(required(request.pgdata, "pgdata"));
  return withConnection(request, (server) => buildReserve(server, request));
}
