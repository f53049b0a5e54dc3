// The native model: WAL that has been read once, and can be recovered under any scenario.

import { addon } from "../core/addon.js";
import type { Decision, Prediction, Scenario, Surveyed } from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { NativeObject } from "../core/handle.js";
import { type JobOptions, runJob } from "../core/job.js";

/** @internal */
export class Model extends NativeObject {
  readonly #job: JobOptions;

  constructor(job: JobOptions) {
    super(addon().createModel());
    this.#job = job;
  }

  /** Reads the WAL, in place of any that was read before. `systemId` is "0" if it has none. */
  load(request: SourceRequest): Promise<Surveyed & { systemId: string }> {
    return runJob(() => addon().loadModel(this.handle, request), this.#job);
  }

  /** Runs each distinct scenario once, and returns a function that finds its prediction. */
  async predict(scenarios: Scenario[]): Promise<(scenario: Scenario) => Prediction> {
    const keyOf = (scenario: Scenario) => JSON.stringify(Object.entries(scenario).sort());
    const distinct = new Map(scenarios.map((scenario) => [keyOf(scenario), scenario]));
    const start = () => addon().predict(this.handle, [...distinct.values()]);
    const results = await runJob(start, this.#job);
    const byKey = new Map([...distinct.keys()].map((key, index) => [key, results[index]]));
    return (scenario) => ({ policy: scenario.policy, ...byKey.get(keyOf(scenario)) }) as Prediction;
  }

  async *decisions(scenario: Scenario): AsyncGenerator<Decision[]> {
    for (let first: Scenario | undefined = scenario; ; first = undefined) {
      const start = () => addon().nextDecisions(this.handle, first);
      const batch = await runJob(start, this.#job);
      if (batch.length === 0) return;
      yield batch.map((decision) => ({ policy: scenario.policy, ...decision }));
    }
  }
}
