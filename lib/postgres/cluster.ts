// Finding a cluster: its data directory, its identity and its settings.
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { WalaheadError } from "../core/errors.js";
import { type Parser, text } from "../core/options.js";
import { attempt } from "../linux/proc.js";
import { readInto, type Settings } from "./config-file.js";
import type { Connection } from "./connection.js";

/** Debian and Ubuntu keep each cluster's settings in <version>/<name> under this. */
const DEBIAN_SETTINGS = "/etc/postgresql";

/** Those by which the user has named a cluster, latest first: nothing in a data directory leads back to them. */
let namedConfigFiles: string[] = [];

export const isDataDirectory = (path: string): boolean =>
  existsSync(join(path, "global", "pg_control"));

/** The `data_directory` of a postgresql.conf. */
function namedIn(configFile: string): string | undefined {
  const settings: Settings = new Map();
  readInto(settings, configFile);
  return settings.get("data_directory")?.value;
}

/** Takes a postgresql.conf, or its folder, for the cluster that it names. Any other path stays. */
export function resolveCluster(path: string): string {
  const file = basename(path) === "postgresql.conf" ? path : join(path, "postgresql.conf");
  // Not only a whole data directory: half a clone has its source's settings, and no pg_control yet.
  if (existsSync(join(path, "global")) || !existsSync(file)) return path;
  const named = attempt(() => namedIn(file)) ?? dirname(file);
  if (named === dirname(file) && !isDataDirectory(named)) return path;
  namedConfigFiles = [...new Set([resolve(file), ...namedConfigFiles])];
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

/** SQL shows the identifier as a signed number. */
export function systemIdFromSql(signed: string): string {
  return String(BigInt.asUintN(64, BigInt(signed)));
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
  const serverId = systemIdFromSql(row?.id ?? "0");
  if (serverId === systemId) return;
  throw new WalaheadError(
    "MIXED_CLUSTERS",
    `the server has system identifier ${serverId}, but ${name} has ${systemId}. ` +
      "Give the --dsn of that cluster, or of one of its standbys.",
  );
}

/** postmaster.opts holds the command line of the last start, each argument in double quotes. */
function lastCommandLine(pgdata: string): { settings: Settings; configFolder?: string } {
  const source = join(pgdata, "postmaster.opts");
  const line = existsSync(source) ? readFileSync(source, "utf8") : "";
  const settings: Settings = new Map();
  for (const [, name = "", value = ""] of line.matchAll(/"(?:-c" "|-c|--)([\w.-]+)=([^"]*)"/g)) {
    settings.set(name.replaceAll("-", "_").toLowerCase(), { value, source });
  }
  return { settings, configFolder: /"-D(?:" ")?([^"]+)"/.exec(line)?.[1] };
}

/** For a data directory that has not been started here yet, such as a restored backup. */
function debianConfigFile(pgdata: string, root: string): string | undefined {
  const under = (folder: string): string[] =>
    (attempt(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
  const namesPgdata = (file: string): boolean => {
    const named = namedIn(file);
    return named !== undefined && realpathSync(named) === realpathSync(pgdata);
  };
  const usual = under(root)
    .flatMap(under)
    .map((folder) => join(folder, "postgresql.conf"));
  return [...namedConfigFiles, ...usual].find((file) => attempt(() => namesPgdata(file)));
}

/**
 * The settings of a server that cannot be asked, in the order in which it reads them itself:
 * postgresql.conf with its includes, postgresql.auto.conf, and the command line of its last start.
 */
export function readSettings(
  pgdata: string,
  configFile?: string,
  debianRoot = DEBIAN_SETTINGS,
): Settings {
  const commandLine = lastCommandLine(pgdata);
  const candidates = [
    commandLine.settings.get("config_file")?.value,
    join(pgdata, "postgresql.conf"),
    commandLine.configFolder && join(commandLine.configFolder, "postgresql.conf"),
  ];
  const main =
    configFile ??
    candidates.find((path) => path && existsSync(path)) ??
    debianConfigFile(pgdata, debianRoot);
  if (!main) {
    throw new WalaheadError(
      "NOT_FOUND",
      `the postgresql.conf of ${pgdata} is neither there nor under ${debianRoot}. ` +
        "Name it with --config-file.",
    );
  }
  const settings: Settings = new Map();
  readInto(settings, main);
  return new Map([...settings, ...automaticSettings(pgdata), ...commandLine.settings]);
}

/** Those of postgresql.auto.conf, where backup tools put what a restore needs. */
export function automaticSettings(pgdata: string): Settings {
  const settings: Settings = new Map();
  const file = join(pgdata, "postgresql.auto.conf");
  if (existsSync(file)) readInto(settings, file);
  return settings;
}
