import type { PolicyRun, ReplayResult } from "../../core/bindings/simulate.js";
import { formatSeconds, plural } from "../../core/format.js";
import type { ReplayOptions } from "../../simulate/replay.js";
import { describeRange } from "../../wal/describe-range.js";
import { renderPolicies } from "./policies.js";
import { renderTable } from "./table.js";

/** Two runs whose times are closer than this ratio may well swap places the next time. */
const NOISE = 1.15;

function compareTimes(runs: PolicyRun[]): string {
  const ranked = runs.toSorted((a, b) => a.seconds - b.seconds);
  const [fastest, slowest] = [ranked[0], ranked.at(-1)] as [PolicyRun, PolicyRun];
  const ratio = slowest.seconds / fastest.seconds;
  return ratio < NOISE
    ? "On this disk the policies took about the same time."
    : `On this disk "${fastest.policy}" was the fastest: ${ratio.toFixed(1)} times as fast as "${slowest.policy}".`;
}

const POLICY_WORDS = new Map(
  Object.entries({
    off: "PostgreSQL with recovery_prefetch off",
    window: "PostgreSQL's own prefetcher",
    "window-fpw": "PostgreSQL's prefetcher with a proposed fix",
    hash: "PostgreSQL's prefetcher with a hash table",
    merged: "walahead's read-ahead",
  }),
);

const describePolicy = (policy: string): string =>
  `${POLICY_WORDS.get(policy.replace(/:.*/, "")) ?? "your own policy"} ("${policy}")`;

/** A few words on what the table shows. */
export function conclude(runs: PolicyRun[]): string {
  const [first] = runs as [PolicyRun];
  if (runs.length === 1) {
    const reads =
      first.reads === null ? "" : ` and read from the disk ${plural(first.reads, "time")}`;
    return `Under the policy "${first.policy}", replay took ${formatSeconds(first.seconds)}${reads}.`;
  }
  const ranked = runs.toSorted((a, b) => (a.reads ?? 0) - (b.reads ?? 0));
  const [fewest, most] = [ranked[0], ranked.at(-1)] as [PolicyRun, PolicyRun];
  if (most.reads === null || fewest.reads === null)
    return `This file system does not count its reads. ${compareTimes(runs)}`;
  if (most.reads <= fewest.reads * NOISE)
    return `All policies read from the disk about as often. ${compareTimes(runs)}`;
  return (
    `To replay the same WAL, ${describePolicy(most.policy)} read from the disk ${plural(most.reads, "time")},\n` +
    `and ${describePolicy(fewest.policy)} only ${plural(fewest.reads, "time")}.\n${compareTimes(runs)}`
  );
}

export function renderReplay(result: ReplayResult, { assumeSizes }: ReplayOptions): string {
  const lines = [describeRange(result), ...(result.assumptions ?? [])];
  if (result.sizesInferred) {
    const when = assumeSizes === "grown" ? "after a crash" : "on a standby";
    lines.push(
      `Relation sizes are inferred from the WAL, as ${when}; --pgdata gives the real ones.`,
    );
  }
  lines.push("", renderPolicies(result.policies), "", conclude(result.policies));
  if (new Set(result.policies.map((run) => run.digest)).size > 1) {
    lines.push(
      "The policies left different pages behind: the storage lost a write, or walahead has a bug.",
    );
  }
  return lines.join("\n");
}

/** Each side's busy and waiting time. */
export function renderThreads({ policies }: ReplayResult): string {
  return renderTable(
    ["policy", "decoder busy", "waiting", "applier busy", "waiting"],
    policies.map(({ policy, threads: t }) => [
      policy,
      ...[
        t.producerBusySeconds,
        t.producerWaitSeconds,
        t.consumerBusySeconds,
        t.consumerWaitSeconds,
      ].map(formatSeconds),
    ]),
  );
}
