// native/addon/server.cc: a server's settings, from its files, and what keeps it from opening.

import type { NativeJob } from "./runtime.js";
import type { SourceRequest, WalTarget } from "./wal.js";

export interface Setting {
  /** In lower case. */
  name: string;
  value: string;
  /** The file and the line, for messages. */
  source: string;
}

/** Where else a cluster's postgresql.conf may be; see native/server/settings.h. */
export interface ConfigPlaces {
  file?: string;
  candidates?: string[];
  debianRoot?: string;
}

export interface RecoveryTarget {
  /** The setting as it stands, for messages. */
  text: string;
  /** Undefined if the setting is in a form that only the server can read. */
  inWal?: WalTarget;
  /** Otherwise the server pauses there or shuts down, and makes no last checkpoint. */
  promotes: boolean;
  shutsDown: boolean;
}

export interface RecoverySettings {
  /** Undefined if they cannot be read. The fields below then have the server's defaults. */
  all?: Setting[];
  /** Set if some or all could not be read: what is assumed, and why. */
  gap?: string;
  /** In bytes. */
  sharedBuffers: number;
  decodeBuffer: number;
  ioConcurrency: number;
  /** Whether `recovery_prefetch` is in effect. False if the settings cannot be read. */
  prefetches: boolean;
  /** How many block references the prefetcher looks ahead, if it is in effect. */
  lookahead: number;
  /** A signal file asks for archive recovery, and perhaps for a standby. */
  restores: boolean;
  isStandby: boolean;
  /** It has a backup_label, and so has not been started since it was restored. */
  isBackup: boolean;
  /** A checkpoint waits for the disk. */
  syncs: boolean;
  /** `recovery_min_apply_delay` is above zero. */
  isDelayed: boolean;
  /** It is set to read its data files past the page cache. */
  directIo: boolean;
  /** These two are undefined unless they are set, and a signal file has the server obey them. */
  restoreCommand?: string;
  target?: RecoveryTarget;
  /** Undefined for the latest. A crashed server that is not told to restore keeps to its own. */
  timeline?: number;
}

/** What keeps a server from starting, or from finishing its recovery. */
export interface Obstacle {
  /** Later versions may add codes. */
  code:
    | "bad-setting"
    | "recovery-conf"
    | "incremental-backup"
    | "no-restore-command"
    | "missing-history"
    | "timeline-fork"
    | "minimal-wal"
    | "low-setting"
    | "no-checkpoint"
    | "not-consistent"
    | "target-too-early"
    | "target-not-reached";
  /** What is wrong, and what to do. */
  message: string;
  /** Otherwise it explains a server that has stopped or is waiting, and foretells nothing. */
  isCertain: boolean;
}

export interface ObstacleQuery extends ConfigPlaces {
  pgdata: string;
  assumeVersion?: number;
  /** The WAL that is read includes all that its restore_command would give. */
  seesArchive?: boolean;
  /** For a running server: how far replay has got, and what it says is set, as "name=value". */
  position?: bigint;
  running?: string[];
}

export interface ServerBindings {
  /** From the cluster's files alone. The first is the one that the server meets first. */
  findObstacles(query: ObstacleQuery): Obstacle[];
  /** From the WAL too, as much as can be read in that time. */
  searchObstacles(query: ObstacleQuery, wal: SourceRequest, seconds: number): NativeJob<Obstacle[]>;
  readSettings(pgdata: string, places: ConfigPlaces): Setting[];
  readRecoverySettings(pgdata: string, version: number, places: ConfigPlaces): RecoverySettings;
  /** Empty if the file names none, or cannot be read. */
  dataDirectoryIn(configFile: string): string;
  /** In bytes. Throws unless it is a size. */
  settingSize(setting: Setting, unitBytes: number): number;
  settingIsOn(setting: Setting): boolean;
  /** A line that the server reads back as this value. */
  settingLine(name: string, value: string): string;
  wrapRestoreCommand(command: string, program: string): string;
  /** The command that a setting runs through walahead-restore, if it does. */
  unwrapRestoreCommand(setting: string): string | undefined;
}
