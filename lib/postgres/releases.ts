import { addon } from "../core/addon.js";
import type { Release } from "../core/bindings/cluster.js";

let all: Release[] | undefined;

/** The supported versions, oldest first. The table is in native/cluster/releases.h. */
export function releases(): Release[] {
  all ??= addon().releases();
  return all;
}

export function releaseOf(version: number): Release {
  return (releases().find((each) => each.version === version) ?? releases().at(-1)) as Release;
}
