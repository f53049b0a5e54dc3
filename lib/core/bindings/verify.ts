// native/addon/verify.cc: checking a backup.

import type { NativeJob } from "./runtime.js";
import type { ConfigPlaces, Obstacle } from "./server.js";
import type { Scenario } from "./simulate.js";
import type { SourceRequest } from "./wal.js";

export interface Problem {
  /** Later versions may add codes. */
  code:
    | Obstacle["code"]
    | "bad-backup"
    | "bad-manifest"
    | "missing-file"
    | "wrong-size"
    | "no-wal"
    | "wal-damaged"
    | "bad-history"
    | "other-cluster"
    | "unreadable"
    | "unknown-target"
    | "too-old";
  /** What is wrong, and what to do. */
  message: string;
}

/** How far a restore gets. Times are in ISO 8601, and what is not known is null. */
export interface Reach {
  /** The backup's redo point. */
  startLsn: bigint | null;
  /** The end of the last record that is replayed: at the target, the first fault, or the WAL's end. */
  endLsn: bigint | null;
  /** The end of the backup. A restore cannot stop before it. */
  consistentLsn: bigint | null;
  timeline: number | null;
  /** The earliest that `recovery_target_time` may be. */
  earliestTime: string | null;
  /** When the last transaction ended that is replayed. */
  latestTime: string | null;
  /** Predicted for the server alone, once the backup's files are in place. */
  secondsUntilOpen: number | null;
}

export interface Rehearsal extends Reach {
  problems: (Problem & { isCertain: boolean })[];
  /** Where and why the WAL ends, if that is within a segment. */
  unfinishedEnd: string | null;
  /** The folders of the tablespaces that the WAL creates. */
  newTablespaces: string[];
}

export interface RehearsalRequest extends SourceRequest, ConfigPlaces {
  pgdata: string;
  packedWal: string[];
  packedFiles?: { paths: string[]; sizes: number[] };
  scenario: Scenario;
}

export interface VerifyBindings {
  rehearse(request: RehearsalRequest): NativeJob<Rehearsal>;
  /** Lists its files, and puts into `folder` its folders and the files that the POSIX pattern matches. */
  unpackTar(
    tar: string,
    folder: string,
    wanted: string,
  ): NativeJob<{ path: string; size: number }[]>;
  expandFile(from: string, to: string): NativeJob<undefined>;
}
