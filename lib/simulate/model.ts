// The native model: WAL that has been read once, and can be recovered under any scenario.

import { addon } from "../core/addon.js";
import type { ObstacleQuery } from "../core/bindings/server.js";
import type {
  Conditions,
  Decision,
  FioLog,
  LeastIo,
  LookUpTiming,
  Prediction,
  RelationId,
  Scenario,
  Surveyed,
} from "../core/bindings/simulate.js";
import type { SourceRequest } from "../core/bindings/wal.js";
import { NativeObject } from "../core/handle.js";
import { type JobOptions, runJob } from "../core/job.js";
import { Input } from "../wal/input.js";
import type { CheckedPolicy } from "./own-policy.js";
import { attended, PolicyBridge } from "./policy-bridge.js";

/** @internal */
export class Model extends NativeObject {
  readonly #job: JobOptions;
  readonly #bridge: PolicyBridge | undefined;
  readonly #predicted = new Map<string, Omit<Prediction, "policy"> | undefined>();
  /** Open for as long as the model is, which may read the WAL again. */
  #input: { close(): void } | undefined;

  constructor(job: JobOptions, own: CheckedPolicy[]) {
    super(addon().createModel());
    this.#job = job;
    this.#bridge = PolicyBridge.open(own);
  }

  /** Reads the WAL, in place of any that was read before. `systemId` is "0" if it has none. */
  async load(
    request: SourceRequest & { mustOpen?: ObstacleQuery },
  ): Promise<Surveyed & { systemId: string }> {
    this.#predicted.clear();
    this.#input?.close();
    const input = new Input({ ...this.#job, ...request });
    this.#input = input;
    const opened = await input.open();
    return runJob(() => addon().loadModel(this.handle, opened), this.#job);
  }

  override close(): void {
    super.close();
    this.#bridge?.close();
    this.#input?.close();
  }

  /** Runs each distinct scenario once, and returns a function that finds its prediction. */
  async predict(scenarios: Scenario[]): Promise<(scenario: Scenario) => Prediction> {
    const keyOf = (scenario: Scenario) => JSON.stringify(Object.entries(scenario).sort());
    const fresh = new Map(scenarios.map((scenario) => [keyOf(scenario), scenario]));
    for (const key of this.#predicted.keys()) fresh.delete(key);
    const results = await runJob(
      attended(this.#bridge, (bridge) => addon().predict(this.handle, [...fresh.values()], bridge)),
      this.#job,
    );
    for (const [index, key] of [...fresh.keys()].entries())
      this.#predicted.set(key, results[index]);
    return (scenario) =>
      ({ policy: scenario.policy, ...this.#predicted.get(keyOf(scenario)) }) as Prediction;
  }

  addNames(relations: RelationId[]): void {
    for (const relation of relations) {
      const name = addon().relationName(this.handle, relation);
      if (name !== null) relation.name = name;
    }
  }

  timeLookUps(structures: string[], repeat: number): Promise<LookUpTiming[]> {
    return runJob(() => addon().timeLookUps(this.handle, structures, repeat), this.#job);
  }

  leastIo(conditions: Conditions, maxGap = 0): Promise<LeastIo> {
    const start = () => addon().leastIo(this.handle, { ...conditions, policy: "off" }, maxGap);
    return runJob(start, this.#job);
  }

  writeFioLog(scenario: Scenario, output: string): Promise<FioLog> {
    return runJob(
      attended(this.#bridge, (bridge) =>
        addon().writeFioLog(this.handle, scenario, output, bridge),
      ),
      this.#job,
    );
  }

  async *decisions(scenario: Scenario): AsyncGenerator<Decision[]> {
    for (let first: Scenario | undefined = scenario; ; first = undefined) {
      const start = attended(
        this.#bridge,
        (bridge) => addon().nextDecisions(this.handle, first, bridge),
        { brief: true },
      );
      const batch = await runJob(start, this.#job);
      if (batch.length === 0) return;
      yield batch.map((decision) => ({ policy: scenario.policy, ...decision }));
    }
  }
}
