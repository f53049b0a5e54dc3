// The result as a text file for node_exporter. Alerts rely on these names: never change one.

import { Gauge, Registry } from "prom-client";
import type { VerifyResult } from "./types.js";

const seconds = (time: string | null): number => Date.parse(time ?? "") / 1000;

const GAUGES: [name: string, help: string, value: (result: VerifyResult) => number][] = [
  ["ok", "1 if the backup can be restored, and otherwise 0.", ({ ok }) => Number(ok)],
  ["problems", "The problems that were found.", ({ problems }) => problems.length],
  ["timestamp_seconds", "When it was checked.", () => Date.now() / 1000],
  [
    "earliest_timestamp_seconds",
    "The earliest time to restore to.",
    (r) => seconds(r.earliestTime),
  ],
  [
    "latest_timestamp_seconds",
    "The last transaction that a restore has.",
    (r) => seconds(r.latestTime),
  ],
  ["restore_seconds", "The predicted time of recovery.", (r) => r.secondsUntilOpen ?? Number.NaN],
];

/** `backup` is the path as it was given, which stays the same when a newer backup is found there. */
export function metricsOf(result: VerifyResult, backup: string): Promise<string> {
  const registry = new Registry();
  for (const [name, help, value] of GAUGES) {
    const options = {
      name: `walahead_verify_${name}`,
      help,
      labelNames: ["backup"],
      registers: [registry],
    };
    new Gauge(options).set({ backup }, value(result));
  }
  return registry.metrics();
}
