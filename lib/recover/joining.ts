// What must hold before `recover` joins a restore. A server reads its target only as it starts, and a
// request to promote ends any pause, so neither its files nor a pause may be taken lightly.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import { attempt, refusal, WalaheadError } from "../core/errors.js";
import { withConnection } from "../postgres/connection.js";
import { Monitor } from "../postgres/monitor.js";
import { TARGET_SETTINGS } from "../postgres/target.js";
import { watchClosely } from "../status/status.js";
import { type Cluster, goalOf, readCluster, settingOf } from "./cluster.js";
import type { Journal } from "./journal.js";

/** Long enough to see a pause without SQL. */
const WATCH_MS = 150;
const IN_FORCE = "select name, setting from pg_settings where name like 'recovery_target%'";

export const staleTarget = (pgdata: string): WalaheadError =>
  refusal(
    `the recovery settings of ${pgdata} have been changed since its server started, and it takes them only as it starts. Stop it with pg_ctl stop, and run this again.`,
  );

export const pausedByHand = (): WalaheadError =>
  refusal(
    "replay is paused, and not at its recovery target, so recover leaves it there. To go on, run SELECT pg_wal_replay_resume(), and then this again.",
  );

/** For a server that is paused. Throws if it has paused because it cannot go on. */
export async function isAtTarget(monitor: Monitor, { settings }: ServerSnapshot): Promise<boolean> {
  await monitor.forecast();
  const estimate = monitor.estimate();
  if (estimate.obstacle?.code === "low-setting")
    throw new WalaheadError("WILL_NOT_OPEN", estimate.obstacle.message);
  // Where only the server can read the target, a pause is taken to be the one that it asks for.
  return settings.target?.promotes === false && (estimate.isAtTarget || !settings.target.inWal);
}

/** Undefined if the server cannot be asked. */
async function matchesServer(files: Cluster): Promise<boolean | undefined> {
  const rows = await withConnection({ pgdata: files.pgdata, queryTimeoutSeconds: 5 }, (server) =>
    server.query<{ name: string; setting: string }>(IN_FORCE),
  ).catch(() => undefined);
  const action = settingOf(files, "recovery_target_action").toLowerCase() || "pause";
  return rows?.every(({ name, setting }) =>
    name === "recovery_target_action"
      ? setting === action || !files.recovery.target
      : !TARGET_SETTINGS.includes(name) || setting === settingOf(files, name),
  );
}

function isEditedSinceStart({ pgdata, settings }: Cluster): boolean {
  const timeOf = (path: string) => attempt(() => statSync(path).mtimeMs) ?? 0;
  const files = Array.from(settings.values(), ({ source }) => source.replace(/, line \d+$/, ""));
  const started = timeOf(join(pgdata, "postmaster.opts"));
  return [...files, join(pgdata, "postgresql.auto.conf")].some((path) => timeOf(path) > started);
}

/** Returns whether it is certain that the server has the target which `cluster` shows. */
export async function checkJoin(
  found: ServerSnapshot,
  cluster: Cluster,
  journal: Journal,
): Promise<boolean> {
  const { pgdata } = cluster;
  const planned = journal.isPending ? journal.entry?.goal : undefined;
  if (planned && JSON.stringify(planned) !== JSON.stringify(goalOf(cluster)))
    throw staleTarget(pgdata);
  const files = readCluster(found, {}, []);
  const matches = found.acceptsConnections ? await matchesServer(files) : undefined;
  if (matches === false) throw staleTarget(pgdata);
  const isKnown = matches ?? (planned !== undefined || !isEditedSinceStart(files));

  const monitor = new Monitor({ pgdata, usesSql: matches === true });
  try {
    const server = await watchClosely(monitor, WATCH_MS, {});
    if (server.phase === "paused" && !isKnown) throw staleTarget(pgdata);
    if (server.phase === "paused" && !(await isAtTarget(monitor, server))) throw pausedByHand();
  } finally {
    monitor.close();
  }
  return isKnown;
}
