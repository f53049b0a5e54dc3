// Tells a data directory that is being made or removed from a path that is simply wrong.

import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { attempt } from "../linux/proc.js";

const CONTROL_FILE_BYTES = 8192;

/** Tools copy and remove in any order, so any one of these may be all that there is. */
const CLUSTER_ENTRY =
  /^(base|global|PG_VERSION|pg_[a-z_]+|postgresql\.\w+\.conf|postmaster\.\w+|backup_label.*|backup.manifest|tablespace_map|\w+\.signal|patroni\.dynamic\.json)$/;

/** What is there, in words, if `pgdata` has no whole pg_control and may yet get one. */
export function whyUnfinished(pgdata: string): string | undefined {
  const entries = attempt(() => readdirSync(pgdata))?.filter((name) => name !== "lost+found");
  if (!entries) return isVacant(pgdata) ? "does not exist" : undefined;
  if (entries.length === 0) return "is empty";
  return entries.some((name) => CLUSTER_ENTRY.test(name)) && lacksControl(pgdata)
    ? "holds only part of a data directory"
    : undefined;
}

/** A tool that clones a server removes the data directory, and never the folder above it. */
function isVacant(path: string): boolean {
  const parent = dirname(path);
  const isAbsent = attempt(() => !statSync(path, { throwIfNoEntry: false }));
  return (
    parent !== "/" && isAbsent === true && attempt(() => statSync(parent).isDirectory()) === true
  );
}

/** False if it may not be looked at, which waiting would not mend. */
function lacksControl(pgdata: string): boolean {
  const size = attempt(
    () => statSync(join(pgdata, "global", "pg_control"), { throwIfNoEntry: false })?.size ?? 0,
  );
  return size !== undefined && size < CONTROL_FILE_BYTES;
}
