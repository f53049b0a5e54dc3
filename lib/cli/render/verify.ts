import { formatMoment, plural, printable } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import type { VerifyResult } from "../../verify/types.js";

function roughly(seconds: number): string {
  if (seconds < 90) return plural(Math.max(Math.round(seconds), 1), "second");
  return seconds < 5400
    ? plural(Math.round(seconds / 60), "minute")
    : `${(seconds / 3600).toFixed(1)} hours`;
}

/** In whole seconds, rounded so that both lie within the range. */
function span(earliest: string, latest: string): string {
  const seconds = [
    Math.ceil(Date.parse(earliest) / 1000 + 0.001),
    Math.floor(Date.parse(latest) / 1000),
  ];
  const [from = "", to = ""] = (
    Number(seconds[0]) < Number(seconds[1])
      ? seconds.map((each) => new Date(each * 1000).toISOString().slice(0, 19))
      : [earliest, latest]
  ).map(formatMoment);
  const day = from.slice(0, 11);
  return `from ${from} to ${to.startsWith(day) ? to.slice(day.length) : to} UTC`;
}

function reach({ earliestTime, latestTime }: VerifyResult): string {
  if (earliestTime && latestTime) return span(earliestTime, latestTime);
  return `to the end of the backup, with no transaction after ${formatMoment(earliestTime ?? "")} UTC`;
}

export function renderVerdict(result: VerifyResult): string {
  const { ok, backup, problems, target, startLsn, endLsn, timeline, secondsUntilOpen } = result;
  const lines = ok
    ? [
        `${backup} is restorable ${reach(result)}, in about ${roughly(secondsUntilOpen ?? 0)}.`,
        ...(target ? [`That is as far as ${target}.`] : []),
        "The time is for the server alone, once the files are in place. walahead recover is usually faster.",
      ]
    : [
        `${backup} has ${plural(problems.length, "problem")}:`,
        ...problems.map(({ code, message }) => `- ${code}: ${message}`),
        ...(result.earliestTime ? [`The WAL is good ${reach(result)}.`] : []),
      ];
  if (startLsn !== null && endLsn !== null)
    lines.push(
      `WAL read: ${formatLsn(startLsn)} to ${formatLsn(endLsn)}, along timeline ${timeline}.`,
    );
  if (result.unchecked.length > 0)
    lines.push("", "Not checked:", ...result.unchecked.map((each) => `- ${each}`));
  return lines.map(printable).join("\n");
}
