// What `warm` and `follow` have in common.

import { addon } from "../core/addon.js";
import type { ReadAheadRequest, ReadAheadStatus } from "../core/bindings/read-ahead.js";
import { type DiskOptions, diskFigures, diskSchema } from "../core/disk.js";
import { NativeObject } from "../core/handle.js";
import type { JobOptions } from "../core/job.js";
import { type Parsed, pathList, positive, type Size, size } from "../core/options.js";
import { KB } from "../core/units.js";
import { clusterPath } from "../postgres/cluster.js";
import type { Monitor } from "../postgres/monitor.js";
import { checkClusterCommand } from "../wal/from-cluster.js";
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

/** @internal */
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

/** @internal */
export function checkSources(options: Parsed<typeof readAheadSchema>): void {
  checkClusterCommand(options);
  options.wal?.forEach(requireArchive);
}

/**
 * The core's driver, which reads ahead on a thread of its own until it is closed.
 * @internal
 */
export class ReadAhead extends NativeObject {
  readonly #job: JobOptions;

  constructor(
    options: Parsed<typeof readAheadSchema> & Omit<ReadAheadRequest, "paths"> & JobOptions,
  ) {
    super(addon().openReadAhead({ ...options, ...diskFigures(options), paths: options.wal ?? [] }));
    this.#job = options;
  }

  /** Gives it the monitor's latest look. */
  update(monitor: Monitor): void {
    addon().updateReadAhead(this.handle, monitor.handle);
  }

  /** Also passes on its notes and warnings. */
  poll(): ReadAheadStatus {
    const status = addon().readAheadStatus(this.handle);
    for (const note of status.notes) this.#job.onVerbose?.(note);
    for (const warning of status.warnings) this.#job.onWarning?.(warning);
    return status;
  }
}
