// Laying out and packing trees of files.

import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { tool } from "./tools.js";

export function put(path: string, content: string | Buffer, mode = 0o644): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

/** A relative link, so that the tree can be moved. */
export function link(path: string, target: string): void {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(relative(dirname(path), target), path);
}

/** The paths of everything in a tree, without following links. */
export function listTree(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? [path, ...listTree(path)] : [path];
  });
}

/** Whatever the maker's umask: the server's user must read all, and only root may write. */
export const setModes = (folder: string): void => void tool("chmod", ["-R", "u+w,go=rX", folder]);

export function packTar(folder: string, archive: string): void {
  setModes(folder);
  const from = ["-C", dirname(folder), basename(folder)];
  tool("tar", ["-czf", archive, "--owner=0", "--group=0", "--sort=name", ...from]);
}
