// What can be done about a recovery today, with no patched server: each thing tried on the model,
// and those that gain something put in order.

import type { Prediction, Scenario } from "../core/bindings/simulate.js";
import { formatSeconds } from "../core/format.js";
import { TIME_ERROR } from "./prefetch.js";
import { type Remedy, type RemedyAction, remediesFor, type Standing } from "./remedies.js";

/** Where the time goes, in seconds. */
export interface TimeSpent {
  fetching: number;
  /** Redo waits for the disk. */
  reading: number;
  computing: number;
  /** 0 for a standby, which has no last checkpoint, and for a step that does not wait for it. */
  checkpoint: number;
  total: number;
}

export interface Step extends Pick<Remedy, "action" | "title" | "settings" | "commands" | "free"> {
  /** With this step alone. */
  seconds: TimeSpent;
  secondsSaved: number;
}

export interface Outlook {
  /** What the times run until. */
  goal: "open" | "caught-up";
  /** With nothing changed. */
  now: TimeSpent;
  /** Alternatives: those that cost nothing first, and of each kind the fastest first. */
  steps: Step[];
  /** The time, where it goes, and what to do first. */
  summary: string;
}

/** A smaller gain is not worth the trouble. */
const LEAST_GAIN = 0.1;
const LEAST_GAIN_SECONDS = 0.02;

const OURS: RemedyAction[] = ["recover", "walahead-restore", "follow"];

/** @internal */
export const PART_WORDS: Record<Exclude<keyof TimeSpent, "total">, string> = {
  fetching: "waiting for the archive",
  reading: "waiting for data pages",
  computing: "applying WAL",
  checkpoint: "the end-of-recovery checkpoint",
};

function timeSpent(prediction: Prediction, skipsCheckpoint = false): TimeSpent {
  const { seconds, waitSeconds, fetchSeconds } = prediction;
  const checkpoint = skipsCheckpoint ? 0 : prediction.checkpointSeconds;
  return {
    fetching: fetchSeconds,
    reading: waitSeconds,
    computing: seconds - waitSeconds,
    checkpoint,
    total: fetchSeconds + seconds + checkpoint,
  };
}

const gainsOn = (faster: TimeSpent, slower: TimeSpent): boolean =>
  slower.total - faster.total >= Math.max(slower.total * LEAST_GAIN, LEAST_GAIN_SECONDS);

type Tried = Remedy & Pick<Step, "seconds">;

/**
 * A step that includes another must gain on that one too. The model has walahead's own read-ahead at
 * its best, started at once and with a core to itself, so that must also clear the model's error.
 */
function rank(tried: Tried[], now: TimeSpent): Step[] {
  const useful = tried.filter(({ seconds, scenario, mustBeat = [] }) => {
    const rivals = tried.filter(({ id }) => mustBeat.includes(id)).map((other) => other.seconds);
    const isSure = scenario.policy !== "merged" || now.total > seconds.total * TIME_ERROR;
    return isSure && [now, ...rivals].every((rival) => gainsOn(seconds, rival));
  });
  return useful
    .toSorted((a, b) => Number(b.free) - Number(a.free) || a.seconds.total - b.seconds.total)
    .filter(({ action }, i, sorted) => sorted.findIndex((each) => each.action === action) === i)
    .map(({ action, title, settings, commands, free, seconds }) => ({
      ...{ action, title, settings, commands, free, seconds },
      secondsSaved: now.total - seconds.total,
    }));
}

/** Nothing where one of the steps is walahead's. */
function ourWorth({ now, steps }: Omit<Outlook, "summary">, tried: Tried[]): string[] {
  if (steps.some(({ action }) => OURS.includes(action))) return [];
  const setting = steps.find(({ free }) => free);
  const rival = setting?.seconds ?? now;
  const follow = tried.find(({ action }) => action === "follow")?.seconds;
  if (follow && gainsOn(follow, rival)) {
    const gain = formatSeconds(rival.total - follow.total);
    return [`walahead follow might save ${gain}${setting ? " more" : ""}, too little to count on.`];
  }
  return [
    setting ? "Reading ahead will not help beyond that." : "Reading ahead will not help here.",
  ];
}

const ENDINGS: Record<Standing["ending"], string> = {
  opens: "The server opens",
  "needs-signal":
    "This backup has no recovery.signal, so its server would not use the archive. With that and a restore_command, it opens",
  pauses: "The server pauses at its recovery target",
  "shuts-down": "The server shuts down at its recovery target",
  unknown: "Where recovery ends is unknown. The WAL that was read is replayed",
};

function summarize(outlook: Omit<Outlook, "summary">, tried: Tried[], standing: Standing): string {
  const { goal, now, steps } = outlook;
  const [part, words] = Object.entries(PART_WORDS).reduce((most, each) =>
    now[each[0] as keyof TimeSpent] > now[most[0] as keyof TimeSpent] ? each : most,
  );
  const event = goal === "open" ? ENDINGS[standing.ending] : "The standby has replayed this WAL";
  const [first] = steps;
  return [
    `${event} after about ${formatSeconds(now.total)}, of which`,
    `${formatSeconds(now[part as keyof TimeSpent])} is ${words}.`,
    first
      ? `The first step below brings that to ${formatSeconds(first.seconds.total)}.`
      : "No setting, and no faster disk, would gain a tenth of that.",
    ...(standing.isFollowed
      ? ["walahead follow is running already, and these times are without it."]
      : ourWorth(outlook, tried)),
  ].join(" ");
}

/**
 * `predict` runs scenarios, and `current` is the prediction for `standing.scenario`.
 * @internal
 */
export async function lookAhead(
  standing: Standing,
  current: Prediction,
  predict: (scenarios: Scenario[]) => Promise<(scenario: Scenario) => Prediction>,
): Promise<Outlook> {
  const now = timeSpent(current, standing.isStandby);
  // Only the waiting and the prefetcher's own work can be cut, so most remedies need no modelling
  // where a recovery mostly computes.
  const hasRoom = gainsOn({ ...now, total: now.computing - current.scanSeconds }, now);
  const remedies = remediesFor(standing, current).filter(
    ({ action }) => hasRoom || action === "recovery_prefetch",
  );
  const predictionOf = await predict(remedies.map(({ scenario }) => scenario));
  const tried = remedies.map((remedy) => ({
    ...remedy,
    seconds: timeSpent(predictionOf(remedy.scenario), standing.isStandby || remedy.skipsCheckpoint),
  }));
  const outlook = {
    goal: standing.isStandby ? "caught-up" : "open",
    now,
    steps: rank(tried, now),
  } as const;
  return { ...outlook, summary: summarize(outlook, tried, standing) };
}
