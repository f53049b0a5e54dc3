// The settings of a server that cannot be asked. The core reads them.

import { resolve } from "node:path";
import { addon } from "../core/addon.js";
import type {
  ConfigPlaces,
  ObstacleQuery,
  RecoverySettings,
  Setting,
} from "../core/bindings/server.js";

/** Those by which the user has named a cluster, latest first: nothing in a data directory leads back to them. */
let candidates: string[] = [];

export function rememberConfigFile(file: string): void {
  candidates = [...new Set([resolve(file), ...candidates])];
}

export const readSettings = (pgdata: string, places: ConfigPlaces = {}): Setting[] =>
  addon().readSettings(pgdata, { candidates, ...places });

export const readRecoverySettings = (pgdata: string, version: number): RecoverySettings =>
  addon().readRecoverySettings(pgdata, version, { candidates });

export const obstacleQuery = (query: ObstacleQuery): ObstacleQuery => ({ candidates, ...query });

export const findSetting = (settings: Setting[] | undefined, name: string): Setting | undefined =>
  settings?.find((setting) => setting.name === name);

/** Empty if it is not set. */
export const settingValue = (settings: Setting[] | undefined, name: string): string =>
  findSetting(settings, name)?.value ?? "";
