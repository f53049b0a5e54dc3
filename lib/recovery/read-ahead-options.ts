// What `warm` and `follow` have in common.

import type { ReadAheadRequest } from "../core/bindings/planner.js";
import { type DiskOptions, diskFigures, diskSchema } from "../core/disk.js";
import { type Parsed, pathList, positive, required, type Size, size } from "../core/options.js";
import { KB } from "../core/units.js";
import { clusterPath } from "../postgres/cluster.js";
import { checkClusterCommand } from "../wal/cluster-command.js";
import { requireArchive, type Wal, type WalOptions, walSchema } from "../wal/source.js";

export interface ReadAheadOptions
  extends DiskOptions,
    Pick<
      WalOptions,
      "restoreCommand" | "clusterRestoreCommand" | "restoreJobs" | "timeline" | "assumeVersion"
    > {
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
  pgdata: clusterPath,
  wal: pathList,
  restoreCommand: walSchema.restoreCommand,
  clusterRestoreCommand: walSchema.clusterRestoreCommand,
  restoreJobs: walSchema.restoreJobs,
  timeline: walSchema.timeline,
  assumeVersion: walSchema.assumeVersion,
  maxCache: size(8 * KB),
  maxIops: positive,
  ...diskSchema,
};

export function readAheadRequest(options: Parsed<typeof readAheadSchema>): ReadAheadRequest {
  const { wal = [], restoreCommand, restoreJobs, timeline, assumeVersion, maxIops } = options;
  const pgdata = required(options.pgdata, "pgdata");
  checkClusterCommand(options);
  wal.forEach(requireArchive);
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
