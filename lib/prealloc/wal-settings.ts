import { addon } from "../core/addon.js";
import { GB, MB } from "../core/units.js";
import { withConfigPlaces } from "../postgres/settings.js";
import type { WalSettings } from "./sizing.js";

export function readWalSettings(pgdata: string, configFile?: string): WalSettings {
  const settings = addon().readSettings(pgdata, withConfigPlaces({ file: configFile }));
  const [min, max, initZero, fsync] = [
    "min_wal_size",
    "max_wal_size",
    "wal_init_zero",
    "fsync",
  ].map((name) => settings.find((setting) => setting.name === name));
  return {
    minWalSize: min ? addon().settingSize(min, MB) : 80 * MB,
    maxWalSize: max ? addon().settingSize(max, MB) : GB,
    maxWalSizeSource: max?.source ?? "the default",
    walInitZero: !initZero || addon().settingIsOn(initZero),
    fsync: !fsync || addon().settingIsOn(fsync),
  };
}
