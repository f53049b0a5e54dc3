// The restore_command that runs another one through walahead-restore.

import { fileURLToPath } from "node:url";

const PROGRAM = fileURLToPath(new URL("../../bin/walahead-restore", import.meta.url));

/** Its default for --jobs. */
export const RESTORE_JOBS = 32;

export const usesWalaheadRestore = (command: string | undefined): boolean =>
  command?.includes("walahead-restore ") ?? false;

/** One word to the shell, after the server has expanded its % signs. */
const quoted = (text: string): string =>
  `"${text.replaceAll("%", "%%").replace(/["$`\\]/g, "\\$&")}"`;

/** With the program's full path, since the server's PATH may lack it. */
export function throughWalaheadRestore(command: string, program = PROGRAM): string {
  return `${/^[\w./@+-]+$/.test(program) ? program : quoted(program)} %f %p ${quoted(command)}`;
}
