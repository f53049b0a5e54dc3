// Whether a server should sync its data directory with syncfs, or file by file.

import { readdirSync, statfsSync, statSync } from "node:fs";
import { release } from "node:os";
import { join } from "node:path";
import { addon } from "../core/addon.js";
import { attempt } from "../core/errors.js";
import { MB } from "../core/units.js";

/** ext4, XFS and Btrfs. On others, such as FUSE, syncfs may not reach the storage. */
const SYNCS_WHOLLY = [0xef53, 0x58465342, 0x9123683e];
/** Writing this much takes no longer than syncing the files of an empty cluster. */
const FEW_DIRTY_BYTES = 64 * MB;

/** Before Linux 5.8, syncfs reports no write error. */
function reportsErrors(): boolean {
  const [major = 0, minor = 0] = release().split(".").map(Number);
  return major > 5 || (major === 5 && minor >= 8);
}

/** syncfs also writes what other programs have left in the file system, so there must be little. */
export function prefersSyncfs(pgdata: string): boolean {
  const decide = (): boolean => {
    const tablespaces = readdirSync(join(pgdata, "pg_tblspc")).map((name) =>
      join("pg_tblspc", name),
    );
    const folders = [".", "pg_wal", ...tablespaces].map((name) => join(pgdata, name));
    const hasOwnDisks = folders.every((folder) => statSync(folder).dev !== statSync("/").dev);
    return (
      folders.every((folder) => SYNCS_WHOLLY.includes(statfsSync(folder).type)) &&
      (hasOwnDisks || addon().dirtyBytes() < FEW_DIRTY_BYTES)
    );
  };
  return reportsErrors() && (attempt(decide) ?? false);
}
