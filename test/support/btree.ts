// The real table and indexes in test/fixtures/btree; scripts/make-btree-fixture.ts makes them.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { type ScanOptions, scanIndex } from "../../lib/index.js";
import { tempFolder } from "./temp.js";

export const PAGE = 8192;
export type Column = "id" | "dup" | "label";

export function fixtureBytes(name: Column | "heap" | "scans.json"): Buffer {
  return gunzipSync(readFileSync(new URL(`../fixtures/btree/${name}.gz`, import.meta.url)));
}

/** What the server gave for `select ctid from heap order by <column>`. */
export const serverScans: Record<Column, { forward: string[]; backward: string[] }> = JSON.parse(
  fixtureBytes("scans.json").toString(),
);

export function writeTemp(bytes: Uint8Array, name = "file"): string {
  const path = join(tempFolder(), name);
  writeFileSync(path, bytes);
  return path;
}

/** The fixture's files, or altered copies of them, for as long as the test runs. */
export function fixtureFiles(index: Column | Buffer = "id", heap = fixtureBytes("heap")) {
  return {
    index: writeTemp(typeof index === "string" ? fixtureBytes(index) : index, "index"),
    heap: writeTemp(heap, "heap"),
  };
}

export async function scanTids(options: ScanOptions): Promise<string[]> {
  const tids: string[] = [];
  await scanIndex({
    ...options,
    onRows: ({ blocks, offsets }) => {
      for (const [i, block] of blocks.entries()) tids.push(`(${block},${offsets[i]})`);
    },
  });
  return tids;
}

/** Where the fields of a B-tree page's special space are in its file. */
export function special(block: number) {
  const at = (block + 1) * PAGE - 16;
  return { left: at, right: at + 4, level: at + 8, flags: at + 12 };
}

/** The live leaves, from left to right. */
export function leavesOf(index: Buffer): number[] {
  const leaves = [1];
  for (;;) {
    const right = index.readUInt32LE(special(leaves.at(-1) as number).right);
    if (right === 0) return leaves;
    leaves.push(right);
  }
}

/** The file as a cluster without data checksums would have it, so that edits get past them. */
export function withoutChecksums(file: Buffer): Buffer {
  for (let at = 0; at < file.length; at += PAGE) file.writeUInt16LE(0, at + 8);
  return file;
}
