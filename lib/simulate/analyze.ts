import type { Standing } from "../advice/remedies.js";
import { lookAhead } from "../advice/steps.js";
import { type Choices, explainSecondVerdict, judge } from "../advice/verdict.js";
import type { Conditions, Prediction, Scenario } from "../core/bindings/simulate.js";
import { type Policy, policyKinds } from "../core/bindings/simulate.js";
import { checkOptions } from "../core/options.js";
import { spelled } from "../core/spelled.js";
import { releaseOf } from "../postgres/releases.js";
import type { Wal } from "../wal/source.js";
import { type AnalyzeOptions, analyzeSchema, type Checked } from "./analyze-options.js";
import type { AnalyzeResult } from "./analyze-result.js";
import { listAssumptions } from "./assumptions.js";
import { nameOf } from "./own-policy.js";
import { prepareOutput, withCharts } from "./report/file.js";
import { openSubject, type Subject } from "./subject.js";
import { planSweep, WINDOW_SWEEP } from "./sweeps.js";

function planChoices(conditions: Conditions) {
  const under = (policy: Policy): Scenario => ({ ...conditions, policy });
  const [off, on, follow] = [under("off"), under("window"), under("merged")];
  return {
    // The planner takes longest, so it starts first.
    scenarios: [follow, on, off],
    collect: (predictionOf: (scenario: Scenario) => Prediction): Choices => ({
      off: predictionOf(off),
      on: predictionOf(on),
      follow: predictionOf(follow),
    }),
  };
}

function standingOf(
  { surveyed, conditions, cluster }: Subject,
  { disk }: Checked,
  prefetch: Choices,
): Standing {
  const prefetches =
    releaseOf(surveyed.version).hasPrefetcher && cluster.recoveryPrefetch !== "off";
  const scenario: Scenario = { ...conditions, policy: prefetches ? "window" : "off" };
  return {
    ...surveyed,
    ...cluster,
    scenario,
    prefetch,
    preset: disk === "measure" ? undefined : disk,
  };
}

async function predictAll(subject: Subject, options: Checked): Promise<AnalyzeResult> {
  const { model, surveyed, conditions, range } = subject;
  const asked = (options.policy?.map(nameOf) ?? policyKinds).map((policy) => ({
    ...conditions,
    policy,
  }));
  const choices = planChoices(conditions);
  const sizesOpen = surveyed.sizesInferred && options.assumeSizes === undefined;
  const afterCrash = sizesOpen ? planChoices({ ...conditions, assumeSizes: "grown" }) : undefined;
  const requests = [...(options.sweep ?? [])];
  if (options.html && !requests.some(({ parameter }) => parameter === "window")) {
    requests.push(WINDOW_SWEEP);
  }
  const sweeps = requests.map((request) => planSweep(request, conditions, options.policy));

  const planned = [choices, afterCrash, ...sweeps].flatMap((plan) => plan?.scenarios ?? []);
  options.onVerbose?.(
    `modelling ${planned.length + asked.length} recoveries under ${JSON.stringify(conditions)}`,
  );
  const predictionOf = await model.predict([...planned, ...asked]);
  const { least } = await model.leastIo(conditions);
  const policies = asked.map((scenario) => ({ ...predictionOf(scenario), least }));
  await subject.addNames(policies.flatMap(({ wasted }) => wasted.byRelation));

  const standing = standingOf(subject, options, choices.collect(predictionOf));
  const verdict = judge(choices.collect(predictionOf), surveyed.version);
  const second = afterCrash && judge(afterCrash.collect(predictionOf), surveyed.version);
  const difference = second && explainSecondVerdict(verdict, second);
  const outlook = await lookAhead(standing, predictionOf(standing.scenario), (all) =>
    model.predict(all),
  );
  return {
    ...surveyed,
    policies,
    advice: { ...verdict, ...(difference && { afterCrash: second }), ...outlook },
    conditions,
    assumptions: [range, listAssumptions(subject, options), difference ?? []].flat(),
    sweeps: sweeps.map((sweep) => sweep.collect(predictionOf)),
  };
}

/**
 * Predicts a server's prefetch counters, I/O and time until it opens under each policy, from the WAL
 * alone, and ranks what would make it open sooner. It reads no data file unless it measures the disk.
 */
export async function analyze(wal: Wal, options?: AnalyzeOptions): Promise<AnalyzeResult> {
  const checked = checkOptions(options, analyzeSchema);
  const { html } = checked;
  const write = html && prepareOutput(html, "report", wal, checked);
  const report = html && (await withCharts(import("./report/html.js"), spelled`--html`));
  const subject = await openSubject(wal, checked, { isToOpen: true });
  const result = await predictAll(subject, checked).finally(subject.close);
  if (write && report) await write(report.renderHtml(result));
  return result;
}
