// What `warm` and `follow` have in common.
import { accessSync, constants } from "node:fs";
import { type DiskOptions, diskFigures, diskSchema } from "../disk.js";
import { messageOf, WalaheadError } from "../errors.js";
import {
  KB,
  type Parsed,
  type Parser,
  positive,
  required,
  type Size,
  size,
  text,
} from "../options.js";
import { type Wal, type WalOptions, walSchema } from "../source.js";
import type { ReadAheadRequest } from "./read-ahead.js";

export interface ReadAheadOptions
  extends DiskOptions,
    Pick<WalOptions, "restoreCommand" | "restoreJobs" | "timeline" | "assumeVersion"> {
  /** The data directory. It is only read. */
  pgdata: string;
  /** Archives that hold WAL which is not in `pg_wal` yet. */
  wal?: Wal;
  /** The most to hold in the page cache ahead of replay. Default: a quarter of free memory. */
  maxCache?: Size;
  /** The most reads to start in a second. Default: as many as the disk serves. */
  maxIops?: number;
}

const paths: Parser<string[]> = (value, name) =>
  Array.from(Array.isArray(value) ? value : [value], (path) => text(path, name));

export const readAheadSchema = {
  pgdata: text,
  wal: paths,
  restoreCommand: walSchema.restoreCommand,
  restoreJobs: walSchema.restoreJobs,
  timeline: walSchema.timeline,
  assumeVersion: walSchema.assumeVersion,
  maxCache: size(8 * KB),
  maxIops: positive,
  ...diskSchema,
};

/** The planner takes WAL that it cannot find as "not yet", which would hide a mistyped path. */
function checkArchive(path: string): void {
  try {
    accessSync(path, constants.R_OK);
  } catch (cause) {
    throw new WalaheadError(
      (cause as NodeJS.ErrnoException).code === "ENOENT" ? "NOT_FOUND" : "IO",
      `could not read WAL from ${path}: ${messageOf(cause)}. Give --wal an archive's folder.`,
      { cause },
    );
  }
}

export function readAheadRequest(options: Parsed<typeof readAheadSchema>): ReadAheadRequest {
  const { wal = [], restoreCommand, restoreJobs, timeline, assumeVersion, maxIops } = options;
  const pgdata = required(options.pgdata, "pgdata");
  wal.forEach(checkArchive);
  return {
    pgdata,
    paths: [...wal, pgdata],
    restoreCommand,
    restoreJobs,
    timeline,
    assumeVersion,
    maxIops,
    ...diskFigures(options),
  };
}
