// The settings of a server that cannot be asked. The core reads them.

import { resolve } from "node:path";
import { addon } from "../core/addon.js";
import type { ConfigPlaces, RecoverySettings } from "../core/bindings/server.js";

/** Those by which the user has named a cluster, latest first: nothing in a data directory leads back to them. */
let candidates: string[] = [];

export function rememberConfigFile(file: string): void {
  candidates = [...new Set([resolve(file), ...candidates])];
}

export const withConfigPlaces = <Request extends object>(
  request: Request,
): Request & ConfigPlaces => ({
  candidates,
  ...request,
});

export const readRecoverySettings = (pgdata: string, version: number): RecoverySettings =>
  addon().readRecoverySettings(pgdata, version, { candidates });

/** Without walahead-restore around it. Throws if there is none, or this user may not run it. */
export const clusterRestoreCommand = (pgdata: string, version: number): string =>
  addon().clusterRestoreCommand(pgdata, version, { candidates });
