import { join } from "node:path";
import { readText } from "../linux/proc.js";

export const DIRECT_IO_WARNING =
  'the server reads its data files with direct I/O (debug_io_direct includes "data"), so it ' +
  "never uses the page cache and reading ahead cannot help. Reset that setting and restart it.";

/** For a server that cannot be asked. Included files and its command line are not looked at. */
export function configuresDirectIo(pgdata: string): boolean {
  const settings = ["postgresql.conf", "postgresql.auto.conf"]
    .map((name) => readText(join(pgdata, name)) ?? "")
    .join("\n");
  const last = [...settings.matchAll(/^[ \t]*debug_io_direct\b([^#\n]*)/gim)].at(-1);
  return /data/i.test(last?.[1] ?? "");
}
