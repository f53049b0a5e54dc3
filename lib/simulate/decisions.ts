import type { Decision } from "../core/bindings/simulate.js";
import { checkOptions, optionError } from "../core/options.js";
import type { Wal } from "../wal/source.js";
import { type AnalyzeOptions, analyzeSchema } from "./analyze-options.js";
import { nameOf } from "./own-policy.js";
import { openSubject } from "./subject.js";

/** `policy` is `window` by default, and cannot be `off` or `merged`. The disk makes no difference. */
export type DecisionOptions = Omit<AnalyzeOptions, "sweep" | "html">;

/** What the server's prefetcher decides about each block reference, one policy after another. */
export async function* prefetchDecisions(
  wal: Wal,
  options?: DecisionOptions,
): AsyncGenerator<Decision, void, undefined> {
  const checked = checkOptions(options, analyzeSchema);
  for (const name of ["sweep", "html"] as const) {
    if (checked[name]) throw optionError(name, "cannot be combined with a list of decisions");
  }
  const policies = checked.policy?.map(nameOf) ?? ["window"];
  if (policies.some((policy) => /^(off|merged)(:|$)/.test(policy))) {
    throw optionError("policy", "must be window, window-fpw or hash to list its decisions");
  }
  const { model, conditions, addNames, close } = await openSubject(wal, checked);
  try {
    for (const policy of policies) {
      for await (const batch of model.decisions({ ...conditions, policy })) {
        await addNames(batch);
        yield* batch;
      }
    }
  } finally {
    close();
  }
}
