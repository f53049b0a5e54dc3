// What a reader of WAL takes from a cluster, so as to read what its server will replay.

import { realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { Control } from "../core/bindings/cluster.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { attempt } from "../core/errors.js";
import { formatLsn } from "../core/lsn.js";
import { optionError } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { isDataDirectory } from "../postgres/cluster.js";
import { readControl } from "../postgres/control.js";
import { clusterRestoreCommand, readRecoverySettings } from "../postgres/settings.js";

export interface WithClusterCommand {
  /** Fetches segments with the cluster's own `restore_command`, run as its server would run it. */
  clusterRestoreCommand?: boolean;
}

export interface WithNames {
  /** Names relations, from a cluster's catalogs and the WAL. Default: true if a cluster is given. */
  names?: boolean;
}

export interface Assuming {
  /** Given a cluster: what was taken from it, and what was assumed, in sentences. */
  assumptions?: string[];
}

interface Cluster {
  pgdata: string;
  control: Control;
  settings: RecoverySettings;
}

type Request = SourceRequest & WithClusterCommand & { follow?: boolean };

/** Part of a request, with the words for it. */
type Taken = Partial<SourceRequest> & { took?: string[]; assumed?: string[] };

/** The data directory that a request is about, if any. */
export const clusterIn = ({ paths, pgdata }: Pick<SourceRequest, "paths" | "pgdata">) =>
  pgdata ?? paths.find(isDataDirectory);

export const wantsNames = (request: SourceRequest & WithNames): boolean =>
  request.names ?? clusterIn(request) !== undefined;

/** Whether it names any WAL besides a cluster's own. */
export const seesArchive = ({ paths, restoreCommand }: SourceRequest): boolean =>
  restoreCommand !== undefined || !paths.every(isDataDirectory);

const isFolder = (path: string): boolean => attempt(() => statSync(path))?.isDirectory() ?? false;

function takeStart(cluster: Cluster, request: SourceRequest): Taken {
  if ((request.start ?? request.since) !== undefined) return {};
  const file = cluster.settings.isBackup ? "backup_label" : "pg_control";
  const isSure = request.paths.some(isDataDirectory) || takeOwnWal(cluster, request).paths;
  const point = `the redo point ${formatLsn(cluster.control.redoLsn)} (${file})`;
  return { took: [isSure ? point : `${point} if this WAL has it`] };
}

function takeTarget({ settings }: Cluster, request: Request): Taken {
  const { target } = settings;
  // Crash recovery would stay on its timeline, but the server may yet come back on another.
  const timeline = request.follow && !settings.restores ? undefined : settings.timeline;
  const taken: Required<Pick<Taken, "took" | "assumed">> & Taken = { took: [], assumed: [] };
  if (request.timeline === undefined) {
    Object.assign(taken, { timeline, timelineIsClusters: true });
    taken.took.push(timeline === undefined ? "the latest timeline" : `timeline ${timeline}`);
  }
  const { start, end, since, until } = request;
  if (!target || (start ?? end ?? since ?? until) !== undefined) return taken;
  taken.recoveryTarget = target.inWal;
  if (target.inWal) taken.took.push(target.text);
  else
    taken.assumed.push(
      spelled`${target.text} is in a form that only the server can read, so the WAL is read to its end; --end stops sooner.`,
    );
  return taken;
}

/** Never unasked: a command may take what it fetches out of the archive. */
function takeArchive({ pgdata, control, settings }: Cluster, request: Request): Taken {
  if (request.clusterRestoreCommand) {
    const restoreCommand = clusterRestoreCommand(pgdata, control.version);
    return { restoreCommand, restorePgdata: realpathSync(pgdata), took: ["its restore_command"] };
  }
  if (!settings.restores || !settings.hasRestoreCommand || seesArchive(request)) return {};
  return {
    assumed: [
      spelled`Its restore_command is not run, so only pg_wal is read; --cluster-restore-command runs it, and --wal reads an archive's folder.`,
    ],
  };
}

/** A restore replays its own pg_wal too, once the archive has no more. */
function takeOwnWal({ pgdata, settings }: Cluster, { paths }: SourceRequest): Taken {
  const isWanted =
    (settings.restores || settings.isBackup) &&
    paths.every(isFolder) &&
    !paths.some(isDataDirectory);
  return isWanted ? { paths: [...paths, pgdata] } : {};
}

/** Any other file may be a trace or text, which has a range of its own. */
const isWalByName = ({ paths }: SourceRequest): boolean =>
  paths.every((path) => isFolder(path) || /^[\dA-F]{24}|\.tar\b/i.test(basename(path)));

export function checkClusterCommand(options: Omit<Request, "paths">): void {
  if (options.clusterRestoreCommand && options.restoreCommand !== undefined) {
    throw optionError("clusterRestoreCommand", "cannot be given with another restore command");
  }
}

/** What the user gave stands. A cluster that cannot be read is left for the reader to report. */
export function fromCluster<Given extends Request>(request: Given): Given & Assuming {
  const pgdata = clusterIn(request);
  const control = pgdata && attempt(() => readControl(pgdata, request.assumeVersion));
  if (!pgdata && request.clusterRestoreCommand) {
    throw optionError("clusterRestoreCommand", "needs a cluster: give its data directory");
  }
  if (!pgdata || !control) return request;
  const cluster = { pgdata, control, settings: readRecoverySettings(pgdata, control.version) };
  const takes = isWalByName(request) ? [takeStart, takeTarget, takeArchive, takeOwnWal] : [];
  const parts = takes.map((take) => take(cluster, request));
  const took = parts.flatMap((part) => part.took ?? []);
  const assumptions = [
    ...(took.length > 0 ? [`Taken from ${pgdata}: ${took.join(", ")}.`] : []),
    ...(cluster.settings.gap ? [cluster.settings.gap] : []),
    ...parts.flatMap((part) => part.assumed ?? []),
  ];
  const fields = parts.map(({ took: _, assumed: __, ...rest }) => rest);
  return Object.assign({ ...request }, ...fields, { assumptions });
}

/** A result, with what its request rests on. */
export const assuming = <Result extends Assuming>(result: Result, request: object): Result =>
  "assumptions" in request ? { ...result, assumptions: request.assumptions } : result;
