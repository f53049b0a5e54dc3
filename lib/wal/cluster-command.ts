// A cluster's own restore_command, for a reader that has been asked to run it.

import { realpathSync, statSync } from "node:fs";
import { addon } from "../core/addon.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { WalaheadError } from "../core/errors.js";
import { optionError } from "../core/options.js";
import { settingValue } from "../postgres/settings.js";

export interface WithClusterCommand {
  /** Fetches segments with the cluster's own `restore_command`, run as its server would run it. */
  clusterRestoreCommand?: boolean;
}

export function checkClusterCommand(
  options: WithClusterCommand & Pick<SourceRequest, "restoreCommand">,
): void {
  if (options.clusterRestoreCommand && options.restoreCommand !== undefined) {
    throw optionError("clusterRestoreCommand", "cannot be given with another restore command");
  }
}

export function clusterCommand(
  pgdata: string,
  { all, gap }: RecoverySettings,
): Pick<SourceRequest, "restoreCommand" | "restorePgdata"> {
  const setting = settingValue(all, "restore_command");
  if (setting === "") {
    throw new WalaheadError(
      "NOT_FOUND",
      `${pgdata} has no restore_command. ${gap ?? "Give one with --restore-command."}`,
    );
  }
  if (![0, statSync(pgdata).uid].includes(process.geteuid?.() ?? -1)) {
    throw new WalaheadError(
      "REFUSED",
      `the restore_command of ${pgdata} is for that folder's owner to run. Run this as that user.`,
    );
  }
  // walahead-restore would start to supply a server that is not there.
  const restoreCommand = addon().unwrapRestoreCommand(setting) ?? setting;
  return { restoreCommand, restorePgdata: realpathSync(pgdata) };
}
