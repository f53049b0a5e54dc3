// Prometheus metrics for `follow`. Dashboards and alerts rely on these names: never change one.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Counter, Gauge, Registry } from "prom-client";
import { CAUSE_NAMES } from "../advice/causes.js";
import { WARNING_KINDS } from "../advice/warnings.js";
import { POSITION_SOURCES, type RestoreStatus, SERVER_STATES } from "../core/bindings/monitor.js";
import { messageOf, WalaheadError } from "../core/errors.js";
import { spelled } from "../core/spelled.js";
import { PHASE_NAMES } from "../status/progress.js";
import type { FollowEvent, FollowStatus } from "./follow-status.js";

type Figure = [name: string, help: string, value: (status: FollowStatus) => number];
type Choice = [
  name: string,
  help: string,
  label: string,
  values: readonly string[],
  chosen: (status: FollowStatus) => string[],
];

const restore =
  (figure: keyof RestoreStatus) =>
  (status: FollowStatus): number =>
    status.restore?.[figure] ?? 0;

const COUNTERS: Figure[] = [
  ["warmed_blocks_total", "Blocks read because redo will need them.", (s) => s.blocks],
  ["cached_blocks_total", "Needed blocks that were cached already.", (s) => s.cachedBlocks],
  ["evicted_blocks_total", "Blocks evicted before redo used them.", (s) => s.evictedBlocks],
  ["released_blocks_total", "Blocks dropped from the cache to make room.", (s) => s.releasedBlocks],
  ["written_blocks_total", "Blocks whose write-back was started early.", (s) => s.writtenBlocks],
  ["reads_total", "Read requests, after merging.", (s) => s.reads],
  ["read_bytes_total", "Bytes read, bridged gaps included.", (s) => s.readBytes],
  ["failures_total", "Times that reading ahead failed and was begun again.", (s) => s.failures],
  ["fetches_total", "Runs of --restore-command that gave a segment.", (s) => s.fetches],
  ["failed_fetches_total", "Runs of --restore-command that did not.", (s) => s.failedFetches],
  ["restore_fetches_total", "Segments that walahead-restore fetched ahead.", restore("fetches")],
  ["restore_failed_fetches_total", "Its fetches that gave no segment.", restore("failedFetches")],
  ["restore_served_total", "Segments that the server got from its spool.", restore("served")],
  [
    "restore_own_runs_total",
    "Calls for which it ran the command as the server would.",
    restore("ownRuns"),
  ],
  ["restore_waits_total", "Served segments that the server had to wait for.", restore("waits")],
  ["restore_wait_seconds_total", "The time of those waits.", restore("waitSeconds")],
  ["restore_warmed_blocks_total", "Blocks that it read ahead.", restore("warmedBlocks")],
];

const GAUGES: Figure[] = [
  ["replay_lsn_bytes", "The replay position.", (s) => Number(s.replayLsn)],
  [
    "replay_lag_bytes",
    "WAL that a standby knows of and has not replayed; NaN unless it streams.",
    (s) => s.lagBytes ?? NaN,
  ],
  [
    "replay_lag_age_seconds",
    "How long ago the primary told its position; NaN if unknown.",
    (s) => s.lagAgeSeconds ?? NaN,
  ],
  [
    "streaming",
    "1 while a standby streams, 0 while it does not; otherwise NaN.",
    (s) => Number(s.streaming ?? NaN),
  ],
  ["end_lsn_bytes", "Where recovery ends; NaN if unknown.", (s) => Number(s.endLsn ?? NaN)],
  [
    "progress_ratio",
    "The share of recovery that is done; NaN if unknown.",
    (s) => (s.percent ?? NaN) / 100,
  ],
  ["eta_seconds", "Until it opens or has caught up; NaN if unknown.", (s) => s.etaSeconds ?? NaN],
  [
    "replay_bytes_per_second",
    "The rate of replay; NaN if unknown.",
    (s) => s.replayBytesPerSecond ?? NaN,
  ],
  ["ahead_bytes", "WAL beyond replay whose blocks have been asked for.", (s) => s.aheadBytes],
  ["pending_blocks", "Needed blocks that have not been asked for yet.", (s) => s.pendingBlocks],
  ["horizon_bytes", "The most page cache that may be filled ahead.", (s) => s.horizonBytes],
  ["timeline", "The timeline that is being replayed.", (s) => s.timeline],
  [
    "restore_active",
    "1 while walahead-restore supplies the server.",
    (s) => Number(s.restore !== null),
  ],
  ["restore_window_segments", "Segments that it aims to hold ahead.", restore("window")],
  ["restore_ready_segments", "Segments in its spool.", restore("ready")],
  ["restore_spool_bytes", "Their size.", restore("spoolBytes")],
  ["restore_running_fetches", "Its fetches under way.", restore("running")],
  [
    "restore_fetch_seconds",
    "The median time of its latest fetches; NaN if unknown.",
    (s) => s.restore?.fetchSeconds ?? NaN,
  ],
];

const CHOICES: Choice[] = [
  [
    "server_state",
    "1 for the state that the server is in.",
    "state",
    SERVER_STATES,
    (s) => [s.state],
  ],
  [
    "position_source",
    "1 for where the replay position comes from.",
    "source",
    POSITION_SOURCES,
    (s) => [s.source],
  ],
  [
    "phase",
    "1 for the phase that the server is in.",
    "phase",
    Object.keys(PHASE_NAMES),
    (s) => [s.phase],
  ],
  [
    "cause",
    "1 for what holds replay back most.",
    "cause",
    Object.keys(CAUSE_NAMES),
    (s) => (s.cause ? [s.cause] : []),
  ],
  ["warning", "1 while that condition holds.", "kind", WARNING_KINDS, (s) => s.warnings],
];

function makeRegistry(status: () => FollowStatus): Registry {
  const registry = new Registry();
  const common = (name: string, help: string) => ({
    name: `walahead_${name}`,
    help,
    registers: [registry],
  });
  for (const [name, help, value] of COUNTERS) {
    new Counter({
      ...common(name, help),
      collect() {
        this.reset();
        this.inc(value(status()));
      },
    });
  }
  for (const [name, help, value] of GAUGES) {
    new Gauge({
      ...common(name, help),
      collect() {
        this.set(value(status()));
      },
    });
  }
  for (const [name, help, label, values, chosen] of CHOICES) {
    new Gauge({
      ...common(name, help),
      labelNames: [label],
      collect() {
        const now = chosen(status());
        for (const value of values) this.set({ [label]: value }, Number(now.includes(value)));
      },
    });
  }
  return registry;
}

/** Resolves, once it listens, with a function that stops it. */
export async function serveMetrics(
  { port, host = "127.0.0.1" }: { port: number; host?: string },
  status: () => FollowStatus,
  onEvent: (event: FollowEvent) => void,
): Promise<() => Promise<void>> {
  const registry = makeRegistry(status);
  const server = createServer(async (request, response) => {
    if (request.url?.split("?")[0] !== "/metrics") {
      return void response.writeHead(404).end("The metrics are at /metrics.\n");
    }
    const text = await registry.metrics();
    response.writeHead(200, { "Content-Type": registry.contentType }).end(text);
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    throw new WalaheadError(
      "IO",
      `could not serve metrics on ${host}, port ${port}: ${messageOf(cause)}. ` +
        spelled`Choose another --metrics-port or --metrics-host.`,
      { cause },
    );
  }
  // A failure to accept one scrape must not end the process.
  server.on("error", () => {});
  const address = `${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  onEvent({ kind: "metrics", message: `metrics are at http://${address}/metrics` });
  return async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
}
