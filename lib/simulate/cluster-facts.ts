// What is known of the server that is analyzed: from asking it, or else from its data directory.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { Standing } from "../advice/remedies.js";
import { addon } from "../core/addon.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import type { Surveyed } from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { attempt } from "../core/errors.js";
import { readRecoverySettings } from "../postgres/settings.js";
import { clusterIn, seesArchive } from "../wal/from-cluster.js";
import type { ServerFacts } from "./live-server.js";

export interface ClusterFacts
  extends Pick<ServerFacts, "recoveryPrefetch" | "settings">,
    Pick<
      Standing,
      "pgdata" | "isStandby" | "hasRestoreCommand" | "isFollowed" | "isRestore" | "ending"
    > {
  /** Where `settings` come from, unless they are the defaults. */
  source?: string;
  /** Its pg_wal lies on another device. */
  separateWal: boolean;
  usesWalaheadRestore: boolean;
}

const deviceOf = (...path: string[]): number | undefined =>
  attempt(() => statSync(join(...path)).dev);

function endingOf(
  files: RecoverySettings | undefined,
  request: SourceRequest,
  { endReason }: Surveyed,
): ClusterFacts["ending"] {
  const target = files?.target;
  const usesArchive = files?.restores && files.hasRestoreCommand;
  if (files?.isBackup && !files.restores && seesArchive(request)) return "needs-signal";
  if (!target) return !usesArchive || seesArchive(request) ? "opens" : "unknown";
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

  const facts = {
    pgdata,
    separateWal: pgdata !== undefined && deviceOf(pgdata, "pg_wal") !== deviceOf(pgdata, "global"),
    isStandby: files?.isStandby ?? server?.replayLsn !== undefined,
    isRestore: (files?.restores || (files?.isBackup && seesArchive(request))) ?? false,
    hasRestoreCommand: files?.hasRestoreCommand ?? false,
    usesWalaheadRestore:
      files?.usesWalaheadRestore || addon().isWrappedRestoreCommand(request.restoreCommand ?? ""),
    isFollowed: pgdata !== undefined && addon().readerOf(pgdata) === "follow",
    ending: endingOf(files, request, surveyed),
  };
  if (server) return { ...facts, ...server, source: "the server" };
  if (!files?.areKnown) return { ...facts, settings: {} };
  const { sharedBuffers, ioConcurrency, decodeBuffer, prefetches } = files;
  return {
    ...facts,
    source: "the cluster's files",
    recoveryPrefetch: prefetches ? "on" : "off",
    settings: { sharedBuffers, ioConcurrency, decodeBuffer },
  };
}
