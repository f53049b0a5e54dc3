// The two programs that `recover` needs: the server, and a walahead-restore that the server can run.

import { spawn, spawnSync } from "node:child_process";
import {
  accessSync,
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { RESTORE_PROGRAM } from "../advice/restore-setting.js";
import { addon, builtFile } from "../core/addon.js";
import { attempt, refusal, WalaheadError } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { type Cluster, settingOf } from "./cluster.js";
import type { Journal } from "./journal.js";

export interface CommandLine {
  program: string;
  args: string[];
}

function majorOf(program: string): number | undefined {
  if (attempt(() => accessSync(program, constants.X_OK) ?? true) === undefined) return undefined;
  const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8", cwd: "/" });
  return Number(/\(PostgreSQL\) (\d+)/.exec(stdout ?? "")?.[1]) || undefined;
}

function findServer(
  { pgdata, control: { version } }: Cluster,
  last: string,
  bindir?: string,
): string {
  const onPath = (process.env.PATH ?? "").split(delimiter);
  const packaged = [`/usr/lib/postgresql/${version}/bin`, `/usr/pgsql-${version}/bin`];
  const folders = bindir ? [bindir] : [dirname(last), ...onPath, ...packaged].filter(isAbsolute);
  const found = folders
    .map((folder) => join(folder, "postgres"))
    .find((each) => majorOf(each) === version);
  if (found) return found;
  const other = bindir && majorOf(join(bindir, "postgres"));
  const fault = !bindir
    ? `no such server is on PATH, or in ${packaged.join(" or ")}`
    : other
      ? `${bindir} has PostgreSQL ${other}`
      : `${bindir} has no postgres that the cluster's owner can run`;
  throw new WalaheadError(
    "NOT_FOUND",
    spelled`${pgdata} needs PostgreSQL ${version}, but ${fault}. Give its bin folder with --bindir.`,
  );
}

/** With the options of the last start, as pg_ctl restart would repeat them. */
export function serverCommandLine(cluster: Cluster, bindir?: string): CommandLine {
  const { pgdata, places } = cluster;
  const { program, options, configFile } = addon().lastStart(pgdata, places);
  const named = settingOf(cluster, "data_directory");
  if (named && attempt(() => realpathSync(resolve(pgdata, named))) !== realpathSync(pgdata)) {
    throw refusal(
      `the configuration of ${pgdata} would start the cluster in ${named}. Correct or remove data_directory (${cluster.settings.get("data_directory")?.source}).`,
    );
  }
  // The server looks for pg_hba.conf in the folder that -D names.
  const isNamed =
    settingOf(cluster, "config_file") !== "" || basename(configFile) !== "postgresql.conf";
  const folder = named && !isNamed ? dirname(configFile) : pgdata;
  const config =
    isNamed || dirname(configFile) === folder ? [] : ["-c", `config_file=${configFile}`];
  return {
    program: findServer(cluster, program, bindir),
    args: ["-D", folder, ...config, ...options],
  };
}

/** In a session of its own, so that it outlives us. `hasEnded` is true only for this very process. */
export function startServer(
  { program, args }: CommandLine,
  logFile: string,
): { hasEnded(): boolean } {
  mkdirSync(dirname(logFile), { recursive: true, mode: 0o700 });
  const log = openSync(logFile, "a", 0o600);
  const server = spawn(program, args, { cwd: "/", detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  server.unref();
  let hasEnded = false;
  const end = (): void => {
    hasEnded = true;
  };
  server.on("error", end).on("exit", end);
  return { hasEnded: () => hasEnded };
}

let held: number | undefined;

/** Root's own Node packages often lie where no other user can reach them. Call this while root. */
export function holdRestoreProgram(): void {
  held = attempt(() => openSync(builtFile("walahead-restore"), "r"));
}

const works = (program: string): boolean =>
  spawnSync(program, ["--help"], { cwd: "/" }).status === 0;

/** With a journal, it falls back on a copy in that one's folder. */
export function restoreProgram(journal?: Journal): string | undefined {
  if (works(RESTORE_PROGRAM)) return RESTORE_PROGRAM;
  if (!journal) return undefined;
  const copy = join(journal.folder, "walahead-restore");
  if (held !== undefined && !works(copy)) {
    journal.makeFolder();
    writeFileSync(copy, readFileSync(held), { mode: 0o750 });
  }
  if (works(copy)) return copy;
  throw refusal(
    `the cluster's owner cannot run ${RESTORE_PROGRAM}. Install walahead where that user can reach it.`,
  );
}
