// The cluster that is meant when none is named.

import { existsSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { optionError } from "../core/options.js";
import { allProcesses, attempt } from "../linux/proc.js";
import { isPostmasterOf } from "./server-processes.js";

/** Those of other users, and of other containers, cannot be seen. */
function runningClusters(): string[] {
  const folders = allProcesses().flatMap((pid) => {
    const folder = attempt(() => readlinkSync(`/proc/${pid}/cwd`));
    const isCluster = folder !== undefined && existsSync(join(folder, "postmaster.pid"));
    return isCluster && isPostmasterOf(pid, folder) ? folder : [];
  });
  return [...new Set(folders)].sort();
}

/** `PGDATA`, or the one cluster that runs on this host. `option` is what the user left out. */
export function defaultCluster(option: string, onFound?: (pgdata: string) => void): string {
  if (process.env.PGDATA) return process.env.PGDATA;
  const [only, ...others] = runningClusters();
  if (only !== undefined && others.length === 0) {
    onFound?.(only);
    return only;
  }
  const found =
    only === undefined
      ? "no running cluster can be seen"
      : `several clusters are running: ${[only, ...others].join(", ")}`;
  throw optionError(option, `is required, since PGDATA is not set and ${found}`, TypeError);
}
