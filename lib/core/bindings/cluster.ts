// native/addon/cluster.cc: what a data directory says.

/** A primary that was killed still says "in-production"; a standby says "archive-recovery". */
export type ClusterState =
  | "starting"
  | "shut-down"
  | "shut-down-in-recovery"
  | "shutting-down"
  | "crash-recovery"
  | "archive-recovery"
  | "in-production";

export interface Control {
  /** In decimal. */
  systemId: string;
  version: number;
  catalogVersion: number;
  state: ClusterState;
  checkpointLsn: bigint;
  /** In seconds since 1970. */
  checkpointTime: number;
  /** From backup_label if there is one, as the server would have it. */
  redoLsn: bigint;
  timeline: number;
  minRecoveryLsn: bigint;
  segmentSize: number;
}

export interface Release {
  version: number;
  describesWithColons: boolean;
  hasSyncfs: boolean;
  reloadsRestoreCommand: boolean;
  rewindsAfterPromotion: boolean;
  hasStatsCollector: boolean;
  hasPrefetcher: boolean;
  defaultIoConcurrency: number;
}

export interface SegmentStart {
  timeline: number;
  lsn: bigint;
}

export interface ClusterBindings {
  readControl(pgdata: string, assumeVersion?: number): Control;
  /** The folders of tablespaces that are linked or mapped, and are not there. */
  missingTablespaces(pgdata: string, assumeVersion?: number): string[];
  /** What is there, in words, if it has no whole pg_control and may yet get one. */
  whyUnfinished(pgdata: string): string | null;
  releases(): Release[];
  segmentName(timeline: number, lsn: bigint, segmentSize: number): string;
  parseSegmentName(name: string, segmentSize: number): SegmentStart;
}
