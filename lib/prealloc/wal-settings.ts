import { GB, MB } from "../core/units.js";
import { readSettings } from "../postgres/cluster.js";
import { isOn, sizeSetting } from "../postgres/config-file.js";
import type { WalSettings } from "./sizing.js";
export function readWalSettings(pgdata: string, configFile?: string): WalSettings {
  const settings = readSettings(pgdata, configFile);
  return {
    minWalSize: sizeSetting(settings, "min_wal_size", 80 * MB),
    maxWalSize: sizeSetting(settings, "max_wal_size", GB),
    maxWalSizeSource: settings.get("max_wal_size")?.source ?? "the default",
    walInitZero: isOn(settings, "wal_init_zero"),
    fsync: isOn(settings, "fsync"),
  };
}
