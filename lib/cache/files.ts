// Turns paths and block ranges into the byte ranges of single files.

import type { Stats } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { FileRange } from "../core/bindings/cache.js";
import { WalaheadError } from "../core/errors.js";
import { throwIfAborted } from "../core/job.js";
import { integer, type Parser, reject } from "../core/options.js";
import { hasErrno } from "../core/system-error.js";
import { BLOCK_BYTES } from "../core/units.js";

/** Both ends are included. */
export interface BlockRange {
  first: number;
  last: number;
}

/** Any file may be named, so these go past the last block of a relation. */
const blockNumber = integer(0, 9_999_999_999);

export const blockRange: Parser<BlockRange> = (value, name) => {
  const rightType = typeof value === "string" || typeof value === "number";
  const match = rightType ? /^(\d+)(-(\d+)?)?$/.exec(String(value)) : null;
  if (match) {
    const first = blockNumber(match[1], name);
    const last = match[3] ? blockNumber(match[3], name) : match[2] ? Infinity : first;
    if (first <= last) return { first, last };
  }
  return reject(name, "a block or a range of blocks, such as 7, 0-127 or 128-", value, rightType);
};

/** The part of a file that lies in `blocks`, if any, given that the file begins at `firstBlock`. */
export function cutFile(
  path: string,
  size: number,
  blocks: BlockRange | undefined,
  firstBlock = 0,
): FileRange[] {
  if (!blocks) return [{ path, offset: 0, bytes: size }];
  const offset = Math.max(0, (blocks.first - firstBlock) * BLOCK_BYTES);
  const end = Math.min(size, (blocks.last + 1 - firstBlock) * BLOCK_BYTES);
  return offset < end ? [{ path, offset, bytes: end - offset }] : [];
}

/** A live server removes files at any time, and a link may lead nowhere. */
export function unlessGone<T>(operation: Promise<T>): Promise<T | undefined> {
  return operation.catch((error) => {
    if (hasErrno(error, "ENOENT", "ENOTDIR", "ELOOP")) return undefined;
    throw error;
  });
}

/** The regular files at or under `paths`. Links are followed, as pg_wal and tablespaces need. */
export async function filesUnder(
  paths: string[],
  blocks: BlockRange | undefined,
  signal: AbortSignal | undefined,
): Promise<FileRange[]> {
  const ranges: FileRange[] = [];
  const seen = new Set<string>();
  const visit = async (path: string, status: Stats): Promise<void> => {
    throwIfAborted(signal);
    const identity = `${status.dev}:${status.ino}`;
    if (seen.has(identity)) return;
    seen.add(identity);
    if (status.isFile()) ranges.push(...cutFile(path, status.size, blocks));
    if (!status.isDirectory()) return;
    for (const name of (await unlessGone(readdir(path)))?.sort() ?? []) {
      const entry = await unlessGone(stat(join(path, name)));
      if (entry) await visit(join(path, name), entry);
    }
  };
  for (const path of paths) {
    const status = await stat(path);
    if (!status.isFile() && !status.isDirectory()) {
      throw new WalaheadError("BAD_INPUT", `${path} is neither a regular file nor a folder.`);
    }
    await visit(path, status);
  }
  return ranges;
}
