// The same WAL under one setting after another.

import type { Conditions, Policy, Prediction, Scenario } from "../core/bindings/simulate.js";
import { integer, listOf, type Parser, positive, reject, text } from "../core/options.js";
import { GB, MB } from "../core/units.js";
import { hashCapacity, MAX_CAPACITY } from "../embed/recent.js";
import { type CheckedPolicy, distinctOwn, nameOf } from "./own-policy.js";
import { serverSchema } from "./server.js";

export type SweepParameter = "window" | "io-concurrency" | "shared-buffers" | "iops";

export interface SweepPoint
  extends Pick<Prediction, "policy" | "counters" | "reads" | "readBytes" | "seconds"> {
  /** For `shared-buffers`, in bytes. For `window`, what the policy really holds. */
  value: number;
  /** Prefetches that read a page from the device which redo then did not use. */
  wastedPrefetches: number;
}

export interface Sweep {
  parameter: SweepParameter;
  points: SweepPoint[];
}

/** @internal */
export interface SweepRequest {
  parameter: SweepParameter;
  values: number[];
}

interface Dimension {
  parse: Parser<number>;
  defaults: number[];
  /** Those that the parameter has an effect on. */
  policies: Policy[];
  change(value: number, policy: Policy): Partial<Scenario>;
}

/**
 * The built-in policies that remember recent blocks.
 * @internal
 */
export const REMEMBERING: Policy[] = ["window", "window-fpw", "hash"];

/**
 * What the policy really holds when asked for these capacities, each once.
 * @internal
 */
export function capacitiesOf(policy: Policy, asked: number[]): number[] {
  return [...new Set(policy === "hash" ? asked.map(hashCapacity) : asked)];
}

const DIMENSIONS: Record<SweepParameter, Dimension> = {
  window: {
    parse: integer(1, MAX_CAPACITY),
    defaults: [1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096],
    policies: REMEMBERING,
    change: (entries, policy) => ({ policy: `${policy}:${entries}` as Policy }),
  },
  "io-concurrency": {
    parse: serverSchema.ioConcurrency,
    defaults: [1, 4, 10, 16, 32, 64, 256],
    policies: REMEMBERING,
    change: (ioConcurrency) => ({ ioConcurrency }),
  },
  "shared-buffers": {
    parse: serverSchema.sharedBuffers,
    defaults: [32 * MB, 128 * MB, 512 * MB, 2 * GB, 8 * GB],
    policies: ["off", "window", "merged"],
    change: (sharedBuffers) => ({ sharedBuffers }),
  },
  iops: {
    parse: positive,
    defaults: [500, 1000, 3000, 6000, 16_000, 64_000],
    policies: ["off", "window", "merged"],
    change: (iops) => ({ iops }),
  },
};

/** @internal */
export const WINDOW_SWEEP: SweepRequest = {
  parameter: "window",
  values: DIMENSIONS.window.defaults,
};

/**
 * "window,iops=500,3000" is two requests: a comma before a letter starts the next one.
 * @internal
 */
export const sweepRequests: Parser<SweepRequest[]> = (value, name) => {
  const joined = listOf(text)(value, name).join(",").toLowerCase();
  return joined.split(/,\s*(?=[a-z])/).map((request) => {
    const [, parameter = "", values] = /^([a-z-]+)(?:=(.*))?$/.exec(request) ?? [];
    if (!Object.hasOwn(DIMENSIONS, parameter)) {
      const names = Object.keys(DIMENSIONS).join(", ");
      reject(name, `one of ${names}, perhaps with values as in iops=500,3000`, request, true);
    }
    const { parse, defaults } = DIMENSIONS[parameter as SweepParameter];
    return {
      parameter: parameter as SweepParameter,
      values: values === undefined ? defaults : [...new Set(listOf(parse)(values, name))],
    };
  });
};

/**
 * `chosen` replaces the policies that the parameter is usually swept for, except for `window`,
 * which is itself a policy's capacity: there the caller's own are added to them.
 * @internal
 */
export function planSweep(
  request: SweepRequest,
  conditions: Conditions,
  chosen?: (Policy | CheckedPolicy)[],
) {
  const { parameter, values } = request;
  const { policies, change } = DIMENSIONS[parameter];
  const isCapacity = parameter === "window";
  const swept = isCapacity
    ? [...policies, ...distinctOwn(chosen).map(({ name }) => name)]
    : (chosen?.map(nameOf) ?? policies);
  const valuesOf = (policy: Policy) => (isCapacity ? capacitiesOf(policy, values) : values);
  const runs = values.flatMap((_, turn) =>
    swept.flatMap((policy) => {
      const value = valuesOf(policy)[turn];
      if (value === undefined) return [];
      const scenario: Scenario = { ...conditions, policy, ...change(value, policy) };
      return { value, policy, scenario };
    }),
  );
  return {
    scenarios: runs.map((run) => run.scenario),
    collect: (predictionOf: (scenario: Scenario) => Prediction): Sweep => ({
      parameter,
      points: runs.map(({ value, policy, scenario }) => {
        const { counters, reads, readBytes, seconds, wasted } = predictionOf(scenario);
        const wastedPrefetches = wasted.prefetches;
        return { value, policy, counters, wastedPrefetches, reads, readBytes, seconds };
      }),
    }),
  };
}
