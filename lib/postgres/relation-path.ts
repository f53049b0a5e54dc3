// What the path of a relation's file says, as pg_relation_filepath() and the server's log spell it.

import { basename, dirname, normalize } from "node:path";
import { FORKS, type Fork } from "../core/forks.js";
import { optionError } from "../core/options.js";

export const DEFAULT_TABLESPACE = 1663;
export const GLOBAL_TABLESPACE = 1664;

export interface RelationFile {
  /** The relfilenumber. */
  relation: number;
  /** Set only by a suffix: a bare number stands for the whole relation. */
  fork?: Fork;
}

export interface RelationPath extends RelationFile {
  /** Unknown for a path that reaches a tablespace's folder without passing pg_tblspc. */
  tablespace?: number;
  database: number;
  /** The folder of its files. */
  folder: string;
  /** Whether `folder` starts in the data directory. */
  isInCluster: boolean;
}

const FILE = /^(\d+)(?:_(fsm|vm|init))?(?:\.\d+)?$/;
const FOLDER = /(?<=^|\/)(?:global|(base)\/(\d+)|(?:pg_tblspc\/(\d+)\/)?PG_[\d.]+_\d+\/(\d+))$/;

/** "16391", "16391_vm" or "16391.2". Which 1 GB file of the fork it is, is dropped. */
export function parseRelationFile(name: string): RelationFile | undefined {
  const [, number, suffix] = FILE.exec(name) ?? [];
  if (number === undefined || Number(number) >= 2 ** 32) return undefined;
  return { relation: Number(number), fork: FORKS.find((fork) => fork === suffix) };
}

export function parseRelationPath(path: string): RelationPath | undefined {
  const folder = dirname(normalize(path));
  const file = parseRelationFile(basename(path));
  const match = FOLDER.exec(folder);
  if (!file || !match) return undefined;
  const [, base, inBase, linked, inTablespace] = match;
  const own = linked === undefined ? undefined : Number(linked);
  const tablespace = base ? DEFAULT_TABLESPACE : inTablespace ? own : GLOBAL_TABLESPACE;
  const database = Number(inBase ?? inTablespace ?? 0);
  const isInCluster = match.index === 0 && tablespace !== undefined;
  return { ...file, tablespace, database, folder, isInCluster };
}

/** A path that names a fork leaves the option `fork` nothing else to choose. */
export function requireSameFork({ fork }: Partial<RelationFile>, chosen: Fork[] = []): void {
  if (fork && chosen.some((other) => other !== fork)) {
    throw optionError("fork", `contradicts the relation's path, which ends in _${fork}`);
  }
}
