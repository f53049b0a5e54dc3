import { resolve } from "node:path";
import { jobSchema } from "../core/job.js";
import {
  checkOptions,
  duration,
  flag,
  optionError,
  type Parsed,
  required,
  size,
  text,
} from "../core/options.js";
import { runChild } from "../core/owner.js";
import { spelled } from "../core/spelled.js";
import { asSystemError } from "../core/system-error.js";
import { clusterPath } from "../postgres/cluster.js";
import { dsn } from "../postgres/connection.js";
import type { FileRequest, Outcome, PreallocateOptions, PreallocateResult } from "./types.js";
import { viaServer } from "./via-server.js";

const schema = {
  ...jobSchema,
  pgdata: clusterPath,
  size: size(1),
  configFile: text,
  status: flag,
  reclaim: flag,
  viaServer: flag,
  dsn,
  wait: duration,
  dryRun: flag,
};

function checkCombination(options: Parsed<typeof schema>): void {
  const [mode, another] = (["status", "reclaim", "viaServer"] as const).filter((m) => options[m]);
  if (another) throw optionError(another, `cannot be combined with ${mode}`);
  if (options.size !== undefined && (mode === "status" || mode === "reclaim")) {
    throw optionError("size", `has no meaning for ${mode}, which covers the whole reserve`);
  }
  for (const name of ["dsn", "wait"] as const) {
    if (options[name] !== undefined && mode !== "viaServer") {
      throw optionError(name, spelled`is only for working through a running server (--via-server)`);
    }
  }
}

/**
 * Creates the WAL segments that follow a primary's current one, so that a burst of writes need not
 * wait for them. Also counts them (`status`) and removes them (`reclaim`).
 */
export async function preallocate(options: PreallocateOptions): Promise<PreallocateResult> {
  const checked = checkOptions(options, schema);
  checkCombination(checked);
  const {
    pgdata,
    size,
    configFile,
    dryRun = false,
    signal,
    onProgress,
    onWarning,
    onVerbose,
  } = checked;
  const action = checked.status ? "status" : checked.reclaim ? "reclaim" : "create";
  const started = performance.now();
  const onFiles = (request: FileRequest) =>
    runChild<Outcome>("prealloc/child.js", request, { onProgress, onWarning, onVerbose }, signal);
  const work = checked.viaServer
    ? viaServer(checked)
    : onFiles({ action, pgdata: resolve(required(pgdata, "pgdata")), size, configFile, dryRun });
  const outcome = await work.catch((error) => {
    throw asSystemError(error);
  });
  return { action, dryRun, ...outcome, seconds: (performance.now() - started) / 1000 };
}
