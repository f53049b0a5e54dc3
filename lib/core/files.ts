import { closeSync, fsyncSync, openSync, readdirSync } from "node:fs";
import { attempt } from "./errors.js";

/** In order. None if it is no folder, or cannot be read. */
export const namesIn = (folder: string): string[] =>
  attempt(() => readdirSync(folder).sort()) ?? [];

export function withDescriptor<T>(path: string, use: (fd: number) => T): T {
  const fd = openSync(path, "r");
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** For a folder, or a file of our own: a sync of a server's file can hide a write error from it. */
export const syncPath = (path: string): void => withDescriptor(path, fsyncSync);
