// The cluster that is meant when none is named.

import { addon } from "../core/addon.js";
import { optionError } from "../core/options.js";

/** `PGDATA`, or the one cluster that runs on this host. `option` is what the user left out. */
export function defaultCluster(option: string, onFound?: (pgdata: string) => void): string {
  if (process.env.PGDATA) return process.env.PGDATA;
  const [only, ...others] = addon().runningClusters();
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
