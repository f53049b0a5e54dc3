import { addon } from "../core/addon.js";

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
  /** From backup_label if there is one, as the server would have it. */
  redoLsn: bigint;
  timeline: number;
  minRecoveryLsn: bigint;
  segmentSize: number;
}

/** Reads global/pg_control, and checks its CRC. */
export function readControl(pgdata: string, assumeVersion?: number): Control {
  return addon<{ readControl: typeof readControl }>().readControl(pgdata, assumeVersion);
}
