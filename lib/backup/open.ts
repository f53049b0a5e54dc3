// Tells the kinds of backup apart, by what their folders hold.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { addon } from "../core/addon.js";
import { namesIn } from "../core/files.js";
import { type JobOptions, runJob } from "../core/job.js";
import { Backup } from "./backup.js";
import { findPgBackRest, readPgBackRest } from "./pgbackrest.js";

const TAR = /\.(?:tar(?:\.\w+)?|tgz)$/;

const MAP = "tablespace_map";

const tarNamed = (folder: string, name: string): string | undefined =>
  namesIn(folder).find((each) => each.replace(TAR, "") === name && TAR.test(each));

function barmanStatus(folder: string): string | undefined {
  const info = join(folder, "backup.info");
  return existsSync(info) ? /^status=(\w+)/m.exec(readFileSync(info, "utf8"))?.[1] : undefined;
}

const FINISHED = ["DONE", "WAITING_FOR_WALS"];

/** Given one backup's folder, or a server's. Of a server's backups it is the latest that is finished. */
function findBarman(path: string): string | undefined {
  if (barmanStatus(path)) return path;
  const all = namesIn(join(path, "base"))
    .map((id) => join(path, "base", id))
    .filter(barmanStatus);
  return all.findLast((each) => FINISHED.includes(barmanStatus(each) as string)) ?? all.at(-1);
}

/** Whether it is a backup that is no data directory as it stands. */
export const isPackedBackup = (path: string): boolean =>
  (tarNamed(path, "base") ?? findBarman(path) ?? findPgBackRest(path)) !== undefined;

/** pg_basebackup writes one for the data directory, one for each tablespace, and one for its WAL. */
async function readTars(backup: Backup, base: string, wanted: string, job: JobOptions) {
  const files = backup.makeStandIn();
  const unpack = async (tar: string, within: string): Promise<void> => {
    const folder = join(backup.pgdata, within);
    for (const { path, size } of await runJob(
      () => addon().unpackTar(tar, folder, `${wanted}|^${MAP}$`),
      job,
    ))
      files.set(join(within, path), size);
  };
  await unpack(base, "");
  if ([...files.keys()].some((path) => /^pg_wal\/[\dA-F]{24}$/.test(path)))
    backup.packedWal.push(base);
  for (const name of basename(base).startsWith("base.") ? namesIn(dirname(base)) : []) {
    const [, stem = ""] = (TAR.test(name) && /^(\d+|pg_wal)\./.exec(name)) || [];
    if (stem === "pg_wal") backup.packedWal.push(join(dirname(base), name));
    else if (stem) await unpack(join(dirname(base), name), `pg_tblspc/${stem}`);
  }
  if (!files.has(MAP)) return;
  const map = join(backup.pgdata, MAP);
  for (const oid of readFileSync(map, "utf8").match(/^\d+(?= )/gm) ?? []) {
    const message = `${join(dirname(base), oid)}.tar is missing, which holds a tablespace. Copy the backup again.`;
    if (!tarNamed(dirname(base), oid)) backup.problems.push({ code: "missing-file", message });
  }
  // In the stand-in, each tablespace lies under pg_tblspc.
  rmSync(map);
}

async function read(backup: Backup, wanted: string, job: JobOptions): Promise<void> {
  const path = backup.folder;
  const pgBackRest = findPgBackRest(path);
  if (pgBackRest) return readPgBackRest(backup, pgBackRest, wanted, job);
  const barman = findBarman(path);
  if (barman) {
    backup.folder = backup.pgdata = join(barman, "data");
    [backup.tool, backup.archive] = ["Barman", resolve(barman, "../../wals")];
    const status = barmanStatus(barman) as string;
    if (!FINISHED.includes(status)) {
      const message = `Barman has marked ${barman} as ${status}. Take a new backup.`;
      backup.problems.push({ code: "bad-backup", message });
    }
  }
  const base = tarNamed(backup.folder, "base");
  if (base) return readTars(backup, join(backup.folder, base), wanted, job);
  if (!TAR.test(path) || namesIn(path).length > 0) return;
  backup.folder = dirname(path);
  return readTars(backup, path, wanted, job);
}

/** `wanted` matches the files that a stand-in is to have. The caller must close what this returns. */
export async function openBackup(path: string, wanted: string, job: JobOptions): Promise<Backup> {
  const backup = new Backup(path);
  try {
    await read(backup, wanted, job);
    return backup;
  } catch (error) {
    backup.close();
    throw error;
  }
}
