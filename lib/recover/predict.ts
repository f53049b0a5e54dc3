// The time that a dry run predicts.

import { messageOf, WalaheadError } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { analyze } from "../simulate/analyze.js";
import type { Cluster } from "./cluster.js";
import { needsRecovery, type Plan } from "./plan.js";
import type { Listener, RecoverResult, Request } from "./types.js";

export async function predict(
  cluster: Cluster,
  plan: Plan,
  {
    wal,
    restoreCommand,
    clusterRestoreCommand,
    targetTime,
    targetXid,
    targetName,
    targetLsn,
  }: Request,
  { signal, onWarning, onVerbose }: Listener,
): Promise<Pick<RecoverResult, "seconds" | "next">> {
  const { pgdata, recovery } = cluster;
  if (!needsRecovery(cluster))
    return { seconds: null, next: "The cluster was shut down cleanly, and needs no recovery." };
  const usesArchive = recovery.restores && recovery.fetches;
  const archive =
    wal.length > 0 || !usesArchive
      ? {}
      : restoreCommand
        ? { restoreCommand }
        : { clusterRestoreCommand };
  // A command may cost money, or take its files out of the archive.
  if ("clusterRestoreCommand" in archive && !clusterRestoreCommand) {
    const next = spelled`The time is unknown, since a dry run does not run the cluster's restore_command. Add --cluster-restore-command to allow that, or name the archive's folder with --wal.`;
    return { seconds: null, next };
  }
  try {
    const options = {
      ...archive,
      end: targetLsn,
      policy: "off",
      disk: "measure",
      signal,
      onWarning,
      onVerbose,
    } as const;
    const { now, steps } = (await analyze([pgdata, ...wal], options)).advice;
    const { total, checkpoint } =
      steps.find(({ action }) => ["recover", "follow"].includes(action))?.seconds ?? now;
    const caveats = [
      usesArchive && "The time leaves out any wait for the archive.",
      (targetTime ?? targetXid ?? targetName) &&
        "It is for all of the WAL, so the target comes sooner.",
    ];
    const waitsForCheckpoint = plan.outcome === "open" && !plan.shortcut;
    return {
      seconds: total - checkpoint + (waitsForCheckpoint ? checkpoint || now.checkpoint : 0),
      next: caveats.filter(Boolean).join(" ") || null,
    };
  } catch (error) {
    if (
      !(error instanceof WalaheadError) ||
      ["ABORTED", "WILL_NOT_OPEN", "WAL_MISSING", "WAL_DAMAGED"].includes(error.code)
    )
      throw error;
    return { seconds: null, next: `The time is unknown: ${messageOf(error)}` };
  }
}
