// The restore_command that runs another one through walahead-restore.

import { fileURLToPath } from "node:url";
import { addon } from "../core/addon.js";
import { shellWord } from "../core/format.js";

export const RESTORE_PROGRAM = fileURLToPath(
  new URL("../../bin/walahead-restore", import.meta.url),
);

/** Its default for --jobs. */
export const RESTORE_JOBS = 32;

/** With the program's full path, since the server's PATH may lack it. */
export const throughWalaheadRestore = (command: string, program = RESTORE_PROGRAM): string =>
  addon().wrapRestoreCommand(command, program);

/** For a shell: prints that setting for a cluster's present command. */
export const printLineFor = (pgdata: string): string =>
  `${shellWord(RESTORE_PROGRAM)} --print-line ${shellWord(pgdata)}`;
