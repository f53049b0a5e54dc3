import { CATALOG_FILES, RECOVERY_FILES } from "../backup/backup.js";
import { isPackedBackup, openBackup } from "../backup/open.js";
import { addon } from "../core/addon.js";
import type { FoundTarget, FoundTargets, SourceRequest, WalRange } from "../core/bindings/wal.js";
import { formatMoment, shellWord } from "../core/format.js";
import { runJob } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import { isoTime } from "../core/moment.js";
import { checkOptions, integer, type Parsed, pathList } from "../core/options.js";
import { isDataDirectory } from "../postgres/cluster.js";
import { readControl } from "../postgres/control.js";
import { readRecoverySettings } from "../postgres/settings.js";
import { clusterIn, seesArchive } from "../wal/from-cluster.js";
import { Input, type WalInput } from "../wal/input.js";
import { type TimeRange, timeSchema, type WalOptions, walSchema } from "../wal/source.js";
import { recoverLineFor } from "./recover-line.js";

/** `since` and `until` choose by the time of the commit. */
export interface FindTargetsOptions extends WalOptions, TimeRange {
  /** A transaction is listed if it deletes, or updates, this many rows. Default 1,000. */
  minRows?: number;
}

export interface Target extends FoundTarget {
  /** The `recovery_target_*` settings that stop just before it, by name. */
  settings: Record<string, string>;
  /** The same as a command. What is not known stands in capitals. */
  command: string;
}

export interface TargetsResult extends WalRange {
  /** The options of that name, as they were understood, in ISO 8601. */
  since: string | null;
  until: string | null;
  /** In the order of their commits. */
  targets: Target[];
}

/** @internal */
export const DEFAULT_MIN_ROWS = 1000;
const schema = { ...walSchema, ...timeSchema, minRows: integer(1, Number.MAX_SAFE_INTEGER) };

function withSettings(
  { stopBefore, ...target }: FoundTargets["targets"][number],
  timeline: number | null,
  line: string,
): Target {
  // Such a name could not be typed, or would not have the bytes that the server compares.
  const isUnfit = target.name !== null && !/^[ -~]+$/.test(target.name);
  const [kind, value] =
    stopBefore !== null || isUnfit
      ? ["lsn", formatLsn(stopBefore ?? target.lsn)]
      : target.name !== null
        ? ["name", target.name]
        : ["xid", String(target.xid)];
  const settings = { [`recovery_target_${kind}`]: value };
  const words = [line, `--target-${kind}`, shellWord(value)];
  if (kind !== "name") {
    settings.recovery_target_inclusive = "off";
    words.push("--exclusive");
  }
  if (timeline !== null) {
    settings.recovery_target_timeline = String(timeline);
    words.push(`--target-timeline ${timeline}`);
  }
  return { ...target, settings, command: words.join(" ") };
}

/** What a user who does not find the mistake must know. */
function limitsOf(request: SourceRequest): string[] {
  const cluster = clusterIn(request);
  if (cluster === undefined) return [];
  const { version, checkpointTime } = readControl(cluster, request.assumeVersion);
  const { isBackup } = readRecoverySettings(cluster, version);
  const time = formatMoment(new Date(checkpointTime * 1000).toISOString().slice(0, 19));
  return [
    isBackup && request.start === undefined
      ? `Nothing is listed from before the backup, which is of ${time} UTC. For that, give an earlier backup, or the archive alone.`
      : [],
    seesArchive(request) ? [] : "Only pg_wal was read. For more, give the archive too.",
  ].flat();
}

/** `isPacked` if the cluster only stands in for a backup. */
function search(
  wal: unknown,
  options: Parsed<typeof schema>,
  isPacked: boolean,
): Promise<TargetsResult> {
  return Input.of(wal, options).use(async (request) => {
    const cluster = clusterIn(request);
    // The mistake may not have been archived yet.
    const paths = [...new Set([...request.paths, ...(cluster ? [cluster] : [])])];
    const minRows = request.minRows ?? DEFAULT_MIN_ROWS;
    const start = () => addon().findTargets({ ...request, paths, minRows });
    const { targets, timeline, ...range } = await runJob(start, request);
    const line = recoverLineFor(isPacked ? undefined : cluster, paths);
    const earlierLine = recoverLineFor(undefined, paths, "EARLIER_BACKUP");
    const [since = null, until = null] = [options.since, options.until].map((time) =>
      time === undefined ? null : isoTime(time),
    );
    return {
      ...range,
      assumptions: limitsOf(request),
      since,
      until,
      targets: targets.map((each) =>
        withSettings(each, timeline, each.withinBackup ? earlierLine : line),
      ),
    };
  });
}

/**
 * Lists the transactions that dropped, truncated or rewrote a table, dropped a database, or deleted or
 * updated many rows, and the restore points. Give a backup too, so that every table has its name.
 */
export async function findTargets(
  wal: WalInput,
  options?: FindTargetsOptions,
): Promise<TargetsResult> {
  const checked = checkOptions(options, schema);
  const paths = typeof wal === "string" || Array.isArray(wal) ? pathList(wal, "wal") : [];
  const clusters = checked.pgdata ? [checked.pgdata] : paths;
  const packed = clusters.some(isDataDirectory) ? undefined : clusters.find(isPackedBackup);
  if (packed === undefined) return search(wal, checked, false);
  const backup = await openBackup(packed, `${RECOVERY_FILES}|${CATALOG_FILES}`, checked);
  try {
    const archives = paths.filter((path) => path !== packed);
    if (archives.length === 0 && backup.archive && !checked.restoreCommand)
      archives.push(backup.archive);
    const all = [...archives, ...backup.packedWal, backup.pgdata];
    return await search(all, { ...checked, pgdata: backup.pgdata }, true);
  } catch (error) {
    if (error instanceof Error) error.message = backup.reword(error.message);
    throw error;
  } finally {
    backup.close();
  }
}
