import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { type Backup, RECOVERY_FILES } from "../backup/backup.js";
import { openBackup } from "../backup/open.js";
import { addon } from "../core/addon.js";
import type { Problem, Reach, Rehearsal } from "../core/bindings/verify.js";
import { diskSchema } from "../core/disk.js";
import { WalaheadError } from "../core/errors.js";
import { formatMoment, formatSeconds } from "../core/format.js";
import { jobSchema, runJob } from "../core/job.js";
import {
  checkOptions,
  duration,
  longDuration,
  type Parsed,
  pathList,
  text,
} from "../core/options.js";
import { asSystemError } from "../core/system-error.js";
import { isDataDirectory } from "../postgres/cluster.js";
import { readControl } from "../postgres/control.js";
import { releaseOf } from "../postgres/releases.js";
import { clusterRestoreCommand } from "../postgres/settings.js";
import { checkTarget, TARGET_SETTINGS, targetSchema, targetSetting } from "../postgres/target.js";
import { conditionsOf } from "../simulate/analyze-options.js";
import { prepareOutput } from "../simulate/report/file.js";
import { checkClusterCommand } from "../wal/from-cluster.js";
import { type Wal, walSchema } from "../wal/source.js";
import { checkFiles } from "./files.js";
import type { VerifyOptions, VerifyResult } from "./types.js";

const schema = {
  ...jobSchema,
  ...targetSchema,
  ...diskSchema,
  wal: pathList,
  restoreCommand: walSchema.restoreCommand,
  clusterRestoreCommand: walSchema.clusterRestoreCommand,
  restoreJobs: walSchema.restoreJobs,
  assumeVersion: walSchema.assumeVersion,
  maxAge: longDuration,
  fetchTime: duration,
  metricsFile: text,
};

type Request = Parsed<typeof schema>;
type Findings = Omit<VerifyResult, "ok">;

const UNKNOWN: Reach = {
  startLsn: null,
  endLsn: null,
  consistentLsn: null,
  timeline: null,
  earliestTime: null,
  latestTime: null,
  secondsUntilOpen: null,
};

/** The settings that whoever restores it would add. An empty target must not follow one that is set. */
function plannedFor(backup: Backup, request: Request): [string, string][] {
  const target = targetSetting(request);
  const planned: [string, string][] = [["restore_command", "false"]];
  if (target || backup.tool) for (const name of TARGET_SETTINGS) planned.push([name, ""]);
  if (target) planned.push(target, ["recovery_target_inclusive", request.exclusive ? "off" : "on"]);
  if (request.targetTimeline || backup.tool)
    planned.push(["recovery_target_timeline", String(request.targetTimeline ?? "latest")]);
  return planned;
}

function leftOpen({ unfinishedEnd, newTablespaces }: Rehearsal, hasCommand: boolean): string[] {
  return [
    hasCommand ? [] : "Whether the server's own restore_command can get this WAL.",
    unfinishedEnd
      ? `Whether WAL has been lost from the last segment, which is not finished: ${unfinishedEnd}.`
      : [],
    [...new Set(newTablespaces)].map(
      (path) =>
        `Whether the host of the restore has the folder ${path}, in which the WAL creates a tablespace.`,
    ),
  ].flat();
}

async function rehearse(
  backup: Backup,
  version: number,
  request: Request,
  found: Findings,
): Promise<void> {
  const { pgdata, packedFiles, packedWal, archive } = backup;
  const planned = plannedFor(backup, request);
  const settings = addon().readRecoverySettings(pgdata, version, { planned });
  found.unchecked.push(
    settings.gap
      ? "The server's settings. The backup has no postgresql.conf that can be read."
      : "Settings that are not about recovery, and the files that they name, such as pg_hba.conf.",
  );
  if (settings.isDelayed)
    found.unchecked.push("How long recovery_min_apply_delay will hold the restore up. Remove it.");
  const fetching = request.clusterRestoreCommand
    ? {
        restoreCommand: clusterRestoreCommand(pgdata, version),
        restorePgdata: realpathSync(pgdata),
      }
    : { restoreCommand: request.restoreCommand };
  const hasCommand = fetching.restoreCommand !== undefined;
  const paths = request.wal?.length ? request.wal : archive && !hasCommand ? [archive] : [];
  if (paths.length === 0 && !hasCommand)
    found.unchecked.push("Any archive. None was given, so only the backup's own WAL was read.");
  const { sharedBuffers, ioConcurrency, decodeBuffer, prefetches, areKnown } = settings;
  const conditions = conditionsOf(
    { sharedBuffers, ioConcurrency, decodeBuffer, ...request },
    version,
    {
      separateWal: false,
    },
  );
  const hasPrefetcher = areKnown && !settings.gap ? prefetches : releaseOf(version).hasPrefetcher;
  const rehearsal = await runJob(
    () =>
      addon().rehearse({
        ...request,
        ...fetching,
        ...{ pgdata, paths, planned, packedWal },
        packedFiles: packedFiles && {
          paths: [...packedFiles.keys()],
          sizes: [...packedFiles.values()],
        },
        scenario: { ...conditions, policy: hasPrefetcher ? "window" : "off" },
      }),
    request,
  );
  const { problems, unfinishedEnd: _, newTablespaces: __, ...reach } = rehearsal;
  Object.assign(found, reach, { target: settings.target?.text ?? null });
  found.problems.push(...problems.map(({ code, message }) => ({ code, message })));
  found.unchecked.push(...leftOpen(rehearsal, hasCommand || paths.length === 0));
}

