// Settles what is analyzed: which WAL, under which conditions, and with which server's help.

import { join } from "node:path";
import type { Conditions, RelationId, Surveyed } from "../core/bindings/simulate.js";
import { throwIfAborted } from "../core/job.js";
import { optionError } from "../core/options.js";
import { MB } from "../core/units.js";
import { dataDirectoryOf, requireSameCluster } from "../postgres/cluster.js";
import { Connection } from "../postgres/connection.js";
import { sourceRequest, type Wal } from "../wal/source.js";
import { type Checked, conditionsOf } from "./analyze-options.js";
import { askServer, RelationNames, type ServerFacts } from "./live-server.js";
import { Model } from "./model.js";

export interface Subject {
  model: Model;
  surveyed: Surveyed;
  conditions: Conditions;
  server?: ServerFacts;
  /** Which WAL was chosen, in words, if the caller left that to us. */
  sampled?: string;
  addNames(relations: RelationId[]): Promise<void>;
  close(): Promise<void>;
}

type Loaded = Surveyed & { systemId: string; sampled?: string };

const DEFAULT_SAMPLE_BYTES = 512 * MB;
/** A standby with fewer records than this to replay has caught up, and they say little. */
const MIN_BACKLOG_RECORDS = 1000;
const QUERY_TIMEOUT_MS = 30_000;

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
  const load = (paths: Wal, more: Checked = {}) =>
    model.load(sourceRequest(paths, { ...options, ...more }));
  if (options.start !== undefined) return load(directory ?? wal);
  const sampleFrom = (start: bigint): Checked => ({
    start,
    end: options.end ?? start + BigInt(options.sample ?? DEFAULT_SAMPLE_BYTES),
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

/** Reads the WAL. The caller must close what this returns. */
export async function openSubject(wal: Wal, options: Checked): Promise<Subject> {
  const { dsn, signal } = options;
  if (options.sample !== undefined && dsn === undefined) {
    throw optionError("sample", "needs a server to sample; otherwise give a start and an end");
  }
  const model = new Model(options);
  let connection: Connection | undefined;
  const close = async () => {
    model.close();
    await connection?.close();
  };
  try {
    if (dsn) connection = await Connection.open(dsn, { signal, queryTimeoutMs: QUERY_TIMEOUT_MS });
    const server = connection && (await askServer(connection));
    const loaded: Loaded =
      connection && server
        ? await loadFromServer(model, wal, options, connection, server)
        : await model.load(sourceRequest(wal, options));
    const { systemId, sampled, ...surveyed } = loaded;
    if (connection && systemId !== "0") await requireSameCluster(connection, "the WAL", systemId);
    const conditions = conditionsOf({ ...server?.settings, ...options }, surveyed.version);
    const names = connection && new RelationNames(connection);
    const addNames = async (relations: RelationId[]) => names?.addTo(relations);
    return { model, surveyed, conditions, server, sampled, addNames, close };
  } catch (error) {
    await close();
    throwIfAborted(signal);
    throw error;
  }
}
