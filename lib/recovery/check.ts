// `follow --check`: watches the startup process as `status` does, and says whether `follow` would help.

import { type JobOptions, jobSchema } from "../core/job.js";
import { checkOptions, type Duration, duration, required } from "../core/options.js";
import { DIRECT_IO_WARNING } from "../postgres/direct-io.js";
import type { ServerState } from "../postgres/watch.js";
import type { Cause } from "../status/causes.js";
import { Estimator } from "../status/estimator.js";
import { Watching } from "../status/watching.js";
import { type FollowOptions, followSchema } from "./follow.js";

/** The kinds of cause that `--check` has always told apart. */
export type CauseKind =
  "reads" | "writes" | "cpu" | "wal-supply" | "conflict" | "pause" | "apply-delay" | "unknown";

export interface CheckOptions
  extends Pick<FollowOptions, "pgdata" | "dsn" | "assumeVersion">,
    JobOptions {
  /** How long to watch. Default 3s. */
  checkTime?: Duration;
}

export interface CheckResult {
  state: ServerState;
  /** Both are null if the server was not recovering. `detail` is the cause as `status` names it. */
  cause: CauseKind | null;
  detail: Cause | null;
  /** The fraction of the time that went to each. */
  shares: Partial<Record<CauseKind, number>>;
  followHelps: boolean;
  culpritPid: number | null;
  remedy: string | null;
  replayLsn: bigint;
  /** As in `status`. */
  lagBytes: number | null;
  /** Null without SQL, which alone is exact enough. */
  replayBytesPerSecond: number | null;
}

const DEFAULT_CHECK_MS = 3000;
/** Enough to tell what the WAL at hand does. */
const FORECAST_SECONDS = 0.2;

const KINDS: Record<Cause, CauseKind> = {
  reads: "reads",
  "other-reads": "reads",
  writes: "writes",
  "data-sync": "writes",
  checkpoint: "writes",
  cpu: "cpu",
  "buffer-scans": "cpu",
  "wal-reads": "wal-supply",
  archive: "wal-supply",
  "not-streaming": "wal-supply",
  "caught-up": "wal-supply",
  stream: "wal-supply",
  conflict: "conflict",
  pause: "pause",
  frozen: "pause",
  "apply-delay": "apply-delay",
  unknown: "unknown",
};

function summarize({ observer }: Watching, estimator: Estimator): CheckResult {
  const { state, position, source, directIo } = observer.seen;
  const { cause, culpritPid, remedy, lagBytes, replayBytesPerSecond } = estimator.progress();
  const shares: CheckResult["shares"] = {};
  for (const [each, share] of observer.looks.shares()) {
    shares[KINDS[each]] = (shares[KINDS[each]] ?? 0) + share;
  }
  return {
    ...{ state, cause: cause && KINDS[cause], detail: cause, shares },
    followHelps: cause === "reads" && !directIo,
    ...{ culpritPid, remedy, replayLsn: position, lagBytes },
    replayBytesPerSecond: source === "sql" ? replayBytesPerSecond : null,
  };
}

const schema = {
  pgdata: followSchema.pgdata,
  dsn: followSchema.dsn,
  assumeVersion: followSchema.assumeVersion,
  checkTime: duration,
  ...jobSchema,
};

/** Only watches: it reads no data file. */
export async function checkReplay(options: CheckOptions): Promise<CheckResult> {
  const { checkTime = DEFAULT_CHECK_MS, ...checked } = checkOptions(options, schema);
  const { onWarning } = checked;
  const pgdata = required(checked.pgdata, "pgdata");
  return Watching.during({ ...checked, pgdata }, async (watching) => {
    const { observer, watch } = watching;
    await watching.lookClosely(checkTime);
    const estimator = new Estimator(observer, {
      ...checked,
      pgdata,
      wal: [],
      budgetSeconds: FORECAST_SECONDS,
    });
    await estimator.renew();
    if (watch.session.refusal) onWarning?.(watch.session.refusal);
    if (observer.seen.directIo) onWarning?.(DIRECT_IO_WARNING);
    return summarize(watching, estimator);
  });
}
