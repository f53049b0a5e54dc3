// The cluster as a plan sees it: its own settings, with those that flags ask for on top.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { ConfigPlaces, RecoverySettings, Setting } from "../core/bindings/server.js";
import { refusal } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { withConfigPlaces } from "../postgres/settings.js";
import { TARGET_SETTINGS, targetSetting } from "../postgres/target.js";
import type { Request, Settings } from "./types.js";

export interface Cluster {
  pgdata: string;
  control: ServerSnapshot["control"];
  isRunning: boolean;
  places: ConfigPlaces;
  recovery: RecoverySettings;
  settings: Map<string, Setting>;
}

export function readCluster(
  { pgdata, control, state }: ServerSnapshot,
  asked: Settings,
  ownLines: number[],
): Cluster {
  const places = withConfigPlaces({ planned: Object.entries(asked), ownLines });
  const recovery = addon().readRecoverySettings(pgdata, control.version, places);
  const settings = new Map(
    addon()
      .readSettings(pgdata, places)
      .map((each) => [each.name, each]),
  );
  return { pgdata, control, isRunning: state !== "stopped", places, recovery, settings };
}

export const settingOf = ({ settings }: Cluster, name: string): string =>
  settings.get(name)?.value ?? "";

/** The server's command line outranks its files. */
export const isPinned = ({ settings }: Cluster, name: string): boolean =>
  settings.get(name)?.source.endsWith("/postmaster.opts") ?? false;

/** Empties each of these that is set. */
export const emptied = (cluster: Cluster, names: string[]): Settings =>
  Object.fromEntries(names.filter((name) => settingOf(cluster, name)).map((name) => [name, ""]));

/** The settings that decide where a restore ends. */
export const goalOf = (cluster: Cluster): Settings =>
  Object.fromEntries(
    [
      ...TARGET_SETTINGS,
      "recovery_target_action",
      "recovery_target_inclusive",
      "recovery_target_timeline",
      "restore_command",
    ].map((name) => [name, settingOf(cluster, name)]),
  );

/** The settings that the flags stand for. */
export function settingsAskedBy(request: Request, cluster: Cluster): Settings {
  const { restoreCommand, exclusive, targetTimeline } = request;
  const target = targetSetting(request);
  const asked: Settings = restoreCommand ? { restore_command: restoreCommand } : {};
  if (targetTimeline) asked.recovery_target_timeline = String(targetTimeline);
  if (target) {
    Object.assign(asked, emptied(cluster, TARGET_SETTINGS), Object.fromEntries([target]));
    if (exclusive || settingOf(cluster, "recovery_target_inclusive"))
      asked.recovery_target_inclusive = exclusive ? "off" : "on";
    if (!settingOf(cluster, "recovery_target_action")) asked.recovery_target_action = "promote";
    // A restore needs one, even if its WAL is all in pg_wal.
    if (!cluster.recovery.hasRestoreCommand) asked.restore_command ??= "false";
  }
  if (request.targetAction && !target && !cluster.recovery.target)
    throw refusal(
      spelled`--target-action needs a recovery target, and ${cluster.pgdata} has none. Without one, a restore opens at the end of the WAL.`,
    );
  if (request.targetAction) asked.recovery_target_action = request.targetAction;
  return asked;
}

/** The program that writes this cluster's configuration, and the file that shows it. */
export function managerOf({
  pgdata,
  settings,
}: Cluster): { name: string; sign: string } | undefined {
  const operator = settings.get("cnpg.config_sha256");
  if (operator)
    return { name: "CloudNativePG", sign: `the setting ${operator.name} in ${operator.source}` };
  return [
    { name: "Patroni", sign: join(pgdata, "patroni.dynamic.json") },
    { name: "pg_auto_failover", sign: join(pgdata, "postgresql-auto-failover.conf") },
  ].find(({ sign }) => existsSync(sign));
}
