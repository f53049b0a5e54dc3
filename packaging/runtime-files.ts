// The files of this checkout that walahead needs in order to run.

import { cpSync, existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
const OWN_FILES = [
  "package.json",
  "LICENSE",
  "README.md",
  "bin",
  "dist",
  "demo",
  "docs",
  "build/Release/walahead.node",
  "build/Release/walahead-restore",
];
const NEEDED_ONLY_TO_BUILD = ["node-gyp", "node-addon-api"];

interface Manifest {
  version: string;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
}

export function manifestOf(folder: string): Manifest {
  return JSON.parse(readFileSync(join(ROOT, folder, "package.json"), "utf8"));
}

/** Adds the folders, relative to the root, of the packages that `folder` needs at run time. */
function collectDependencies(folder: string, found: Set<string>): Set<string> {
  const { dependencies, optionalDependencies } = manifestOf(folder);
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
    if (NEEDED_ONLY_TO_BUILD.includes(name)) continue;
    let parent = folder;
    const installed = (): string => join(parent, "node_modules", name);
    while (parent !== "." && !existsSync(join(ROOT, installed()))) parent = dirname(parent);
    if (found.has(installed()) || !existsSync(join(ROOT, installed()))) continue;
    collectDependencies(installed(), found.add(installed()));
  }
  return found;
}

export function copyRuntime(target: string): void {
  for (const path of [...OWN_FILES, ...collectDependencies(".", new Set())]) {
    cpSync(join(ROOT, path), join(target, path), { recursive: true, dereference: true });
  }
}
