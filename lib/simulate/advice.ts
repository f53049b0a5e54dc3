// From predictions to a verdict, and from a verdict to words.

import type { Prediction, WasteCause } from "../core/bindings/simulate.js";
import { formatCount, formatSeconds, plural } from "../core/format.js";
import { releaseOf } from "../postgres/releases.js";
import { type Outlook, TIME_ERROR } from "./steps.js";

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
  /** One sentence. */
  headline: string;
  /** Paragraphs: the gain and its cause, `follow`, and any second verdict. */
  details: string[];
  /** Set where relation sizes are unknown, and files grown as after a crash change the verdict. */
  afterCrash?: Verdict;
}

/** @internal */
export interface Choices {
  off: Prediction;
  on: Prediction;
  follow: Prediction;
}

/** @internal */
export interface Situation {
  version: number;
  ioConcurrency: number;
  /** The server's recovery_prefetch, if it is known. */
  current?: "on" | "off";
}

/** Predicted reads are good to about 25%, or 500. */
const READS_ERROR = 1.25;
const FEW_READS = 500;
/** Below this, a ratio rests on a handful of reads. */
const NEGLIGIBLE_SECONDS = 0.02;

/** @internal */
export const CAUSE_WORDS: Record<WasteCause, string> = {
  image: "overwritten by a full-page image",
  init: "initialised by redo",
  evicted: "evicted before use",
  dropped: "dropped or truncated before use",
  readahead: "read ahead by the kernel, never used",
  unneeded: "prefetched, never needed",
};

const clearlyFaster = (one: Prediction, other: Prediction): boolean =>
  other.seconds > Math.max(one.seconds * TIME_ERROR, one.seconds + NEGLIGIBLE_SECONDS);

const loadsTheDisk = ({ off, on }: Choices): boolean =>
  on.reads > Math.max(off.reads * READS_ERROR, off.reads + FEW_READS);

/** @internal */
export function judge(choices: Choices, version: number): Verdict {
  const { off, on, follow } = choices;
  const available = releaseOf(version).hasPrefetcher;
  // In a tie the server's default stands, unless it takes the disk from others for nothing.
  const prefetch =
    available && (clearlyFaster(on, off) || !(clearlyFaster(off, on) || loadsTheDisk(choices)));
  return {
    recoveryPrefetch: prefetch ? "on" : "off",
    matters: available && (clearlyFaster(on, off) || clearlyFaster(off, on)),
    follow: clearlyFaster(follow, off) && (!available || clearlyFaster(follow, on)),
    seconds: { off: off.seconds, on: on.seconds, follow: follow.seconds },
  };
}

function timesAsFast(fast: number, slow: number): string {
  const ratio = slow / fast;
  return `${ratio < 10 ? ratio.toFixed(1) : formatCount(ratio)} times as fast`;
}

function headlineOf(verdict: Verdict, { version, ioConcurrency, current }: Situation): string {
  const { recoveryPrefetch: setting, seconds } = verdict;
  if (!releaseOf(version).hasPrefetcher) {
    return `PostgreSQL ${version} has no recovery_prefetch, so there is nothing to set.`;
  }
  if (ioConcurrency === 0) {
    return "recovery_prefetch has no effect while maintenance_io_concurrency is 0.";
  }
  if (!verdict.matters) return "For replay time, recovery_prefetch does not matter here.";
  const other = setting === "on" ? "off" : "on";
  const gain = `replay is about ${timesAsFast(seconds[setting], seconds[other])} as with it ${other}`;
  return current === setting
    ? `Keep recovery_prefetch ${setting}: ${gain}.`
    : `Set recovery_prefetch = ${setting}: ${gain}.`;
}

function whyOnReadsMore({ off, on }: Choices): string {
  const counts = `Prefetch makes ${plural(on.reads, "read")} where ${formatCount(off.reads)} would do`;
  if (on.wasted.reads - off.wasted.reads < (on.reads - off.reads) / 2) {
    return `${counts}, since its 8 kB requests keep the kernel from reading ahead in larger ones.`;
  }
  const [cause, { reads }] = Object.entries(on.wasted.byCause).reduce((most, each) =>
    each[1].reads > most[1].reads ? each : most,
  );
  return `${counts}; ${formatCount(reads)} fetch pages that are then ${CAUSE_WORDS[cause as WasteCause]}.`;
}

function explainSetting(verdict: Verdict, choices: Choices, { version }: Situation): string {
  const { off, on } = choices;
  const [offTime, onTime] = [formatSeconds(off.seconds), formatSeconds(on.seconds)];
  if (!releaseOf(version).hasPrefetcher) {
    return `Replay takes about ${offTime}. With the prefetcher of later versions it would take ${onTime}.`;
  }
  const times = `Replay takes about ${offTime} with it off and ${onTime} with it on`;
  if (!verdict.matters) {
    const tie = `${times}, which is within the model's error.`;
    return loadsTheDisk(choices)
      ? `${tie} Off still spares the disk. ${whyOnReadsMore(choices)}`
      : tie;
  }
  if (verdict.recoveryPrefetch === "on") {
    return `${times}. Without it, redo spends ${formatSeconds(off.waitSeconds)} waiting for one read at a time.`;
  }
  const why = on.reads > off.reads ? ` ${whyOnReadsMore(choices)}` : "";
  return `${times}.${why} A reload is enough to change the setting.`;
}

function explainFollow(verdict: Verdict, choices: Choices): string {
  const { follow } = choices;
  const best = choices[verdict.recoveryPrefetch];
  if (verdict.follow) {
    return (
      `walahead follow would help: beside a server with prefetch off, about ` +
      `${formatSeconds(follow.seconds)} and ${plural(follow.reads, "read")}, which is up to ` +
      `${timesAsFast(follow.seconds, best.seconds)} as the server alone at its best.`
    );
  }
  return best.waitSeconds * TIME_ERROR < best.seconds - best.waitSeconds
    ? "walahead follow would not help: redo then spends its time computing, not waiting for reads."
    : `walahead follow would not clearly help: it would take about ${formatSeconds(follow.seconds)}.`;
}

function explainSecondVerdict({ recoveryPrefetch, matters, follow, seconds }: Verdict): string {
  const setting = matters ? `set recovery_prefetch = ${recoveryPrefetch}` : "it does not matter";
  return (
    "That is for a standby or a restored backup. After a crash the files have grown already, and " +
    `the verdict differs: ${setting} (${formatSeconds(seconds.off)} off, ` +
    `${formatSeconds(seconds.on)} on), and follow would ${follow ? "" : "not "}help. ` +
    "Give --pgdata or --assume-sizes to say which it is."
  );
}

/**
 * `afterCrash` is given where relation sizes are unknown.
 * @internal
 */
export function advise(
  choices: Choices,
  situation: Situation,
  afterCrash?: Choices,
): Omit<Advice, keyof Outlook> {
  const verdict = judge(choices, situation.version);
  const advice: Omit<Advice, keyof Outlook> = {
    ...verdict,
    headline: headlineOf(verdict, situation),
    details: [explainSetting(verdict, choices, situation), explainFollow(verdict, choices)],
  };
  const second = afterCrash && judge(afterCrash, situation.version);
  const gist = (each: Verdict) => `${each.matters && each.recoveryPrefetch} ${each.follow}`;
  if (second && gist(second) !== gist(verdict)) {
    advice.afterCrash = second;
    advice.details.push(explainSecondVerdict(second));
  }
  return advice;
}
