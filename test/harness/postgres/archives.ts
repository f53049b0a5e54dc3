// A base backup and a WAL archive, made as a DBA makes them, and restores from those.

import { appendFileSync, chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { throughWalaheadRestore } from "../../../lib/advice/restore-setting.js";
import { giveToServer } from "./account.js";
import type { Cluster, Settings } from "./cluster.js";
import { waitFor } from "./processes.js";

/** Makes a folder, and gives the settings with which a server archives to it. */
export function archivingTo(folder: string): Settings {
  mkdirSync(folder, { recursive: true });
  giveToServer(folder);
  return {
    archive_mode: true,
    archive_command: `cp %p ${folder}/.%f && mv ${folder}/.%f ${folder}/%f`,
  };
}

/** A backup with no WAL of its own. It does not archive when it is started. */
export async function backUp(primary: Cluster, target: string, ...flags: string[]): Promise<void> {
  mkdirSync(target);
  chmodSync(target, 0o700);
  giveToServer(target);
  await primary.tool("pg_basebackup", [
    "--checkpoint=fast",
    "--no-sync",
    "--wal-method=none",
    "--pgdata",
    target,
    ...flags,
  ]);
  appendFileSync(join(target, "postgresql.auto.conf"), "archive_mode = off\n");
}

/** Returns once all that the server has committed is in the archive. */
export async function archiveAll(primary: Cluster, archive: string): Promise<void> {
  await primary.sql("select pg_logical_emit_message(true, 'end', '')");
  const last = await primary.value("select pg_walfile_name(pg_switch_wal())");
  await waitFor(`${last} to be archived`, () => existsSync(join(archive, last)), {
    timeoutMs: 600_000,
  });
}

/** The setting that runs `command`, a restore_command, through walahead-restore. */
export function throughWalahead(program: string, command: string, flags = ""): string {
  return throughWalaheadRestore(command, program).replace(" %f", ` ${flags} %f`);
}

export function signalRecovery(cluster: Cluster, kind: "recovery" | "standby"): void {
  const path = join(cluster.dataDir, `${kind}.signal`);
  writeFileSync(path, "");
  giveToServer(path);
}

/** Waits until the server takes writes, looking at its log from `logOffset` on. */
export async function waitUntilOpen(
  cluster: Cluster,
  { logOffset = 0, timeoutMs = 100_000 } = {},
): Promise<void> {
  const isOpen = () => {
    if (!cluster.running) throw new Error("the server has ended");
    return cluster.log().includes("ready to accept connections", logOffset);
  };
  await waitFor("the server to open", isOpen, { timeoutMs }).catch((cause) => {
    throw new Error(`${cause.message}:\n${cluster.log().slice(-3000)}`, { cause });
  });
}
