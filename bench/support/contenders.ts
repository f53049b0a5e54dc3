// The ways of getting through a workload's WAL that bench:recovery compares.

import { type Disk, diskArguments } from "../../test/harness/disks/disks.js";
import type { Settings } from "../../test/harness/postgres/index.js";
import { FIRST_MAJOR_WITH_PREFETCH } from "../../test/harness/postgres/prefetch-counters.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import type { Measurement, RecoveryBench } from "./real-recovery.js";
import { measureReplay } from "./replay.js";
import type { Workload } from "./workloads.js";

export const CONTENDER_KINDS = ["off", "on", "follow", "follow-auto", "replay"] as const;
export type ContenderKind = (typeof CONTENDER_KINDS)[number];

export interface Contender {
  kind: ContenderKind;
  /** The kind, and for `replay` the policy too. */
  name: string;
  measure(): Promise<Measurement>;
}

export interface Arena {
  bench: RecoveryBench;
  workload: Workload;
  disk: Disk;
  /** For the server. */
  settings: Settings;
  /** For `replay`. */
  policies: readonly string[];
}

/** The contenders of one kind: none where it does not apply, and for `replay` one a policy. */
export function contendersOf(kind: ContenderKind, arena: Arena): Contender[] {
  const { bench, workload, disk, settings, policies } = arena;
  const diskFlags = disk.spec ? diskArguments(disk.spec) : [];
  const server = (prefetch: boolean, followFlags?: string[]): Contender[] => {
    const args = ["follow", "--pgdata", bench.dataDir, ...(followFlags ?? [])];
    const companion = followFlags && (() => spawnWalahead(args, { cgroup: disk.cgroup }));
    return [{ kind, name: kind, measure: () => bench.measure({ prefetch, settings, companion }) }];
  };
  switch (kind) {
    case "off":
      return server(false);
    case "on":
      return workload.major >= FIRST_MAJOR_WITH_PREFETCH ? server(true) : [];
    case "follow":
      // Nobody knows the plain disk's figures, so there it could only repeat follow-auto.
      return disk.spec ? server(false, diskFlags) : [];
    case "follow-auto":
      return server(false, []);
    case "replay":
      return policies.map((policy) => ({
        kind,
        name: `replay ${policy}`,
        // Only the planner has a use for the disk's figures.
        measure: () => measureReplay(workload, disk, policy, policy === "merged" ? diskFlags : []),
      }));
  }
}
