// The ways of getting through a workload's WAL that bench:recovery compares.

import { type Disk, diskArguments } from "../../test/harness/disks/disks.js";
import { signalRecovery } from "../../test/harness/postgres/archives.js";
import type { Cluster, Settings } from "../../test/harness/postgres/index.js";
import { FIRST_MAJOR_WITH_PREFETCH } from "../../test/harness/postgres/prefetch-counters.js";
import { spawnWalahead } from "../../test/harness/walahead-command.js";
import type { Measurement, RecoveryBench, RecoveryOptions } from "./real-recovery.js";
import { measureReplay } from "./replay.js";
import { byHand, byRecover } from "./starters.js";
import type { Workload } from "./workloads.js";

/** The server alone. The best of them is what the others are compared with. */
export const PEERS = ["off", "on", "tuned", "hand-off", "hand-tuned"] as const;
export const DEFAULT_CONTENDERS = [
  "off",
  "on",
  "tuned",
  "follow-on",
  "follow-auto",
  "cached",
] as const;
export const CONTENDER_KINDS = [
  ...DEFAULT_CONTENDERS,
  "recover",
  "hand-off",
  "hand-tuned",
  "hand-cached",
  "follow-tuned",
  "follow",
  "replay",
] as const;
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
  /** Crash recovery with fsync off, instead of a restore on default settings. */
  redoOnly: boolean;
  /** Crash recovery on default settings. */
  crash?: boolean;
  /** For every server. */
  common: Pick<RecoveryOptions, "settings" | "thenRuns">;
  /** For `replay`. */
  policies: readonly string[];
}

export const TUNED: Settings = { maintenance_io_concurrency: 256, wal_decode_buffer_size: "16MB" };

export function asCrash(cluster: Cluster): void {
  cluster.configure({ fsync: true, max_wal_size: "1GB" });
}

export function asRestore(cluster: Cluster): void {
  asCrash(cluster);
  cluster.configure({ restore_command: "false" });
  signalRecovery(cluster, "recovery");
}

/** The contenders of one kind: none where it does not apply, and for `replay` one a policy. */
export function contendersOf(kind: ContenderKind, arena: Arena): Contender[] {
  const { bench, workload, disk, redoOnly, crash, common, policies } = arena;
  const diskFlags = disk.spec ? diskArguments(disk.spec) : [];
  const follow =
    (...flags: string[]) =>
    () =>
      spawnWalahead(["follow", "--pgdata", bench.dataDir, ...flags], { cgroup: disk.cgroup });
  const server = (options: RecoveryOptions): Contender[] => {
    if (options.prefetch && workload.major < FIRST_MAJOR_WITH_PREFETCH) return [];
    if (options.starter === byHand && (redoOnly || crash)) return [];
    const prepare = redoOnly ? undefined : crash ? asCrash : asRestore;
    const settings = { ...common.settings, ...options.settings };
    return [
      {
        kind,
        name: kind,
        measure: () => bench.measure({ ...common, ...options, settings, prepare }),
      },
    ];
  };
  switch (kind) {
    case "off":
      return server({ prefetch: false });
    case "on":
      return server({ prefetch: true });
    case "tuned":
      return server({ prefetch: true, settings: TUNED });
    case "cached":
      return server({ prefetch: false, cached: true });
    case "recover":
      return server({
        prefetch: workload.major >= FIRST_MAJOR_WITH_PREFETCH,
        starter: byRecover(),
      });
    case "hand-off":
      return server({ prefetch: false, starter: byHand });
    case "hand-tuned":
      return server({ prefetch: true, settings: TUNED, starter: byHand });
    case "hand-cached":
      return server({ prefetch: false, cached: true, starter: byHand });
    case "follow-on":
      return server({ prefetch: true, companion: follow() });
    case "follow-auto":
      return server({ prefetch: false, companion: follow() });
    case "follow-tuned":
      return server({ prefetch: true, settings: TUNED, companion: follow() });
    case "follow":
      // Nobody knows the plain disk's figures, so there it could only repeat follow-auto.
      return disk.spec ? server({ prefetch: false, companion: follow(...diskFlags) }) : [];
    case "replay":
      return policies.map((policy) => ({
        kind,
        name: `replay ${policy}`,
        // Only the planner has a use for the disk's figures.
        measure: () => measureReplay(workload, disk, policy, policy === "merged" ? diskFlags : []),
      }));
  }
}
