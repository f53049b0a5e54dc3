// native/addon/server.cc: what a server's files say of it.

import type { WalTarget } from "./wal.js";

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
  planned?: [name: string, value: string][];
  ownLines?: number[];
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
  /** False if no file could be read. The fields below then have the server's defaults. */
  areKnown: boolean;
  /** Set if some or all could not be read: what is assumed, and why. */
  gap?: string;
  /** In bytes. */
  sharedBuffers: number;
  decodeBuffer: number;
  ioConcurrency: number;
  /** Whether `recovery_prefetch` is in effect. False if the settings cannot be read. */
  prefetches: boolean;
  /** A signal file asks for archive recovery, and perhaps for a standby. */
  restores: boolean;
  isStandby: boolean;
  /** It has a backup_label, and so has not been started since it was restored. */
  isBackup: boolean;
  /** It is set to read its data files past the page cache. */
  directIo: boolean;
  usesSyncfs: boolean;
  hasPrimary: boolean;
  isDelayed: boolean;
  /** These three hold whether or not it `restores`. */
  hasRestoreCommand: boolean;
  /** The command has %f and %p, unlike one that stands for no archive, such as `false`. */
  fetches: boolean;
  usesWalaheadRestore: boolean;
  /** Undefined unless it is set, and a signal file has the server obey it. */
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
    | "target-not-reached"
    | "wal-gap";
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
}

export interface ServerBindings {
  /** The process that postmaster.pid names, if there is such a file. */
  lockHolder(pgdata: string): { pid: number; status: string; isAlive: boolean } | undefined;
  /** As its process is numbered here. Null unless it is running, and can be seen. */
  postmasterOf(pgdata: string): number | null;
  /** Whether it is certain that no server runs there. */
  isStopped(pgdata: string): boolean;
  /** Their data directories, as far as they can be seen. */
  runningClusters(): string[];
  clusterRestoreCommand(pgdata: string, version: number, places: ConfigPlaces): string;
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
  isWrappedRestoreCommand(setting: string): boolean;
}
