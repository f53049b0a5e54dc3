// What `warm` and `follow` have in common.

import { accessSync, constants } from "node:fs";
import type { ReadAheadRequest } from "../core/bindings/planner.js";
import { type DiskOptions, diskFigures, diskSchema } from "../core/disk.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import {
  type Parsed,
  pathList,
  positive,
  required,
  type Size,
  size,
  text,
} from "../core/options.js";
import { KB } from "../core/units.js";
import { type Wal, type WalOptions, walSchema } from "../wal/source.js";

export interface ReadAheadOptions
  extends DiskOptions,
    Pick<WalOptions, "restoreCommand" | "restoreJobs" | "timeline" | "assumeVersion"> {
  /** The data directory. It is only read. */
  pgdata: string;
  /** Archives that hold WAL which is not in `pg_wal` yet. */
  wal?: Wal;
  /** The most to hold in the page cache ahead of replay. Default: a quarter to a half of free memory. */
  maxCache?: Size;
  /** The most reads to start in a second. Default: as many as the disk serves. */
  maxIops?: number;
}

export const readAheadSchema = {
  pgdata: text,
  wal: pathList,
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
