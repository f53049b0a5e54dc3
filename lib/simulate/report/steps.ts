// A step of the advice as text, which the terminal and the HTML report both show.

import type { Step } from "../../advice/steps.js";
import { addon } from "../../core/addon.js";
import { formatSeconds } from "../../core/format.js";

export const stepFigures = ({ seconds, secondsSaved }: Step): string =>
  `${formatSeconds(seconds.total)}, saving ${formatSeconds(secondsSaved)}`;

/** What to paste, under where to paste it. */
export function stepLines({ settings, commands }: Step): [place: string, lines: string[]][] {
  const lines = Object.entries(settings).map(([name, value]) => addon().settingLine(name, value));
  const groups: [string, string[]][] = [
    ["In postgresql.auto.conf", lines],
    ["In a shell", commands],
  ];
  return groups.filter(([, group]) => group.length > 0);
}
