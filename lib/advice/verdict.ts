// What `analyze` concludes about redo alone.

import type { Prediction } from "../core/bindings/simulate.js";
import { formatSeconds } from "../core/format.js";
import { spelled } from "../core/spelled.js";
import { releaseOf } from "../postgres/releases.js";
import { isClearlyFaster, whyPrefetchOff } from "./prefetch.js";
import type { Outlook } from "./steps.js";

export interface Verdict {
  recoveryPrefetch: "on" | "off";
  /** False if the two settings are within the model's error of each other. */
  matters: boolean;
  /** Whether `walahead follow` would clearly beat both settings. */
  follow: boolean;
  /** The predicted time of redo under each choice; `follow` is beside a server with prefetch off. */
  seconds: { off: number; on: number; follow: number };
}

/** `Outlook` is about the whole recovery, and the rest about redo alone. */
export interface Advice extends Verdict, Outlook {
  /** Set where relation sizes are unknown, and files grown as after a crash change the verdict. */
  afterCrash?: Verdict;
}

/** @internal */
export type Choices = Record<keyof Verdict["seconds"], Prediction>;

/** @internal */
export function judge(choices: Choices, version: number): Verdict {
  const [off, on, follow] = [choices.off.seconds, choices.on.seconds, choices.follow.seconds];
  const { hasPrefetcher } = releaseOf(version);
  return {
    recoveryPrefetch: hasPrefetcher && !whyPrefetchOff(choices) ? "on" : "off",
    matters: hasPrefetcher && (isClearlyFaster(on, off) || isClearlyFaster(off, on)),
    follow: isClearlyFaster(follow, hasPrefetcher ? Math.min(off, on) : off),
    seconds: { off, on, follow },
  };
}

/**
 * The warning that goes with `afterCrash`. Undefined if that verdict is as good as the first.
 * @internal
 */
export function explainSecondVerdict(first: Verdict, second: Verdict): string | undefined {
  const gist = (each: Verdict) => `${each.matters && each.recoveryPrefetch} ${each.follow}`;
  if (gist(first) === gist(second)) return undefined;
  const { off, on, follow } = second.seconds;
  return (
    "After a crash the files have grown already, and the advice differs: redo takes " +
    `${formatSeconds(off)} with recovery_prefetch off, ${formatSeconds(on)} with it on and ` +
    spelled`${formatSeconds(follow)} with walahead follow. Give --pgdata or --assume-sizes to say which case this is.`
  );
}
