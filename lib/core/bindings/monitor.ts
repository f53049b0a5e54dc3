// native/addon/monitor.cc: a server at one moment, and how far its recovery is.
import type { Control } from "./cluster.js";
import type { Handle, NativeJob } from "./runtime.js";
import type { ConfigPlaces, Obstacle, RecoverySettings } from "./server.js";

export const SERVER_STATES = ["stopped", "recovering", "primary"] as const;
export type ServerState = (typeof SERVER_STATES)[number];

export const POSITION_SOURCES = ["sql", "process", "control"] as const;
export type PositionSource = (typeof POSITION_SOURCES)[number];

/** Later versions may add phases. */
export type Phase =
  "stopped" | "starting" | "syncing" | "redo" | "paused" | "checkpoint" | "open" | "stopping";

/** Later versions may add causes. */
export type Cause =
  | "reads"
  | "other-reads"
  | "wal-reads"
  | "writes"
  | "cpu"
  | "buffer-scans"
  | "data-sync"
  | "checkpoint"
  | "archive"
  | "not-streaming"
  | "stream"
  | "caught-up"
  | "conflict"
  | "pause"
  | "apply-delay"
  | "frozen"
  | "unknown";

export type StreamFault = "wal-removed" | "forked" | "other-cluster" | "no-slot" | "no-connection";

/** What walahead-restore says of itself. Counts are since its background process began. */
export interface RestoreStatus {
  /** Segments that it aims to hold ahead of the server. 0 while it fetches nothing ahead. */
  window: number;
  /** Those that are in the spool, checked and synced. */
  ready: number;
  /** How many more the server will get. Null until the archive's end seems to be in the window. */
  segmentsLeft: number | null;
  /** Fetches under way, and how many it aims for. */
  running: number;
  jobs: number;
  spoolBytes: number;
  /** Fetches ahead that gave a segment, and that did not. */
  fetches: number;
  failedFetches: number;
  /** The median of the latest fetches. Null before the first. */
  fetchSeconds: number | null;
  /** Segments that the server got from the spool. */
  served: number;
  /** Calls for which the command was run as the server would have run it. */
  ownRuns: number;
  /** How many of the served segments the server had to wait for, and for how long in all. */
  waits: number;
  waitSeconds: number;
  /** Data pages that it has read ahead. */
  warmedBlocks: number;
}

/** native/server/snapshot.h explains the fields. */
export interface ServerSnapshot {
  pgdata: string;
  generation: number;
  control: Control;
  settings: RecoverySettings;
  state: ServerState;
  phase: Phase;
  acceptsConnections: boolean;
  /** As far as postmaster.pid tells. With hot_standby off, it says so from the start of redo. */
  isConsistent: boolean;
  position: bigint;
  source: PositionSource;
  timeline: number;
  unseenPid: number | null;
  startupPid: number | null;
  directIo: boolean;
  prefetches: boolean;
  usesWalaheadRestore: boolean;
  restore: RestoreStatus | null;
  sqlRefusal: string | null;
  streaming: boolean | null;
  streamFault: StreamFault | null;
  /** By the latest sample alone. */
  sampledCause: Cause | null;
  culpritPid: number | null;
  /** The startup process sleeps, and not for a restore_command. */
  isAsleep: boolean;
  /** It waits for the disk, and the kernel hides for which file. */
  waitsForHiddenFile: boolean;
}

/** What cannot be known is null. */
export interface ProgressFigures {
  /** Where recovery ends: at its target, the end of the WAL, or what a standby has received so far. */
  endLsn: bigint | null;
  endKind: "target" | "wal" | "received" | null;
  /** Of the time, so WAL counts by its work. By bytes while replay stands still. */
  percent: number | null;
  replayBytesPerSecond: number | null;
  /** Until the server opens, reaches its target, or has caught up. */
  etaSeconds: number | null;
  /** Why `etaSeconds` is null during a recovery. */
  whyNoEta: string | null;
  /** While it streams: how far replay is behind `primaryLsn` or, without that, behind what it has received. */
  lagBytes: number | null;
  /** The end of the primary's WAL, and how long ago the primary said so. They need pg_read_all_stats. */
  primaryLsn: bigint | null;
  lagAgeSeconds: number | null;
  /** Whether the lag is getting less. */
  closing: boolean | null;
  /** What holds it back most. */
  cause: Cause | null;
}

export interface Estimate {
  figures: ProgressFigures;
  /** Finer than the snapshot's, where the server tells only its segment. */
  position: bigint;
  isAtTarget: boolean;
  obstacle?: Obstacle;
  /** While recovery_prefetch is on: the rest of redo with it, and without. */
  prefetch?: Record<"on" | "off", { reads: number; seconds: number }>;
}

export type ProbeFinding =
  | "open"
  | "hidden"
  | "stopped"
  | "moving"
  | "waiting"
  | "stuck"
  | "dead-disk"
  | "no-fault"
  | "fetching"
  | "delegated-fetch"
  | "stuck-fetch";

export interface ProbeVerdict {
  healthy: boolean;
  finding: ProbeFinding;
  /** For "stuck-fetch": the restore_command, and how long it has run. */
  fetchPid: number;
  fetchSeconds: number;
}

export interface MonitorRequest {
  pgdata: string;
  assumeVersion?: number;
  dsn?: string;
  usesSql?: boolean;
  /** Most looks then cost less, since they do not ask what holds replay back. */
  samplesSparsely?: boolean;
  /** For forecasts: archives, the timeline, and the time that one may take. */
  wal?: string[];
  timeline?: number;
  forecastSeconds?: number;
}

/** All but the first two are about the monitor's latest look. */
export interface MonitorBindings {
  openMonitor(request: MonitorRequest & ConfigPlaces): Handle;
  look(monitor: Handle, sqlPatienceSeconds: number): NativeJob<ServerSnapshot>;
  forecast(monitor: Handle): NativeJob<void>;
  estimate(monitor: Handle, forecastsInBackground: boolean): Estimate;
  judgeHealth(monitor: Handle, stuckAfterSeconds: number): ProbeVerdict;
}
