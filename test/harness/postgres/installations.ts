// Finds the PostgreSQL installations on this machine.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

export interface Installation {
  major: number;
  /** Such as "18.6". */
  version: string;
  binDir: string;
}

export const SUPPORTED_MAJORS = [13, 14, 15, 16, 17, 18, 19] as const;

/** Neither Debian nor conda-forge has it yet, so no test run can insist on it. */
export const UNPACKAGED_MAJOR = 19;

const DEBIAN_PREFIXES = "/usr/lib/postgresql";

/** The bin folders of an install prefix, or of a folder of such prefixes. */
function binDirsUnder(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  return [join(folder, "bin"), ...readdirSync(folder).map((name) => join(folder, name, "bin"))];
}

/** Undefined if that folder has no server. */
export function installationIn(candidate: string): Installation | undefined {
  const server = join(candidate, "postgres");
  if (!existsSync(server)) return undefined;
  const binDir = dirname(realpathSync(server));
  const banner = execFileSync(server, ["--version"], { encoding: "utf8" });
  const version = /\(PostgreSQL\) (\S+)/.exec(banner)?.[1];
  return version ? { major: Number.parseInt(version, 10), version, binDir } : undefined;
}

function search(): Installation[] {
  const listed = (name: string) => (process.env[name] ?? "").split(delimiter).filter(Boolean);
  const found = [
    ...listed("WALAHEAD_POSTGRES").flatMap(binDirsUnder),
    ...listed("PATH"),
    ...binDirsUnder(DEBIAN_PREFIXES),
  ].map(installationIn);
  return SUPPORTED_MAJORS.flatMap((major) => found.find((each) => each?.major === major) ?? []);
}

let cached: Installation[] | undefined;

/**
 * One installation of each supported major version, oldest first. WALAHEAD_POSTGRES comes first,
 * then PATH, then Debian's folders.
 */
export function installations(): Installation[] {
  cached ??= search();
  return cached;
}

/** The installation of that major version, or with none given the newest. */
export function findInstallation(major?: number): Installation | undefined {
  return installations().findLast((each) => major === undefined || each.major === major);
}

export function missingServerMessage(major?: number): string {
  const example = major ?? UNPACKAGED_MAJOR - 1;
  return (
    `PostgreSQL ${major ?? "13 or later"} was not found. Install it, for example with ` +
    `"micromamba create -p /var/tmp/postgres/${example} -c conda-forge postgresql=${example}", ` +
    "and set WALAHEAD_POSTGRES to that prefix or to the folder above it."
  );
}

export function requireInstallation(major?: number): Installation {
  const installation = findInstallation(major);
  if (!installation) throw new Error(missingServerMessage(major));
  return installation;
}
