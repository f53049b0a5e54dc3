import type { TargetRelation } from "../../core/bindings/wal.js";
import { formatCount, formatMoment, plural, printable } from "../../core/format.js";
import { formatLsn } from "../../core/lsn.js";
import type { Target, TargetsResult } from "../../targets/find-targets.js";
import { describeEndAndBasis } from "../../wal/describe-range.js";

const MOST_NAMED = 8;

const labelOf = ({ name, table, path }: TargetRelation): string =>
  name ?? (table === null ? `an unknown relation (${path})` : `${table} (its schema is not known)`);

function whatHappened({ kind, name, database, rows, relations }: Target): string {
  if (kind === "restore-point") return `restore point ${name}`;
  if (kind === "drop-database") return `drop database ${database ?? "(its name is not known)"}`;
  const labels = relations
    .slice(0, MOST_NAMED)
    .map((each) =>
      relations.length > 1 && each.rows !== null
        ? `${labelOf(each)} (${formatCount(each.rows)})`
        : labelOf(each),
    );
  if (relations.length > MOST_NAMED)
    labels.push(`and ${formatCount(relations.length - MOST_NAMED)} more`);
  const what = kind === "unknown" ? "drop, truncate or rewrite" : kind;
  const count = rows === null ? "" : ` ${plural(rows, "row")} of`;
  return `${what}${count} ${labels.join(", ")}${database === null ? "" : `, in database ${database}`}`;
}

function linesOf(target: Target): string[] {
  const { time, xid, settings, command, prepared, relations } = target;
  const lines = Object.entries(settings).map(
    ([name, value]) => `${name} = '${value.replace(/['\\]/g, "$&$&")}'`,
  );
  if (target.withinBackup)
    lines.push(
      "It happened while the backup was taken, so only an earlier one can stop before it.",
    );
  if (prepared)
    lines.push("The transaction was prepared, and still will be. End it with ROLLBACK PREPARED.");
  if (relations.some(({ unlogged }) => unlogged))
    lines.push("An unlogged table is empty after any restore.");
  return [
    `${formatMoment(time)} UTC  ${whatHappened(target)}${xid === null ? "" : `  (xid ${xid})`}`,
    ...[...lines, command].map((line) => `  ${line}`),
  ].map(printable);
}

export function renderTargets(result: TargetsResult): string {
  const { targets, since, until, startLsn } = result;
  const period = [
    since && ` since ${formatMoment(since)} UTC`,
    until && ` until ${formatMoment(until)} UTC`,
  ];
  const lacksNames = targets.some(({ relations }) => relations.some(({ name }) => name === null));
  const summary = [
    `${plural(targets.length, "target")}${period.filter(Boolean).join(" and")}, in the WAL from ${formatLsn(startLsn)}.`,
    describeEndAndBasis(result),
    ...(lacksNames
      ? ["Some names are not known. For all of them, also give a backup from before that time."]
      : []),
    ...(targets.length > 0
      ? ["recover changes the folder that it is given, so give it a copy of the backup."]
      : []),
  ];
  return [...targets.map(linesOf), summary].map((lines) => lines.join("\n")).join("\n\n");
}