function checkAge({ latestTime, earliestTime }: Reach, maxAge: number | undefined): Problem[] {
  const time = latestTime ?? earliestTime;
  const age = Date.now() - Date.parse(time ?? "");
  if (time === null || maxAge === undefined || age <= maxAge) return [];
  const message = `A restore has nothing after ${formatMoment(time)} UTC, which is ${formatSeconds(age / 1000)} ago. Check that the server still archives its WAL.`;
  return [{ code: "too-old", message }];
}

function noBackup({ folder, pgdata }: Backup): WalaheadError {
  const what = existsSync(pgdata) ? `has no ${join("global", "pg_control")}` : "does not exist";
  return new WalaheadError(
    "NOT_FOUND",
    `${folder} ${what}. Give a plain or tar backup, or its folder in pgBackRest's or Barman's repository.`,
  );
}

async function examine(path: string, request: Request): Promise<Findings> {
  const found: Findings = { problems: [], ...UNKNOWN, backup: path, target: null, unchecked: [] };
  let backup: Backup | undefined;
  try {
    backup = await openBackup(path, RECOVERY_FILES, request);
    found.backup = backup.folder;
    if (!isDataDirectory(backup.pgdata)) {
      found.problems.push(...backup.problems);
      throw noBackup(backup);
    }
    const { version } = readControl(backup.pgdata, request.assumeVersion);
    found.problems.push(...checkFiles(backup, version, found.unchecked));
    await rehearse(backup, version, request, found);
    found.problems.push(...checkAge(found, request.maxAge));
  } catch (thrown) {
    // A check that runs by itself must leave a result, whatever has gone wrong.
    const error = asSystemError(thrown);
    if (!(error instanceof WalaheadError) || error.code === "ABORTED") throw error;
    found.problems.push({ code: "bad-backup", message: error.message });
  } finally {
    backup?.close();
  }
  for (const problem of found.problems)
    problem.message = backup?.reword(problem.message) ?? problem.message;
  return found;
}

/**
 * Says how far a base backup can be restored with this WAL, or names every problem. It reads all the
 * WAL that the restore would, and writes nothing in the backup or the archive. A problem is a result,
 * and not an error.
 */
export function verify(backup: string, wal?: Wal, options?: VerifyOptions): Promise<VerifyResult>;
export function verify(backup: string, options?: VerifyOptions): Promise<VerifyResult>;
export async function verify(
  backup: string,
  walOrOptions?: Wal | VerifyOptions,
  options?: VerifyOptions,
): Promise<VerifyResult> {
  const path = text(backup, "backup");
  const hasWal = typeof walOrOptions === "string" || Array.isArray(walOrOptions);
  const request = checkOptions(hasWal ? options : (walOrOptions ?? options), schema);
  if (hasWal) request.wal = [...pathList(walOrOptions, "wal"), ...(request.wal ?? [])];
  checkTarget(request);
  checkClusterCommand(request);
  const { metricsFile, wal = [], signal } = request;
  const write = metricsFile && prepareOutput(metricsFile, "metrics", [path, ...wal], { signal });
  const found = await examine(path, request);
  const result = { ok: found.problems.length === 0, ...found };
  if (write) await write(await (await import("./metrics.js")).metricsOf(result, path));
  return result;
}
