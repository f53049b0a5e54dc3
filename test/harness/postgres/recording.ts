// A recording is what one crash recovery needs: a folder with `base`, a data directory as it was
// at a checkpoint, and `wal`, the segments from that checkpoint's redo point on.

import {
  chmodSync,
  copyFileSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  truncateSync,
} from "node:fs";
import { join } from "node:path";
import { lsn } from "../../../lib/core/options.js";
import { copyForServer, giveToServer } from "./account.js";
import type { Cluster, Settings } from "./cluster.js";

export interface WalRange {
  /** The redo point of the base. */
  startLsn: string;
  /** The end of the last record. */
  endLsn: string;
}

/** With these a server makes only the checkpoints and vacuums asked for, and keeps all its WAL. */
export const RECORDING_SETTINGS: Settings = {
  autovacuum: false,
  checkpoint_timeout: "1d",
  max_wal_size: "100GB",
  wal_keep_size: "100GB",
  wal_recycle: false,
  wal_init_zero: false,
  shared_buffers: "128MB",
};

const LEFT_EMPTY = ["pg_wal", "pg_stat_tmp"];

export function parseLsn(text: string): bigint {
  return lsn(text, "the position");
}

/** Every version has it at the same place in pg_control. */
export function checkpointOf(dataDir: string): bigint {
  return readFileSync(join(dataDir, "global/pg_control")).readBigUInt64LE(32);
}

export function segmentNames(walDir: string): string[] {
  return readdirSync(walDir)
    .filter((name) => /^[0-9A-F]{24}$/.test(name))
    .sort();
}

function makeServerFolder(path: string): void {
  mkdirSync(path, { recursive: true });
  giveToServer(path);
}

/** Copies the data directory of an idle or stopped server, without its WAL. */
export async function copyBase(cluster: Cluster, target: string): Promise<void> {
  makeServerFolder(target);
  chmodSync(target, 0o700);
  for (const name of readdirSync(cluster.dataDir)) {
    if (LEFT_EMPTY.includes(name)) makeServerFolder(join(target, name));
    else if (!name.startsWith("postmaster.")) {
      await copyForServer(join(cluster.dataDir, name), join(target, name));
    }
  }
}

/** Checkpoints at the start of a new segment, and returns the redo point. */
export async function beginWal(cluster: Cluster): Promise<string> {
  await cluster.execute("select pg_switch_wal()", "checkpoint");
  return cluster.value("select redo_lsn from pg_control_checkpoint()");
}

/** Crashes the server and moves its WAL from `startLsn` on to `target`, on the same file system. */
export async function takeWal(
  cluster: Cluster,
  startLsn: string,
  target: string,
): Promise<WalRange> {
  // A commit that waits for its flush, so that the end is known and all before it is in the files.
  await cluster.sql("select pg_logical_emit_message(true, 'end', '')");
  const endLsn = await cluster.value("select pg_current_wal_flush_lsn()");
  const first = await cluster.value("select pg_walfile_name($1)", [startLsn]);
  const last = await cluster.value("select pg_walfile_name($1::pg_lsn)", [endLsn]);
  await cluster.kill();

  mkdirSync(target, { recursive: true });
  for (const name of segmentNames(cluster.walDir)) {
    if (name < first || name > last) continue;
    const path = join(target, name);
    renameSync(join(cluster.walDir, name), path);
    chmodSync(path, 0o644);
    if (name === last) zeroFrom(path, parseLsn(endLsn));
  }
  return { startLsn, endLsn };
}

/** Removes whatever a background process logged between the last commit and the crash. */
export function zeroFrom(segment: string, lsn: bigint): void {
  const { size } = statSync(segment);
  const offset = Number(lsn % BigInt(size));
  if (offset === 0) return;
  truncateSync(segment, offset);
  truncateSync(segment, size);
}

/** Records `load` into `folder`. The server is left crashed. */
export async function record(
  cluster: Cluster,
  folder: string,
  load: (cluster: Cluster) => Promise<unknown>,
): Promise<WalRange> {
  const startLsn = await beginWal(cluster);
  await copyBase(cluster, join(folder, "base"));
  await load(cluster);
  return takeWal(cluster, startLsn, join(folder, "wal"));
}

/**
 * Fills a server's WAL folder from a recording on the same file system. Only the last segment is
 * copied: with `wal_recycle` off, a server writes to no other.
 */
export function supplyWal(recordedWal: string, walDir: string): void {
  makeServerFolder(walDir);
  const names = segmentNames(recordedWal);
  for (const name of names) {
    const isLast = name === names.at(-1);
    (isLast ? copyFileSync : linkSync)(join(recordedWal, name), join(walDir, name));
    if (isLast) giveToServer(join(walDir, name));
  }
}
