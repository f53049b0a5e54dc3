// What is known of the server that is analyzed: from asking it, or else from its data directory.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { RecoverySettings } from "../core/bindings/server.js";
import type { Surveyed } from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { attempt } from "../linux/proc.js";
import { isFollowed } from "../postgres/followers.js";
import { readRecoverySettings, settingValue } from "../postgres/settings.js";
import { usesWalaheadRestore } from "../supply/restore-setting.js";
import { clusterIn, seesArchive } from "../wal/from-cluster.js";
import type { ServerFacts } from "./live-server.js";

export interface ClusterFacts extends Pick<ServerFacts, "recoveryPrefetch" | "settings"> {
  pgdata?: string;
  /** Where `settings` come from, unless they are the defaults. */
  source?: string;
  isStandby: boolean;
  /** Its pg_wal lies on another device. */
  separateWal: boolean;
  /** Whether its files have a restore_command, and walahead-restore in that. The text is a secret. */
  hasRestoreCommand: boolean;
  hasWrapper: boolean;
  isFollowed: boolean;
  /** What happens when the WAL that was read has been replayed, for a server that is no standby. */
  ending: "opens" | "needs-signal" | "pauses" | "shuts-down" | "unknown";
}

const deviceOf = (...path: string[]): number | undefined =>
  attempt(() => statSync(join(...path)).dev);

function endingOf(
  files: RecoverySettings | undefined,
  request: SourceRequest,
  { endReason }: Surveyed,
): ClusterFacts["ending"] {
  const { target, restoreCommand } = files ?? {};
  if (files?.isBackup && !files.restores && seesArchive(request)) return "needs-signal";
  if (!target) return restoreCommand === undefined || seesArchive(request) ? "opens" : "unknown";
  if (endReason !== "range-end") return "unknown";
  return target.promotes ? "opens" : target.shutsDown ? "shuts-down" : "pauses";
}

export function clusterFacts(
  request: SourceRequest,
  surveyed: Surveyed,
  server?: ServerFacts,
): ClusterFacts {
  const pgdata = clusterIn(request);
  const files = pgdata === undefined ? undefined : readRecoverySettings(pgdata, surveyed.version);
  const command = settingValue(files?.all, "restore_command");
  const facts = {
    pgdata,
    separateWal: pgdata !== undefined && deviceOf(pgdata, "pg_wal") !== deviceOf(pgdata, "global"),
    isStandby: files?.isStandby ?? server?.replayLsn !== undefined,
    hasRestoreCommand: command !== "",
    hasWrapper: usesWalaheadRestore(command || request.restoreCommand),
    isFollowed: pgdata !== undefined && isFollowed(pgdata),
    ending: endingOf(files, request, surveyed),
  };
  if (server) return { ...facts, ...server, source: "the server" };
  if (!files?.all) return { ...facts, settings: {} };
  const { sharedBuffers, ioConcurrency, decodeBuffer, prefetches } = files;
  return {
    ...facts,
    source: "the cluster's files",
    recoveryPrefetch: prefetches ? "on" : "off",
    settings: { sharedBuffers, ioConcurrency, decodeBuffer },
  };
}
