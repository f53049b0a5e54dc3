// Finds a relation's files: by number or path in the data directory, or by name through the server.

import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { FileRange } from "../core/bindings/cache.js";
import { WalaheadError } from "../core/errors.js";
import type { Fork } from "../core/forks.js";
import { FORKS } from "../core/forks.js";
import { optionError, reject } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { BLOCK_BYTES, GB } from "../core/units.js";
import type { Connection } from "../postgres/connection.js";
import { parseRelationPath, requireSameFork } from "../postgres/relation-path.js";
import { databaseFolders } from "./database-folders.js";
import { type BlockRange, cutFile, unlessGone } from "./files.js";

const BLOCKS_PER_FILE = GB / BLOCK_BYTES;

interface Lookup {
  pgdata?: string;
  server?: Connection;
  withIndexes?: boolean;
  withToast?: boolean;
}

interface Selection {
  fork?: Fork[];
  blocks?: BlockRange;
}

const isNumbered = (relation: string): boolean => /^(\d+\/){0,2}\d+$/.test(relation);

/** Any other path says by itself where the files are. */
export const needsDataDirectory = (relation: string): boolean =>
  parseRelationPath(relation)?.isInCluster ?? true;

/** `relation` is "[[tablespace/]database/]relfilenumber". Gives the main fork's first file. */
async function findByNumber(pgdata: string, relation: string): Promise<string> {
  const number = relation.slice(relation.lastIndexOf("/") + 1);
  const found = new Map<string, string>();
  for (const { tablespace, database, path } of await databaseFolders(pgdata)) {
    const prefix = `${tablespace}/${database}`;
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
        spelled`returns, which need not be the OID, or give the name and --dsn.`,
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
      ? spelled`there is no relation ${name}. Check its schema, and the database that --dsn names.`
      : `${name} has no files of its own. Name a table, an index or a materialized view.`,
  );
}

/** Gives the first file of each main fork. */
async function find(relation: string, lookup: Lookup): Promise<string[]> {
  const { server, pgdata = "" } = lookup;
  const path = parseRelationPath(relation);
  if (!path && !isNumbered(relation)) {
    if (/^[^"]*\//.test(relation)) {
      reject("relation", "a name, a number, or a path such as base/5/16384", relation, true);
    }
    if (!server) throw optionError("dsn", "is needed to look up a name");
    return (await findByName(server, relation, lookup)).map((found) => join(pgdata, found));
  }
  for (const option of ["withIndexes", "withToast"] as const) {
    if (lookup[option])
      throw optionError(option, "works only for a relation that is given by name");
  }
  if (!pgdata && needsDataDirectory(relation)) {
    throw optionError("pgdata", "is needed to find a relation by its number or a relative path");
  }
  if (!path) return [await findByNumber(pgdata, relation)];
  const main = join(path.isInCluster ? pgdata : "", path.folder, `${path.relation}`);
  await stat(path.fork ? `${main}_${path.fork}` : main);
  return [main];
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
  const chosen = options.fork ?? (options.blocks ? (["main"] as const) : FORKS);
  const ranges: FileRange[] = [];
  for (const relation of relations) {
    const named = parseRelationPath(relation)?.fork;
    requireSameFork({ fork: named }, options.fork);
    for (const path of await find(relation, options)) {
      for (const fork of named ? [named] : chosen) {
        const forkPath = fork === "main" ? path : `${path}_${fork}`;
        ranges.push(...(await filesOfFork(forkPath, options.blocks)));
      }
    }
  }
  return ranges;
}
