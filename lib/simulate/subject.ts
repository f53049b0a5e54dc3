// Settles what is analyzed: which WAL, under which conditions, and with which server's help.

import { join } from "node:path";
import { fetchInterval } from "../advice/remedies.js";
import { addon } from "../core/addon.js";
import type { ObstacleQuery } from "../core/bindings/server.js";
import type { Conditions, RelationId, Surveyed } from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { type JobOptions, runJob } from "../core/job.js";
import { optionError, pathList } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { MB } from "../core/units.js";
import { dataDirectoryOf, requireSameCluster, resolveCluster } from "../postgres/cluster.js";
import { Connection } from "../postgres/connection.js";
import { RelationNames } from "../postgres/relation-names.js";
import { withConfigPlaces } from "../postgres/settings.js";
import { clusterIn, seesArchive } from "../wal/from-cluster.js";
import { sourceRequest, type Wal } from "../wal/source.js";
import { type Checked, conditionsOf } from "./analyze-options.js";
import { type ClusterFacts, clusterFacts } from "./cluster-facts.js";
import { askServer, type ServerFacts } from "./live-server.js";
import { Model } from "./model.js";
import { distinctOwn } from "./own-policy.js";
import { warnOfHashSizes } from "./server.js";

export interface Subject {
  model: Model;
  surveyed: Surveyed;
  conditions: Conditions;
  cluster: ClusterFacts;
  /** Which WAL was chosen, in words, if the caller left that to us. */
  range: string[];
  addNames(relations: RelationId[]): Promise<void>;
  close(): void;
}

type Loaded = Surveyed & { systemId: string; sampled?: string };

const DEFAULT_SAMPLE_BYTES = 512 * MB;
/** A standby with fewer records than this to replay has caught up, and they say little. */
const MIN_BACKLOG_RECORDS = 1000;
const QUERY_TIMEOUT_SECONDS = 30;
const MEASURE_SECONDS = 3;

async function loadFromServer(
  model: Model,
  wal: Wal,
  options: Checked,
  connection: Connection,
  server: ServerFacts,
) {
  const ownWal = Array.isArray(wal) && wal.length === 0 && !options.restoreCommand;
  const directory = ownWal
    ? (options.pgdata ??
      (await dataDirectoryOf(connection, "give its folder or a copy of its WAL as <wal>")))
    : undefined;
  const load = async (paths: Wal, more: Checked & { isSample?: boolean } = {}) => {
    const loaded = await model.load(sourceRequest(paths, { ...options, ...more }));
    const isFull = more.isSample && loaded.endReason === "range-end";
    return isFull
      ? { ...loaded, endDetail: spelled`the sample is as large as --sample allows` }
      : loaded;
  };
  if (options.start !== undefined) return load(directory ?? wal);
  const sampleFrom = (start: bigint) => ({
    start,
    end: options.end ?? start + BigInt(options.sample ?? DEFAULT_SAMPLE_BYTES),
    isSample: options.end === undefined,
  });

  const { replayLsn, redoLsn } = server;
  if (replayLsn !== undefined && (options.end ?? replayLsn + 1n) > replayLsn) {
    const backlog = await load(directory ?? wal, sampleFrom(replayLsn)).catch((error) => {
      if (!["NOT_FOUND", "WAL_MISSING"].includes(error.code)) throw error;
    });
    const cutShort = backlog?.endReason === "range-end";
    if (backlog && (cutShort || backlog.records >= MIN_BACKLOG_RECORDS)) {
      return { ...backlog, sampled: "The WAL is a sample from the standby's replay position on." };
    }
  }
  if (directory === undefined) return load(wal);
  // The files have grown with this WAL already, so their sizes are not those that it met.
  const recent = await load(join(directory, "pg_wal"), {
    ...sampleFrom(redoLsn),
    pgdata: undefined,
  });
  const sampled =
    "The server has no backlog to replay, so the WAL is a sample from its last checkpoint on.";
  return { ...recent, sampled };
}

async function measure({ pgdata }: ClusterFacts, server: Connection | undefined, job: JobOptions) {
  const folder = pgdata ?? (server && (await dataDirectoryOf(server, "describe its disk")));
  if (folder === undefined) {
    throw optionError(
      "disk",
      spelled`measure needs a cluster whose volume it can read: give --pgdata`,
    );
  }
  const base = join(folder, "base");
  return {
    ...addon().deviceSizes(base),
    ...(await runJob(() => addon().tryDisk(base, MEASURE_SECONDS), job)),
  };
}

/** Undefined where the user has chosen other WAL than the cluster's own recovery would replay. */
function mustOpen(request: SourceRequest, options: Checked): ObstacleQuery | undefined {
  const pgdata = clusterIn(request);
  const { start, end, timeline, assumeVersion } = options;
  if (pgdata === undefined || (start ?? end ?? timeline) !== undefined) return undefined;
  return withConfigPlaces({ pgdata, assumeVersion, seesArchive: seesArchive(request) });
}

/**
 * Reads the WAL. The caller must close what this returns. With `isToOpen`, it throws if the cluster's
 * server would not.
 */
export async function openSubject(
  wal: Wal,
  options: Checked,
  { isToOpen = false } = {},
): Promise<Subject> {
  const { dsn } = options;
  if (options.sample !== undefined && dsn === undefined) {
    throw optionError("sample", "needs a server to sample; otherwise give a start and an end");
  }
  warnOfHashSizes(options);
  const model = new Model(options, distinctOwn(options.policy));
  let connection: Connection | undefined;
  const close = (): void => {
    model.close();
    connection?.close();
  };
  try {
    if (dsn)
      connection = await Connection.open({
        ...options,
        queryTimeoutSeconds: QUERY_TIMEOUT_SECONDS,
      });
    const server = connection && (await askServer(connection));
    const request = server
      ? { ...options, paths: pathList(wal, "wal").map(resolveCluster), assumptions: [] }
      : sourceRequest(wal, options);
    const loaded: Loaded =
      connection && server
        ? await loadFromServer(model, wal, options, connection, server)
        : await model.load({
            ...request,
            mustOpen: isToOpen ? mustOpen(request, options) : undefined,
          });
    const { systemId, sampled, ...surveyed } = loaded;
    if (connection && systemId !== "0") await requireSameCluster(connection, "the WAL", systemId);
    const cluster = clusterFacts(request, surveyed, server);
    const measured =
      options.disk === "measure" ? await measure(cluster, connection, options) : undefined;
    const conditions = conditionsOf({ ...cluster.settings, ...options }, surveyed.version, {
      ...cluster,
      measured,
    });
    if (cluster.usesWalaheadRestore && conditions.fetchSeconds > 0) {
      conditions.fetchIntervalSeconds = fetchInterval(
        conditions.fetchSeconds,
        surveyed.segmentSize,
      );
    }
    const names = connection && new RelationNames(connection);
    const addNames = async (relations: RelationId[]) =>
      names ? names.addTo(relations) : model.addNames(relations);
    const range = [sampled ?? [], request.assumptions ?? []].flat();
    return { model, surveyed, conditions, cluster, range, addNames, close };
  } catch (error) {
    close();
    throw error;
  }
}
