// Finds a relation's files: by number in the data directory, or by name through the server.

import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { FileRange } from "../core/bindings/cache.js";
import { WalaheadError } from "../core/errors.js";
import type { Fork } from "../core/forks.js";
import { FORKS } from "../core/forks.js";
import { optionError } from "../core/options.js";
import { BLOCK_BYTES, GB } from "../core/units.js";
import { dataDirectoryOf, requireSameCluster } from "../postgres/cluster.js";
import { type Connection, withConnection } from "../postgres/connection.js";
import { readControl } from "../postgres/control.js";
import { type BlockRange, cutFile, unlessGone } from "./files.js";

const BLOCKS_PER_FILE = GB / BLOCK_BYTES;
const DEFAULT_TABLESPACE = "1663";
const GLOBAL_TABLESPACE = "1664";

interface Lookup {
  pgdata?: string;
  dsn?: string;
  withIndexes?: boolean;
  withToast?: boolean;
}

interface Selection {
  fork?: Fork[];
  blocks?: BlockRange;
}

const isNumbered = (relation: string): boolean => /^(\d+\/){0,2}\d+$/.test(relation);

async function databaseFolders(pgdata: string) {
  const { version, catalogVersion } = readControl(pgdata);
  const list = async (folder: string) => (await unlessGone(readdir(folder))) ?? [];
  const tablespaces = new Map([[DEFAULT_TABLESPACE, join(pgdata, "base")]]);
  for (const oid of await list(join(pgdata, "pg_tblspc"))) {
    tablespaces.set(oid, join(pgdata, "pg_tblspc", oid, `PG_${version}_${catalogVersion}`));
  }
  const folders = [{ prefix: `${GLOBAL_TABLESPACE}/0`, path: join(pgdata, "global") }];
  for (const [tablespace, folder] of tablespaces) {
    for (const database of await list(folder)) {
      folders.push({ prefix: `${tablespace}/${database}`, path: join(folder, database) });
    }
  }
  return folders;
}

/** `relation` is "[[tablespace/]database/]relfilenumber". Gives the main fork's first file. */
async function findByNumber(pgdata: string, relation: string): Promise<string> {
  const number = relation.slice(relation.lastIndexOf("/") + 1);
  const found = new Map<string, string>();
  for (const { prefix, path } of await databaseFolders(pgdata)) {
    const matches = `/${prefix}/${number}`.endsWith(`/${relation}`);
    if (matches && (await unlessGone(stat(join(path, number))))) {
      found.set(`${prefix}/${number}`, join(path, number));
    }
  }
  const [path, another] = found.values();
  if (path === undefined) {
    throw new WalaheadError(
      "NOT_FOUND",
      `${pgdata} has no relation ${relation}. Give the number that pg_relation_filenode() ` +
        "returns, which need not be the OID, or give the name and --dsn.",
    );
  }
  if (another === undefined) return path;
  throw new WalaheadError(
    "BAD_INPUT",
    `relation ${relation} is in several databases. Give one of ${[...found.keys()].join(", ")}.`,
  );
}

const PATHS_OF_NAME = `
  with tables as (
    select to_regclass($1)::oid as oid union select relid from pg_partition_tree(to_regclass($1))
  ), toast as (
    select reltoastrelid as oid from pg_class where $3 and oid in (select oid from tables)
  ), indexes as (
    select indexrelid as oid from pg_index
    where indrelid in (select oid from tables where $2 union select oid from toast)
  )
  select pg_relation_filepath(oid) as path
  from (table tables union table toast union table indexes) as chosen
  where oid <> 0 order by oid`;

/** Relative to the data directory. */
async function findByName(server: Connection, name: string, lookup: Lookup): Promise<string[]> {
  const values = [name, lookup.withIndexes ?? false, lookup.withToast ?? false];
  const rows = await server.query<{ path: string | null }>(PATHS_OF_NAME, values);
  const paths = rows.flatMap(({ path }) => path ?? []);
  if (paths.length > 0) return paths;
  throw new WalaheadError(
    "NOT_FOUND",
    rows.length === 0
      ? `there is no relation ${name}. Check its schema, and the database that --dsn names.`
      : `${name} has no files of its own. Name a table, an index or a materialized view.`,
  );
}

async function findAll(relations: string[], lookup: Lookup): Promise<string[]> {
  const { dsn } = lookup;
  const find = async (pgdata: string, server?: Connection): Promise<string[]> => {
    const paths: string[] = [];
    for (const relation of relations) {
      if (!server || isNumbered(relation)) paths.push(await findByNumber(pgdata, relation));
      else paths.push(...(await findByName(server, relation, lookup)).map((p) => join(pgdata, p)));
    }
    return paths;
  };
  for (const option of ["withIndexes", "withToast"] as const) {
    if (lookup[option] && relations.some(isNumbered)) {
      throw optionError(option, "works only for a relation that is given by name");
    }
  }
  if (dsn !== undefined) {
    return withConnection(dsn, async (server) => {
      const pgdata =
        lookup.pgdata ?? (await dataDirectoryOf(server, "give the folder with --pgdata"));
      await requireSameCluster(server, pgdata, readControl(pgdata).systemId);
      return find(pgdata, server);
    });
  }
  if (!relations.every(isNumbered)) throw optionError("dsn", "is needed to look up a name");
  if (!lookup.pgdata) throw optionError("pgdata", "is needed to find a relation by its number");
  return find(lookup.pgdata);
}

async function filesOfFork(forkPath: string, blocks: BlockRange | undefined): Promise<FileRange[]> {
  const ranges: FileRange[] = [];
  for (let index = 0; ; index++) {
    const path = index === 0 ? forkPath : `${forkPath}.${index}`;
    const status = await unlessGone(stat(path));
    if (!status) return ranges;
    ranges.push(...cutFile(path, status.size, blocks, index * BLOCKS_PER_FILE));
  }
}

/** Blocks are numbered within a fork, across its 1 GB files, and by default mean the main fork. */
export async function filesOfRelations(
  relations: string[],
  options: Lookup & Selection,
): Promise<FileRange[]> {
  const forks = new Set(options.fork ?? (options.blocks ? (["main"] as const) : FORKS));
  const ranges: FileRange[] = [];
  for (const path of new Set(await findAll(relations, options))) {
    for (const fork of forks) {
      const forkPath = fork === "main" ? path : `${path}_${fork}`;
      ranges.push(...(await filesOfFork(forkPath, options.blocks)));
    }
  }
  return ranges;
}
