// Finding a cluster: its data directory and its identity.

import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { addon } from "../core/addon.js";
import { WalaheadError } from "../core/errors.js";
import { type Parser, text } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import type { Connection } from "./connection.js";
import { rememberConfigFile } from "./settings.js";

export const isDataDirectory = (path: string): boolean =>
  existsSync(join(path, "global", "pg_control"));

/** Takes a postgresql.conf, or its folder, for the cluster that it names. Any other path stays. */
export function resolveCluster(path: string): string {
  // It would be quoted as a path that is not there.
  if (/^postgres(ql)?:\/\/|\bpassword\s*=/.test(path) && !existsSync(path)) {
    throw new WalaheadError(
      "NOT_FOUND",
      spelled`a connection string was given in place of a path. Give it with --dsn.`,
    );
  }
  const file = basename(path) === "postgresql.conf" ? path : join(path, "postgresql.conf");
  // Not only a whole data directory: half a clone has its source's settings, and no pg_control yet.
  if (existsSync(join(path, "global")) || !existsSync(file)) return path;
  const named = addon().dataDirectoryIn(file) || dirname(file);
  if (named === dirname(file) && !isDataDirectory(named)) return path;
  rememberConfigFile(file);
  return named;
}

/** For an option that names a cluster. */
export const clusterPath: Parser<string> = (value, name) => resolveCluster(text(value, name));

/** The folder that a server on this host runs in. `otherwise` is what the user can do instead. */
export async function dataDirectoryOf(server: Connection, otherwise: string): Promise<string> {
  const [row] = await server.query<{ setting: string }>(
    "select setting from pg_settings where name = 'data_directory'",
  );
  if (row && existsSync(row.setting)) return row.setting;
  throw new WalaheadError(
    "NOT_FOUND",
    row
      ? `the server's data directory ${row.setting} is not here, or may not be entered. ` +
          `Run this on its host as its owner, or ${otherwise}.`
      : `this role may not see the setting data_directory. Connect as a superuser, or ${otherwise}.`,
  );
}

/** Throws unless the server has `systemId`, which is that of the files called `name`. */
export async function requireSameCluster(
  server: Connection,
  name: string,
  systemId: string,
): Promise<void> {
  const [row] = await server.query<{ id: string }>(
    "select system_identifier::text as id from pg_control_system()",
  );
  // SQL shows it as a signed number.
  const serverId = String(BigInt.asUintN(64, BigInt(row?.id ?? 0)));
  if (serverId === systemId) return;
  throw new WalaheadError(
    "MIXED_CLUSTERS",
    `the server has system identifier ${serverId}, but ${name} has ${systemId}. ` +
      spelled`Give the --dsn of that cluster, or of one of its standbys.`,
  );
}
