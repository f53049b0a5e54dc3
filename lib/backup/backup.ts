// A base backup, however it is kept. One that is packed gets a stand-in: a private folder with its
// folders and the few files that say how it would recover.

import { statSync } from "node:fs";
import { tmpdir } from "node:os";
import { addon } from "../core/addon.js";
import type { Handle } from "../core/bindings/runtime.js";
import type { Problem } from "../core/bindings/verify.js";
import { closeHandle } from "../core/handle.js";

/** Paths within a data directory. Both patterns are also POSIX ones. */
export const RECOVERY_FILES = "^(PG_VERSION|backup_label|global/pg_control)$|\\.(conf|history)$";
/** The catalogs that have names, unless they have been rewritten. */
export const CATALOG_FILES = "/(1259|1262|2615|pg_filenode\\.map)$|^pg_xact/";

export class Backup {
  /** The data directory, or its stand-in. */
  pgdata: string;
  /** The sizes of a packed backup's files, by their paths in the data directory. */
  packedFiles: Map<string, number> | undefined;
  /** Tar files with WAL of its own. */
  readonly packedWal: string[] = [];
  /** The tool that made it and will restore it. Such a tool sets the recovery target itself. */
  tool: "pgBackRest" | "Barman" | undefined;
  /** Where that tool keeps the WAL. */
  archive: string | undefined;
  readonly problems: Problem[] = [];
  #standIn: Handle | undefined;

  /** `folder` holds its files, and its backup_manifest if it has one. */
  constructor(public folder: string) {
    this.pgdata = folder;
  }

  makeStandIn(): Map<string, number> {
    const { path, handle } = addon().makeSpoolFolder(tmpdir());
    [this.pgdata, this.#standIn, this.packedFiles] = [path, handle, new Map()];
    return this.packedFiles;
  }

  /** Undefined if it has no such file. */
  sizeOf(path: string | Buffer): number | undefined {
    if (this.packedFiles) return this.packedFiles.get(path.toString());
    const whole = Buffer.concat([Buffer.from(`${this.folder}/`), Buffer.from(path)]);
    return statSync(whole, { throwIfNoEntry: false })?.size;
  }

  /** A message about the stand-in, as one about the backup. */
  reword(message: string): string {
    return message.replaceAll(this.pgdata, () => this.folder);
  }

  close(): void {
    if (this.#standIn) closeHandle(this.#standIn);
  }
}
