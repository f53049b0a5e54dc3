// What every function that reads WAL has in common.

import { accessSync, constants } from "node:fs";
import { messageOf, WalaheadError } from "../core/errors.js";
import { type JobOptions, jobSchema } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import { isoTime, type Moment, moment } from "../core/moment.js";
import {
  flag,
  integer,
  type Lsn,
  lsn,
  optionError,
  type Parsed,
  type Parser,
  pathList,
  reject,
  type Size,
  secret,
  size,
} from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { GB, MB } from "../core/units.js";
import { clusterPath, resolveCluster } from "../postgres/cluster.js";
import { releases } from "../postgres/releases.js";
import {
  type Assuming,
  checkClusterCommand,
  fromCluster,
  type WithClusterCommand,
} from "./from-cluster.js";

/** Data directories, WAL folders, archives or segment files; or one trace or text file. */
export type Wal = string | readonly string[];

export interface WalOptions extends JobOptions, WithClusterCommand {
  /** Default: a data directory's redo point, otherwise the first whole record. */
  start?: Lsn;
  /** Records that end after this are left out. Default: a cluster's recovery target. */
  end?: Lsn;
  /** The cluster that the WAL is for, which is only read. Default: a data directory in `wal`. */
  pgdata?: string;
  /** Default: as the cluster is set, otherwise the latest, reached through its history. */
  timeline?: number;
  /** Reads a development build as this version; also the version of text. */
  assumeVersion?: number;
  /** Fetches segments, as PostgreSQL's `restore_command` does: `"cmd %f %p"`. */
  restoreCommand?: string;
  /** How many restore commands may run at once. Default 4. */
  restoreJobs?: number;
  /** For a restore command with no local file to tell it. Default 16MB. */
  segmentSize?: Size;
}

export interface TimeRange {
  /** Starts after the last transaction that ended before this. */
  since?: Moment;
  /** Stops before the first transaction that ended after this. */
  until?: Moment;
}

export const timeSchema = { since: moment, until: moment };

const segmentSize: Parser<number> = (value, name) => {
  const bytes = size(MB, GB)(value, name);
  return Number.isInteger(Math.log2(bytes)) ? bytes : reject(name, "a power of two", value, true);
};

const knownVersion: Parser<number> = (value, name) =>
  integer(releases()[0]?.version ?? 0, releases().at(-1)?.version)(value, name);

export const walSchema = {
  ...jobSchema,
  start: lsn,
  end: lsn,
  timeline: integer(1),
  pgdata: clusterPath,
  assumeVersion: knownVersion,
  restoreCommand: secret,
  clusterRestoreCommand: flag,
  restoreJobs: integer(1, 64),
  segmentSize,
};

/** The checked options with the paths and what a cluster adds, as ToSourceOptions in the addon reads them. */
export function sourceRequest<Options extends Parsed<typeof walSchema & typeof timeSchema>>(
  wal: unknown,
  options: Options,
): Options & { paths: string[] } & Assuming {
  const paths = pathList(wal, "wal").map(resolveCluster);
  const { start, end, since, until, restoreCommand } = options;
  if (paths.length === 0 && restoreCommand === undefined) {
    throw optionError("wal", "is required: a data directory, a WAL folder, segments or a trace");
  }
  checkClusterCommand(options);
  if (start !== undefined && end !== undefined && end < start) {
    throw optionError("end", `must not be before the start, ${formatLsn(start)}`);
  }
  if (since !== undefined && until !== undefined && until < since) {
    throw optionError("until", `must not be before the start, ${isoTime(since)}`);
  }
  return fromCluster({ ...options, paths });
}

/** Beside a server, we take WAL that we cannot find as "not yet", which would hide a mistyped path. */
export function requireArchive(path: string): void {
  try {
    accessSync(path, constants.R_OK);
  } catch (cause) {
    throw new WalaheadError(
      (cause as NodeJS.ErrnoException).code === "ENOENT" ? "NOT_FOUND" : "IO",
      spelled`could not read WAL from ${path}: ${messageOf(cause)}. Give --wal an archive's folder.`,
      { cause },
    );
  }
}
