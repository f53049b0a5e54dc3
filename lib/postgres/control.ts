import { addon } from "../core/addon.js";
import type { Control } from "../core/bindings/cluster.js";

/** Reads global/pg_control, and checks its CRC. */
export function readControl(pgdata: string, assumeVersion?: number): Control {
  return addon().readControl(pgdata, assumeVersion);
}
