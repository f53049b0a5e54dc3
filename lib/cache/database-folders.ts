// The folders in which a cluster keeps relations.

import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { readControl } from "../postgres/control.js";
import { DEFAULT_TABLESPACE, GLOBAL_TABLESPACE } from "../postgres/relation-path.js";
import { unlessGone } from "./files.js";

export interface DatabaseFolder {
  tablespace: number;
  database: number;
  path: string;
}

async function oidsIn(folder: string): Promise<number[]> {
  const names = (await unlessGone(readdir(folder))) ?? [];
  return names.filter((name) => /^\d+$/.test(name)).map(Number);
}

export async function databaseFolders(pgdata: string): Promise<DatabaseFolder[]> {
  const { version, catalogVersion } = readControl(pgdata);
  const tablespaces = new Map([[DEFAULT_TABLESPACE, join(pgdata, "base")]]);
  for (const oid of await oidsIn(join(pgdata, "pg_tblspc"))) {
    tablespaces.set(oid, join(pgdata, `pg_tblspc/${oid}/PG_${version}_${catalogVersion}`));
  }
  const folders = [{ tablespace: GLOBAL_TABLESPACE, database: 0, path: join(pgdata, "global") }];
  for (const [tablespace, folder] of tablespaces) {
    for (const database of await oidsIn(folder)) {
      folders.push({ tablespace, database, path: join(folder, `${database}`) });
    }
  }
  return folders;
}
