import { resolve } from "node:path";
import { jobSchema } from "../core/job.js";
import { formatLsn } from "../core/lsn.js";
import {
  callback,
  checkOptions,
  flag,
  oneOf,
  optionError,
  pathList,
  required,
  secret,
  text,
} from "../core/options.js";
import { isOwnerOf, runChild } from "../core/owner.js";
import { asSystemError } from "../core/system-error.js";
import { resolveCluster } from "../postgres/cluster.js";
import { checkTarget, targetSchema } from "../postgres/target.js";
import { requireArchive } from "../wal/source.js";
import { runRecovery } from "./run.js";
import type { Listener, RecoverOptions, RecoverResult, Request } from "./types.js";

const schema = {
  pgdata: text,
  bindir: text,
  log: text,
  restoreCommand: secret,
  ...targetSchema,
  targetAction: oneOf("promote", "pause", "shutdown"),
  newTimeline: flag,
  dryRun: flag,
  wal: pathList,
  clusterRestoreCommand: flag,
  signal: jobSchema.signal,
  onWarning: jobSchema.onWarning,
  onVerbose: jobSchema.onVerbose,
  onStep: callback<NonNullable<RecoverOptions["onStep"]>>(),
  onStatus: callback<NonNullable<RecoverOptions["onStatus"]>>(),
};

/** @internal */
export function checkRequest(options: RecoverOptions): [Request, Listener] {
  const { signal, onWarning, onVerbose, onStep, onStatus, ...given } = checkOptions(
    options,
    schema,
  );
  checkTarget(given);
  if (given.clusterRestoreCommand && !given.dryRun)
    throw optionError(
      "clusterRestoreCommand",
      "is only for a dry run; a real one always uses that command",
    );
  if (given.restoreCommand && !/%f/.test(given.restoreCommand) !== !/%p/.test(given.restoreCommand))
    throw optionError(
      "restoreCommand",
      "needs both %f, the file to fetch, and %p, where to put it",
    );
  given.wal?.forEach(requireArchive);
  const request = {
    ...given,
    pgdata: resolve(required(given.pgdata, "pgdata")),
    bindir: given.bindir && resolve(given.bindir),
    log: given.log && resolve(given.log),
    wal: given.wal?.map((folder) => resolve(folder)) ?? [],
    targetXid: given.targetXid?.toString(),
    targetLsn: given.targetLsn === undefined ? undefined : formatLsn(given.targetLsn),
  };
  return [request, { signal, onWarning, onVerbose, onStep, onStatus }];
}

/**
 * Starts a cluster's server, or joins one that is recovering, and gets it open as soon as it can.
 * It resolves when the server has reached what was asked, and has its own configuration again.
 * After `signal`, the server goes on; another call finishes the job.
 */
export async function recover(options: RecoverOptions): Promise<RecoverResult> {
  const [request, listener] = checkRequest(options);
  const { signal, ...callbacks } = listener;
  if (!isOwnerOf(resolveCluster(request.pgdata)))
    return runChild("recover/child.js", request, callbacks, signal);
  return runRecovery(request, listener).catch((error) => {
    throw asSystemError(error);
  });
}
