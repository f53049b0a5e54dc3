// The files of this checkout that walahead needs in order to run.

import { cpSync, existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const PACKAGES = join(ROOT, "build/packages");
const OWN_FILES = [
  "package.json",
  "LICENSE",
  "README.md",
  "CHANGELOG.md",
  "bin",
  "dist",
  "demo",
  "docs",
  "examples",
];
export const BINARIES = ["walahead.node", "walahead-restore"];
export const NEEDED_ONLY_TO_BUILD = ["node-addon-api"];

interface Manifest {
  version: string;
  description: string;
  engines: { node: string };
  files: string[];
  scripts?: Record<string, string>;
  devDependencies?: Record<string, string>;
  dependencies?: Record<string, string>;
  /** Ours are the chart libraries, which are optional. */
  peerDependencies?: Record<string, string>;
}

export function manifestOf(folder: string): Manifest {
  return JSON.parse(readFileSync(join(ROOT, folder, "package.json"), "utf8"));
}

/** Adds the folders, relative to the root, of the packages that `folder` needs at run time. */
function collectDependencies(folder: string, found: Set<string>, withOptional = true): Set<string> {
  const { dependencies, peerDependencies } = manifestOf(folder);
  const optional = folder === "." && withOptional && peerDependencies;
  for (const name of Object.keys({ ...dependencies, ...optional })) {
    if (NEEDED_ONLY_TO_BUILD.includes(name)) continue;
    let parent = folder;
    const installed = (): string => join(parent, "node_modules", name);
    while (parent !== "." && !existsSync(join(ROOT, installed()))) parent = dirname(parent);
    if (found.has(installed()) || !existsSync(join(ROOT, installed()))) continue;
    collectDependencies(installed(), found.add(installed()));
  }
  return found;
}

/** The topmost folders of the packages that only the optional ones need. */
export function optionalPackages(): string[] {
  const required = collectDependencies(".", new Set(), false);
  const optional = [...collectDependencies(".", new Set())].filter((it) => !required.has(it));
  return optional.filter((it) => !optional.some((other) => it.startsWith(`${other}/`)));
}

export function copyRuntime(target: string, binaries = join(ROOT, "build/Release")): void {
  for (const path of [...OWN_FILES, ...collectDependencies(".", new Set())]) {
    cpSync(join(ROOT, path), join(target, path), { recursive: true, dereference: true });
  }
  for (const name of BINARIES) cpSync(join(binaries, name), join(target, "build/Release", name));
}

/** These headers are compiled into the addon. */
export function copyAddonLicence(folder: string): void {
  const licence = join(ROOT, "node_modules/node-addon-api/LICENSE.md");
  cpSync(licence, join(folder, "node-addon-api.LICENSE"));
}
