// A recovery's status in words: as a few lines, and as one line with a bar.

import { CAUSE_NAMES } from "../../advice/causes.js";
import { formatBytes, formatSeconds } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import { PHASE_NAMES, type RecoveryProgress } from "../../status/progress.js";
import type { RecoveryStatus } from "../../status/status.js";
import { wrap } from "./wrap.js";

const END_WORDS = {
  target: "the recovery target",
  wal: "the end of the WAL",
  received: "received",
};
const LABEL_WIDTH = 14;
const BAR_CELLS = 24;

/** Rounded down, so that 100% means done. */
const percentText = (percent: number): string => `${Math.floor(percent)}%`;

const timeText = (seconds: number): string =>
  seconds < 120 ? `${Math.ceil(seconds)} s` : formatSeconds(seconds);

function lagText({ lagBytes, closing }: RecoveryProgress): string | false {
  const trend = closing === null ? "" : closing ? ", shrinking" : ", not shrinking";
  return lagBytes !== null && `${formatBytes(lagBytes)}${trend}`;
}

/** Someone may fail over on this, so it says what it rests on. */
function lagRow(status: RecoveryStatus): string | false {
  const { streaming, lagBytes, lagAgeSeconds, source } = status;
  if (lagBytes === null)
    return streaming !== null && `unknown${streaming ? "" : ": it is not streaming"}`;
  if (source !== "sql")
    return `at most ${lagText(status)}, of the WAL that it has received. The exact lag and the primary's position need an SQL connection; --verbose says why there is none.`;
  return lagAgeSeconds === null
    ? `${lagText(status)}, of the WAL that it has received. The primary's own position is unknown; that needs a role with pg_read_all_stats.`
    : `${lagText(status)}, by what the primary said ${timeText(lagAgeSeconds)} ago`;
}

function replayText({
  replayLsn,
  endLsn,
  endKind,
  replayBytesPerSecond,
  source,
}: RecoveryStatus): string | false {
  const end = endLsn !== null && endKind ? ` of ${formatLsn(endLsn)} (${END_WORDS[endKind]})` : "";
  const rate = replayBytesPerSecond ? `, ${formatBytes(replayBytesPerSecond)}/s` : "";
  return (
    replayLsn !== null &&
    `${source === "sql" ? "at" : "at or after"} ${formatLsn(replayLsn)}${end}${rate}`
  );
}

export function renderStatus(status: RecoveryStatus): string {
  const { state, phase, percent, etaSeconds, whyNoEta, cause, remedy, acceptsConnections } = status;
  const isRecovering = state === "recovering";
  const access = acceptsConnections ? ", taking read-only connections" : ", refusing connections";
  const rows: [string, string | false | null][] = [
    ["Phase", PHASE_NAMES[phase] + (isRecovering ? access : "")],
    ["Done", isRecovering && percent !== null && percentText(percent)],
    ["Replay", isRecovering && replayText(status)],
    ["Streaming", status.streaming !== null && (status.streaming ? "yes" : "no")],
    ["Lag", lagRow(status)],
    [
      "Time left",
      etaSeconds ? `about ${timeText(etaSeconds)}` : whyNoEta && `unknown: ${whyNoEta}`,
    ],
    ["Held back by", cause && CAUSE_NAMES[cause]],
    [status.obstacle ? "Problem" : "To do", remedy],
  ];
  return rows
    .flatMap(([label, value]) =>
      value ? `${label}:`.padEnd(LABEL_WIDTH) + wrap(value, " ".repeat(LABEL_WIDTH)) : [],
    )
    .join("\n");
}

/** Such as "42%, 31 s left". Empty if neither is known. */
export function progressText({ percent, etaSeconds }: RecoveryProgress): string {
  return [percent !== null && percentText(percent), etaSeconds && `${timeText(etaSeconds)} left`]
    .filter(Boolean)
    .join(", ");
}

/** The bar of a standby, which has no percentage, shows how much of its largest lag is gone. */
export function renderStatusLine(status: RecoveryStatus, largestLag: number): string {
  const { phase, percent, lagBytes, cause, replayBytesPerSecond } = status;
  const share =
    percent !== null
      ? percent / 100
      : lagBytes !== null && largestLag > 0
        ? 1 - lagBytes / largestLag
        : undefined;
  const bar =
    share === undefined
      ? "?".repeat(BAR_CELLS)
      : "#".repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, ".");
  const lag = lagText(status);
  const parts = [
    progressText(status),
    PHASE_NAMES[phase],
    lag ? `lag ${lag}` : status.streaming === false && "not streaming",
    replayBytesPerSecond && `${formatBytes(replayBytesPerSecond)}/s`,
    phase === "redo" && cause !== "not-streaming" && cause,
  ];
  return `[${bar}] ${parts.filter(Boolean).join(", ")}`;
}
