// Can a prefetcher remember many more than 4 blocks without slowing its look-up?

import { cpus } from "node:os";
import type { LookUpTiming, Policy, Prediction } from "../core/bindings/simulate.js";
import { plural } from "../core/format.js";
import { ownManifest } from "../core/manifest.js";
import {
  checkOptions,
  integer,
  listOf,
  optionError,
  type Parsed,
  pathList,
  text,
} from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { MAX_CAPACITY } from "../embed/recent.js";
import type { Wal } from "../wal/source.js";
import { type AnalyzeOptions, analyzeSchema } from "./analyze-options.js";
import { listAssumptions } from "./assumptions.js";
import type { LookupPoint, LookupResult } from "./lookup-result.js";
import { type CheckedPolicy, nameOf } from "./own-policy.js";
import { prepareOutput, withCharts } from "./report/file.js";
import { openSubject, type Subject } from "./subject.js";
import { capacitiesOf, REMEMBERING } from "./sweeps.js";

/** `policy` has any of `window`, `window-fpw`, `hash` (the default is all three) and your own. */
export interface LookupOptions extends Omit<AnalyzeOptions, "sweep" | "html" | "maxCache"> {
  /** Up to 64 of them, each up to 4,194,304. Default: 4 to 128, and on to 65,536 in fours. */
  capacities?: readonly number[] | string;
  /** Timed passes to take the median of. Default 5. */
  repeat?: number;
  /** Writes a chart to this SVG file. */
  plot?: string;
}

const DEFAULT_CAPACITIES = [4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16_384, 65_536];
const MAX_CAPACITIES = 64;
const DEFAULT_REPEAT = 5;
/** With fewer, reading the clock and a cold processor cache show in the figure. */
const FEW_LOOKUPS = 10_000;

const { sweep: _sweep, html: _html, maxCache: _maxCache, ...shared } = analyzeSchema;
const schema = {
  ...shared,
  capacities: listOf(integer(1, MAX_CAPACITY)),
  repeat: integer(1, 1000),
  plot: text,
};
type Checked = Parsed<typeof schema>;

interface Run {
  policy: Policy | CheckedPolicy;
  capacity: number;
}

function planRuns({ policy: policies = REMEMBERING, capacities = DEFAULT_CAPACITIES }: Checked) {
  if (capacities.length > MAX_CAPACITIES) {
    throw optionError("capacities", `may have ${MAX_CAPACITIES} values, not ${capacities.length}`);
  }
  const byName = new Map(
    policies.map((policy) => [typeof policy === "string" ? policy : policy.name, policy]),
  );
  const sorted = capacities.toSorted((a, b) => a - b);
  return [...byName].flatMap(([name, policy]): Run[] => {
    if (typeof policy === "string" && !REMEMBERING.includes(policy)) {
      const wanted = `${REMEMBERING.join(", ")} or one of your own, with no capacity`;
      throw optionError("policy", `must be ${wanted}, not '${policy}'`);
    }
    return capacitiesOf(name, sorted).map((capacity) => ({ policy, capacity }));
  });
}

const scenarioName = ({ policy, capacity }: Run): Policy =>
  typeof policy === "string" ? `${policy}:${capacity}` : nameOf({ ...policy, capacity });

/** The two windows search alike, so they share a timing. */
const structureOf = ({ policy, capacity }: Run): string[] =>
  typeof policy === "string" ? [`${policy === "hash" ? "hash" : "window"}:${capacity}`] : [];

function costOf({ samples, ...timing }: LookUpTiming, lookups: number): LookupPoint["cost"] {
  const sorted = samples.toSorted((a, b) => a - b);
  const nsPerLookup = sorted[(sorted.length - 1) >> 1] as number;
  const nsRange: [number, number] = [Math.min(...samples), Math.max(...samples)];
  const spread = (nsRange[1] - nsRange[0]) / (nsPerLookup || 1);
  return { nsPerLookup, spread, nsRange, seconds: (nsPerLookup * lookups) / 1e9, ...timing };
}

function pointOf(run: Run, prediction: Prediction, timing?: LookUpTiming): LookupPoint {
  const { policy, capacity } = run;
  const { counters, reads, readBytes, wasted, seconds } = prediction;
  const overwrites = typeof policy === "string" ? policy !== "window" : policy.rememberOverwrites;
  // The few that end as skip_new cannot be told from the filtered ones, which are not looked up.
  const lookups =
    counters.prefetch +
    counters.hit +
    counters.skipRep +
    (overwrites ? counters.skipFpw + counters.skipInit : 0);
  const cost = timing ? costOf(timing, lookups) : null;
  return {
    policy: typeof policy === "string" ? policy : policy.name,
    capacity,
    counters,
    wastedPrefetches: wasted.prefetches,
    reads,
    readBytes,
    lookups,
    cost,
    seconds: seconds + (cost?.seconds ?? 0),
  };
}

async function compare(
  subject: Subject,
  runs: Run[],
  wal: Wal,
  options: Checked,
): Promise<LookupResult> {
  const { model, surveyed, conditions, range } = subject;
  const { repeat = DEFAULT_REPEAT } = options;
  const structures = [...new Set(runs.flatMap(structureOf))];
  const timings = await model.timeLookUps(structures, repeat);
  const scenarioOf = (run: Run) => ({ ...conditions, policy: scenarioName(run) });
  const unprefetched = { ...conditions, policy: "off" };
  const predictionOf = await model.predict([unprefetched, ...runs.map(scenarioOf)]);
  const { reads, readBytes, seconds } = predictionOf(unprefetched);
  const points = runs.map((run) => {
    const [structure = ""] = structureOf(run);
    return pointOf(run, predictionOf(scenarioOf(run)), timings[structures.indexOf(structure)]);
  });

  const most = Math.max(...points.map(({ lookups }) => lookups));
  if (most < FEW_LOOKUPS) {
    options.onWarning?.(
      `the prefetcher makes only ${plural(most, "look-up")} here, so their cost is rough. Give a longer range.`,
    );
  }
  const cpu = cpus()[0]?.model ?? null;
  const madeFrom = {
    walahead: ownManifest().version,
    wal: pathList(wal, "wal"),
    pgdata: options.pgdata ?? null,
    cpu,
  };
  const method =
    `Look-ups are timed on ${cpu ?? "this machine"}, over this WAL's blocks, as the ` +
    `median of ${plural(repeat, "round")}. Their total is added to redo's predicted time.`;
  const assumptions = [...range, ...listAssumptions(subject, options), method];
  return {
    ...surveyed,
    points,
    off: { reads, readBytes, seconds },
    madeFrom,
    conditions,
    assumptions,
  };
}

/**
 * For each way to remember recent blocks, at each capacity: the prefetches that it wastes on this
 * WAL, what a look-up costs on this machine, and the predicted time of redo.
 */
export async function lookup(wal: Wal, options?: LookupOptions): Promise<LookupResult> {
  const checked = checkOptions(options, schema);
  const runs = planRuns(checked);
  const { plot } = checked;
  if (plot && !/\.svg$|^\/dev\/|^-$/i.test(plot))
    throw optionError("plot", "must name an .svg file");
  const write = plot && prepareOutput(plot, "plot", wal, checked);
  const chart = plot && (await withCharts(import("./report/lookup-plot.js"), spelled`--plot`));
  const subject = await openSubject(wal, checked);
  const result = await compare(subject, runs, wal, checked).finally(subject.close);
  if (write && chart) await write(chart.lookupPlot(result));
  return result;
}
