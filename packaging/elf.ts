// What binaries ask of the host that runs them.

import { closeSync, lstatSync, openSync, readSync } from "node:fs";
import { basename } from "node:path";
import { listTree } from "./files.js";
import { OLDEST_GLIBC, type Target } from "./targets.js";
import { tool } from "./tools.js";

const GLIBC_LIBRARY = /^(ld-linux.*|lib(c|m|dl|rt|pthread|util))\.so\./;
/** The newest symbols that the oldest host has. */
const NEWEST: Record<string, string> = { GLIBC: OLDEST_GLIBC, ZLIB: "1.2.11" };

export interface Needs {
  machine: string;
  libraries: string[];
  /** Such as GLIBC_2.17. */
  versions: string[];
  searchPath: string[];
}

export const isFromGlibc = (library: string): boolean => GLIBC_LIBRARY.test(library);

export function needsOf(binary: string): Needs {
  const args = ["--wide", "--file-header", "--dynamic", "--version-info", binary];
  const text = tool("readelf", args, { env: { ...process.env, LC_ALL: "C" } });
  const all = (pattern: RegExp) => [...text.matchAll(pattern)].map(([, found = ""]) => found);
  return {
    machine: all(/Machine: +(.*)/g).join(),
    libraries: all(/\(NEEDED\).*\[(.*)\]/g),
    versions: all(/Name: (\S+) +Flags:/g),
    searchPath: all(/\(R(?:UN)?PATH\).*\[(.*)\]/g).flatMap((path) => path.split(":")),
  };
}

function isBinary(path: string): boolean {
  if (!lstatSync(path).isFile()) return false;
  const [file, magic] = [openSync(path, "r"), Buffer.alloc(4)];
  readSync(file, magic);
  closeSync(file);
  return magic.toString("latin1") === "\x7fELF";
}

export const binariesIn = (folder: string): string[] => listTree(folder).filter(isBinary);

function isTooNew(version: string): boolean {
  const [, family = "", number = ""] = /^([A-Z]+)_(.*)/.exec(version) ?? [];
  const newest = NEWEST[family];
  // A name in place of a number, such as GLIBC_ABI_DT_RELR, comes after every number.
  return newest !== undefined && number.localeCompare(newest, "en", { numeric: true }) > 0;
}

/** Throws unless every binary in `folder` runs with only the oldest glibc, zlib and the others. */
export function requirePortable(folder: string, target: Target): void {
  const binaries = binariesIn(folder);
  const available = new Set(["libz.so.1", ...binaries.map((path) => basename(path))]);
  const faults = binaries.flatMap((binary) => {
    const { machine, libraries, versions, searchPath } = needsOf(binary);
    return [
      ...(machine.endsWith(target.elf) ? [] : [`is for ${machine}`]),
      ...versions.filter(isTooNew).map((version) => `needs ${version}`),
      ...libraries
        .filter((library) => !isFromGlibc(library) && !available.has(library))
        .map((library) => `needs ${library}`),
      ...searchPath
        .filter((path) => !path.startsWith("$ORIGIN"))
        .map((path) => `looks for libraries in "${path}"`),
    ].map((fault) => `\n  ${binary} ${fault}`);
  });
  if (faults.length === 0) return;
  const host = `${target.node} host with glibc ${OLDEST_GLIBC}`;
  throw new Error(`Not fit to ship to an ${host}:${faults.join("")}`);
}
