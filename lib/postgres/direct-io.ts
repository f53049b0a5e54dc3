import { attempt } from "../linux/proc.js";
import { readSettings, settingValue } from "./settings.js";

export const DIRECT_IO_WARNING =
  'the server reads its data files with direct I/O (debug_io_direct includes "data"), so it ' +
  "never uses the page cache and reading ahead cannot help. Reset that setting and restart it.";

/** For a server that cannot be asked. Settings that cannot be read are taken as the defaults. */
export function configuresDirectIo(pgdata: string): boolean {
  return /data/i.test(
    settingValue(
      attempt(() => readSettings(pgdata)),
      "debug_io_direct",
    ),
  );
}
