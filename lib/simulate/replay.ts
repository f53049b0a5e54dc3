import { tmpdir } from "node:os";
import { addon } from "../core/addon.js";
import type { LeastReads, NativeRun, PolicyRun, ReplayResult } from "../core/bindings/simulate.js";
import { type Policy, policyKinds } from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { type DiskOptions, diskFigures, diskSchema } from "../core/disk.js";
import { runJob } from "../core/job.js";
import {
  checkOptions,
  flag,
  integer,
  oneOf,
  optionError,
  type Parsed,
  type Size,
  size,
  text,
} from "../core/options.js";
import { MB } from "../core/units.js";
import { readControl } from "../postgres/control.js";
import { readRecoverySettings } from "../postgres/settings.js";
import { type Assuming, assuming, clusterIn } from "../wal/from-cluster.js";
import { Input } from "../wal/input.js";
import { sourceRequest, type Wal, type WalOptions, walSchema } from "../wal/source.js";
import { describeServer } from "./assumptions.js";
import { distinctOwn, nameOf } from "./own-policy.js";
import { attended, PolicyBridge } from "./policy-bridge.js";
import { type ServerOptions, serverSchema, warnOfHashSizes } from "./server.js";

/** The disk options guide policy `merged`, which otherwise learns the disk as it goes. */
export interface ReplayOptions extends WalOptions, ServerOptions, DiskOptions {
  /** A folder on the storage to measure. Default: `TMPDIR`, or else /var/tmp. */
  scratch?: string;
  /** Refuses a replay that needs more scratch space than this. Default 16GB. */
  maxScratch?: Size;
  /** How prefetches are made. Default `"fadvise"`, as the server does. */
  engine?: "fadvise" | "pread";
  /** Bypasses the page cache with O_DIRECT, using the `pread` engine. */
  direct?: boolean;
  /** Starts each run with the files cached, instead of evicted. */
  warmCache?: boolean;
  /** Decodes on a second thread. Default: where there are two cores. */
  pipeline?: boolean;
  /** Runs each policy this often, and reports the run with the median time. Default 1. */
  repeat?: number;
  /** How much `merged` may warm ahead of replay. Default 1GB. */
  maxCache?: Size;
}

const schema = {
  ...walSchema,
  ...serverSchema,
  ...diskSchema,
  scratch: text,
  maxScratch: size(1),
  engine: oneOf("fadvise", "pread"),
  direct: flag,
  warmCache: flag,
  pipeline: flag,
  repeat: integer(1, 1000),
  maxCache: size(MB),
};

/** What the caller leaves open comes from the cluster's files, if there is one. */
function withServerSettings<Request extends SourceRequest & Assuming & Parsed<typeof serverSchema>>(
  request: Request,
): Request {
  const { assumptions, assumeVersion } = request;
  const pgdata = clusterIn(request);
  if (!pgdata || !assumptions) return request;
  const files = readRecoverySettings(pgdata, readControl(pgdata, assumeVersion).version);
  const settings = {
    sharedBuffers: request.sharedBuffers ?? files.sharedBuffers,
    ioConcurrency: request.ioConcurrency ?? files.ioConcurrency,
    decodeBuffer: request.decodeBuffer ?? files.decodeBuffer,
  };
  const server = describeServer(settings, files.areKnown ? "the cluster's files" : undefined);
  return { ...request, ...settings, assumptions: [...assumptions, server] };
}

function medianRun(policy: Policy, runs: NativeRun[], least: LeastReads): PolicyRun {
  const median = runs.toSorted((a, b) => a.seconds - b.seconds)[
    (runs.length - 1) >> 1
  ] as NativeRun;
  return { policy, ...median, least, samples: runs.map((run) => run.seconds) };
}

/**
 * Replays the WAL's I/O on real storage under each policy, in scratch files that are removed
 * afterwards. It does no logical redo, and never writes to a cluster.
 */
export async function replay(wal: Wal, options?: ReplayOptions): Promise<ReplayResult> {
  const checked = checkOptions(options, schema);
  if (checked.direct && checked.engine === "fadvise") {
    throw optionError("direct", "needs the pread engine, since fadvise works on the page cache");
  }

  const given = sourceRequest(wal, {
    repeat: 1,
    // /tmp is often in memory.
    scratch: process.env.TMPDIR ? tmpdir() : "/var/tmp",
    ...checked,
    policy: checked.policy?.map(nameOf) ?? [...policyKinds],
    ...diskFigures(checked),
    fetchSeconds: (checked.fetchTime ?? 0) / 1000,
  });
  const request = withServerSettings(given);
  warnOfHashSizes(checked);
  const bridge = PolicyBridge.open(distinctOwn(checked.policy));
  const { runs, least, ...result } = await new Input(request)
    .use((opened) =>
      runJob(
        attended(bridge, (own) => addon().replay(opened, own)),
        checked,
      ),
    )
    .finally(() => bridge?.close());
  const policies = request.policy.map((policy, i) => medianRun(policy, runs[i] ?? [], least));
  return assuming({ ...result, policies }, request);
}
