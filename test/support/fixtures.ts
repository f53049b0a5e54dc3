// Unpacks the real WAL in test/fixtures. test/harness/fixture-format.ts says what a fixture holds, and
// scripts/fixtures/varied-load.ts what the servers did.

import { mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { type FixtureFacts, waldumpFileName } from "../harness/fixture-format.js";
import { SUPPORTED_MAJORS } from "../harness/postgres/installations.js";
import { tempFolder } from "./temp.js";

export const FIXTURE_MAJORS = SUPPORTED_MAJORS;

/** A major version, a timeline switch of 18, or an overwritten continuation record of 18 or 19. */
export type FixtureName = number | "timeline" | "overwrite" | "overwrite-19";

export interface Fixture extends FixtureFacts {
  /** The gzip-compressed segments in the repository. Never write here. */
  compressedWalDir: string;
  /** The relation files before recovery: path in the data directory, and bytes. */
  relationFiles(): Record<string, number>;
  /** pg_waldump's output in UTC, with `blocks` that of `-b`. */
  waldump(options?: { blocks?: boolean; abandoned?: boolean }): string;
  /** Writes the plain segments into `folder`, by default one that lasts for the test. */
  unpackWal(folder?: string): string;
  /**
   * Writes a stand-in for the crashed data directory: the real pg_control and pg_wal, and sparse
   * relation files of the real sizes.
   */
  unpackDataDir(folder?: string): string;
}

function writeInto(folder: string, name: string, content: Buffer | string): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

export function fixture(name: FixtureName): Fixture {
  const source = fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
  const read = (file: string) => readFileSync(join(source, file));
  const compressedWalDir = join(source, "wal");
  const relationFiles = (): Record<string, number> => JSON.parse(read("files.json").toString());

  const unpackWal = (folder = tempFolder()) => {
    for (const file of readdirSync(compressedWalDir)) {
      writeInto(folder, basename(file, ".gz"), gunzipSync(read(join("wal", file))));
    }
    return folder;
  };

  const unpackDataDir = (folder = tempFolder()) => {
    writeInto(folder, "PG_VERSION", read("PG_VERSION"));
    writeInto(folder, "global/pg_control", gunzipSync(read("pg_control.gz")));
    for (const [path, bytes] of Object.entries(relationFiles())) {
      truncateSync(writeInto(folder, path, ""), bytes);
    }
    unpackWal(join(folder, "pg_wal"));
    return folder;
  };

  return {
    ...(JSON.parse(read("fixture.json").toString()) as FixtureFacts),
    compressedWalDir,
    relationFiles,
    waldump: (options) => gunzipSync(read(waldumpFileName(options))).toString(),
    unpackWal,
    unpackDataDir,
  };
}
