// The verdict of `follow --check`, in words.

import { formatBytes } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import type { CheckResult } from "../../recovery/check.js";
import { CAUSE_NAMES } from "../../status/remedies.js";

export function renderCheck(result: CheckResult): string {
  const { state, detail, shares, followHelps, remedy, replayLsn, lagBytes, replayBytesPerSecond } =
    result;
  if (detail === null) {
    return state === "primary"
      ? "The server is not in recovery, so there is no replay to hold back."
      : 'No running server can be seen in this data directory. "walahead warm" prepares its start.';
  }
  const facts = [
    `at ${formatLsn(replayLsn)}`,
    ...(replayBytesPerSecond === null ? [] : [`${formatBytes(replayBytesPerSecond)}/s`]),
    ...(lagBytes === null ? [] : [`${formatBytes(lagBytes)} behind`]),
  ];
  const time = Object.entries(shares).map(([each, share]) => `${each} ${Math.round(100 * share)}%`);
  return [
    `Replay is held back by ${CAUSE_NAMES[detail]}.`,
    followHelps
      ? "That is what follow is for: run the same command without --check."
      : "follow cannot help with that.",
    "",
    `Replay: ${facts.join(", ")}`,
    `Time:   ${time.join(", ")}`,
    `To do:  ${remedy}`,
  ].join("\n");
}
