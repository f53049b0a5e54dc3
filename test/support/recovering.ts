// `walahead recover` on a cluster of the harness, and what it must leave behind.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { formatLsn, parseLsn } from "../../lib/core/lsn.js";
import type { Cluster } from "../harness/postgres/index.js";
import { runCli, startCli } from "./cli.js";
import { type RestoreOptions, Restoring, type Source } from "./restoring.js";

export const recoverArguments = (cluster: Cluster, ...flags: string[]): string[] => [
  ...["recover", "--pgdata", cluster.dataDir, "--bindir", cluster.installation.binDir],
  ...["--log", cluster.logFile, ...flags],
];

export const startRecover = (cluster: Cluster, ...flags: string[]) =>
  startCli(recoverArguments(cluster, ...flags));

export const tryRecover = (cluster: Cluster, ...flags: string[]) =>
  runCli(recoverArguments(cluster, "--json", ...flags));

export async function recoverWell(cluster: Cluster, ...flags: string[]) {
  const run = await tryRecover(cluster, ...flags);
  expect(run.status, `${run.stderr}\n${cluster.log().slice(-3000)}`).toBe(0);
  return run.json<Record<string, never>>();
}

/** A stopped restore with the plain command, for `recover` to start. */
export async function plainRestore(source: Source, options: RestoreOptions = {}) {
  const restoring = await Restoring.prepare(source, { plain: true, ...options });
  restoring.cluster.expectOutsideStart();
  return restoring;
}

export const configOf = ({ dataDir }: Cluster): string[] =>
  ["postgresql.conf", "postgresql.auto.conf"].map((name) =>
    readFileSync(join(dataDir, name), "latin1"),
  );

export const rowsOf = (cluster: Cluster) => cluster.value<number>("select count(*)::int from t");

export const hasWaitedForCheckpoint = (cluster: Cluster): boolean =>
  cluster.log().includes("starting: end-of-recovery");

/** What the server says of its own recovery. */
export async function factsOf(cluster: Cluster) {
  const [facts] = await cluster.sql(
    `select (select count(*)::int from t) as rows, pg_is_in_recovery() as "inRecovery",
       to_char(pg_last_xact_replay_timestamp() at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') as "lastCommitTime"`,
  );
  const history = readdirSync(cluster.walDir)
    .filter((name) => name.endsWith(".history"))
    .sort()
    .at(-1);
  const lines = history && readFileSync(join(cluster.walDir, history), "utf8").trim().split("\n");
  const end =
    facts.inRecovery || !lines
      ? await cluster.value<string>("select pg_last_wal_replay_lsn()")
      : lines.at(-1).split("\t")[1];
  return {
    ...facts,
    timeline: history ? Number.parseInt(history, 16) : 1,
    // 19 pads it with zeros.
    endLsn: formatLsn(parseLsn(end)),
  };
}

/** No file, process or setting of ours is left, in the files or in the running server. */
export async function expectAsFound(restoring: Restoring, config: string[]): Promise<void> {
  const { cluster } = restoring;
  expect(configOf(cluster)).toEqual(config);
  expect(
    ["promote", "standby.signal"].filter((name) => existsSync(join(cluster.dataDir, name))),
  ).toEqual([]);
  await restoring.expectNothingLeft();
  if (!cluster.postmaster) return;
  const leftOver = `select name from pg_settings where context <> 'postmaster' and (setting like '%walahead-restore %'
    or source = 'configuration file' and lower(name) not in (select lower(name) from pg_file_settings))`;
  await expect.poll(() => cluster.sql(leftOver), { timeout: 2000 }).toEqual([]);
}
