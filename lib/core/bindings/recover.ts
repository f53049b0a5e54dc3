// native/addon/recover.cc: what only `recover` needs of the core.
import type { Handle, NativeJob } from "./runtime.js";
import type { ConfigPlaces, Obstacle, ObstacleQuery } from "./server.js";

export interface LastStart {
  /** Both from postmaster.opts, and empty without one. `options` leave out -D. */
  program: string;
  options: string[];
  configFile: string;
}

/** native/server/recovery_outcome.h explains these two. */
export interface OutcomeRequest extends ConfigPlaces {
  pgdata: string;
  assumeVersion?: number;
  isPromoted: boolean;
  replayed?: bigint;
}

export interface RecoveryOutcome {
  timeline: number;
  /** 0 if it is unknown. */
  endLsn: bigint;
  isAtTarget: boolean;
  lastTransaction: number | null;
}

export interface RecoverBindings {
  /** Holds the lock until it is closed. Undefined if another process has it. */
  lockFolder(path: string): Handle | undefined;
  /** What a signal file begins with if `recover` has written it. */
  restoreMark(): string;
  /** What the whole host has yet to write to its disks. */
  dirtyBytes(): number;
  lastStart(pgdata: string, places: ConfigPlaces): LastStart;
  /** With folders in `wal`, it also reads the first and the last of the WAL. */
  findObstacles(query: ObstacleQuery & { wal: string[] }): NativeJob<Obstacle[]>;
  recoveryOutcome(request: OutcomeRequest): NativeJob<RecoveryOutcome>;
}
