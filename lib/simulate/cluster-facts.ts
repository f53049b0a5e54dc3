// What is known of the server that is analyzed: from asking it, or else from its data directory.

import { statSync } from "node:fs";
import { join } from "node:path";
import type { SourceRequest } from "../core/bindings/wal.js";
import { attempt } from "../linux/proc.js";
import { readRecoverySettings, settingValue } from "../postgres/settings.js";
import { clusterIn } from "../wal/from-cluster.js";
import type { ServerFacts } from "./live-server.js";

export interface ClusterFacts extends Pick<ServerFacts, "recoveryPrefetch" | "settings"> {
  pgdata?: string;
  /** Where `settings` come from, unless they are the defaults. */
  source?: string;
  isStandby: boolean;
  /** Its pg_wal lies on another device. */
  separateWal: boolean;
  restoreCommand?: string;
}

const deviceOf = (...path: string[]): number | undefined =>
  attempt(() => statSync(join(...path)).dev);

export function clusterFacts(
  request: SourceRequest,
  version: number,
  server?: ServerFacts,
): ClusterFacts {
  const pgdata = clusterIn(request);
  const files = pgdata === undefined ? undefined : readRecoverySettings(pgdata, version);
  const facts = {
    pgdata,
    separateWal: pgdata !== undefined && deviceOf(pgdata, "pg_wal") !== deviceOf(pgdata, "global"),
    isStandby: files?.isStandby ?? server?.replayLsn !== undefined,
    restoreCommand: settingValue(files?.all, "restore_command") || request.restoreCommand,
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
