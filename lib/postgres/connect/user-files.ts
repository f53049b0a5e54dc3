// The files in which libpq's users keep settings: services and passwords.

import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../core/errors.js";
import { attempt } from "../../linux/proc.js";
import { isKeyword, type Settings, SettingsError } from "./keywords.js";

/** Each build of libpq has one compiled in. These are Debian's, PGDG's RPMs' and the source's. */
const SYSTEM_FOLDERS = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc"];

/** A user with no home, as in many containers, gets a path at which there is nothing. */
export function inHome(name: string): string {
  return join(attempt(() => homedir() || userInfo().homedir) || "/nonexistent", name);
}

function serviceIn(path: string, service: string): Settings | undefined {
  let lines: string[];
  try {
    lines = readFileSync(path, "utf8").split("\n");
  } catch (error) {
    throw new SettingsError(`the service file cannot be read (${messageOf(error)})`);
  }
  let settings: Settings | undefined;
  for (const [index, line] of lines.map((each) => each.trim()).entries()) {
    if (line.startsWith("[")) {
      if (settings) break;
      if (line.startsWith(`[${service}]`)) settings = {};
    } else if (settings && line !== "" && !line.startsWith("#")) {
      const [, keyword = "", value] = /^(\w+)=(.*)$/.exec(line) ?? [];
      if (!isKeyword(keyword) || keyword === "service") {
        const fault = line.startsWith("ldap")
          ? "needs LDAP, which walahead lacks"
          : "is no setting";
        throw new SettingsError(`line ${index + 1} of ${path} ${fault}`);
      }
      settings[keyword] ??= value;
    }
  }
  return settings;
}

/** From the first file that defines it: the user's, then the system's. */
export function serviceSettings(service: string): Settings {
  const { PGSERVICEFILE, PGSYSCONFDIR } = process.env;
  const paths = [
    PGSERVICEFILE ?? inHome(".pg_service.conf"),
    ...(PGSYSCONFDIR ? [PGSYSCONFDIR] : SYSTEM_FOLDERS).map((at) => join(at, "pg_service.conf")),
  ];
  for (const path of paths) {
    const settings = (path === PGSERVICEFILE || existsSync(path)) && serviceIn(path, service);
    if (settings) return settings;
  }
  throw new SettingsError(`the service "${service}" is in none of ${paths.join(", ")}`);
}

const PASSWORD_LINE = new RegExp(`^${Array(5).fill(String.raw`((?:[^:\\]|\\.|\\$)*)`).join(":")}`);
const unescaped = (field: string): string => field.replace(/\\(.)/g, "$1");

/**
 * The password on the first line that matches, given the spellings of the host, the port, the
 * database and the user. Throws, saying why, if there is none.
 */
export function passwordFromFile(path: string, wanted: string[][]): string {
  const none = (why: string) => new Error(`the server wants a password, and ${path} ${why}`);
  const status = attempt(() => statSync(path));
  if (!status) throw none("does not exist");
  if (!status.isFile()) throw none("is not a regular file");
  if (status.mode & 0o077) throw none("is ignored while others have access to it (chmod 600)");
  for (const line of readFileSync(path, "utf8").split(/\r*\n/)) {
    const fields = line.startsWith("#") ? undefined : PASSWORD_LINE.exec(line)?.slice(1);
    const password = fields?.pop();
    if (fields?.every((field, i) => field === "*" || wanted[i]?.includes(unescaped(field)))) {
      if (password) return unescaped(password);
      break;
    }
  }
  throw none(`has none for ${wanted.map(([spelling]) => spelling).join(":")}`);
}
