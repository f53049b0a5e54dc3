// What a recovery has come to: the figures for the result, or the reason why the server has stopped.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { addon } from "../core/addon.js";
import type { ServerSnapshot } from "../core/bindings/monitor.js";
import type { RecoveryOutcome } from "../core/bindings/recover.js";
import { attempt, WalaheadError } from "../core/errors.js";
import { printable, shellWord } from "../core/format.js";
import { runJob } from "../core/job.js";
import { parseLsn } from "../core/lsn.js";
import { isoTime } from "../core/moment.js";
import { withConnection } from "../postgres/connection.js";
import { withConfigPlaces } from "../postgres/settings.js";
import type { ServerLog } from "./server-log.js";
import type { RecoverResult, Request } from "./types.js";

const LONG_RECORD_BYTES = 1n << 24n;
const RECENT_MS = 60_000;
const LAST_REPLAYED =
  "select (extract(epoch from pg_last_xact_replay_timestamp()) * 1e6)::bigint as time";

/** Undefined if pg_wal no longer tells. */
export function readOutcome(
  { pgdata, source, position }: ServerSnapshot,
  isPromoted = false,
): Promise<RecoveryOutcome | undefined> {
  const request = withConfigPlaces({
    pgdata,
    isPromoted,
    replayed: source === "sql" ? position : undefined,
  });
  return runJob(() => addon().recoveryOutcome(request), {}).catch(() => undefined);
}

/** Once a checkpoint has removed the WAL, only the server knows. */
async function askLastTransaction(pgdata: string): Promise<number | null> {
  const rows = await withConnection({ pgdata, queryTimeoutSeconds: 5 }, (server) =>
    server.query<{ time: string | null }>(LAST_REPLAYED),
  ).catch(() => []);
  return Number(rows[0]?.time) || null;
}

export async function figuresOf(
  server: ServerSnapshot,
  outcome: RecoveryOutcome | undefined,
): Promise<Pick<RecoverResult, "endLsn" | "lastCommitTime" | "timeline">> {
  const mayAsk = outcome && server.acceptsConnections;
  const time =
    outcome?.lastTransaction ?? (mayAsk ? await askLastTransaction(server.pgdata) : null);
  return {
    endLsn: outcome?.endLsn || null,
    lastCommitTime: time === null ? null : isoTime(BigInt(time)),
    timeline: outcome?.timeline ?? server.control.timeline,
  };
}

/** What the history file of an open server's timeline says. `words` is empty, or begins with a space. */
export function lastPromotion(
  pgdata: string,
  timeline = 1,
): { reason: string; words: string; isRecent: boolean } {
  const file = join(
    pgdata,
    "pg_wal",
    `${timeline.toString(16).toUpperCase().padStart(8, "0")}.history`,
  );
  const reason = attempt(() => readFileSync(file, "utf8").trimEnd().split("\t").at(-1));
  if (!reason) return { reason: "", words: "", isRecent: false };
  return {
    reason,
    words: ` Its last recovery ended with: ${printable(reason)}.`,
    isRecent: Date.now() - statSync(file).mtimeMs < RECENT_MS,
  };
}

/** Whether a recovery that ended for that reason, in the server's words, has met the request's target. */
export function endsAsAsked(
  { targetName, targetXid, targetLsn, targetTime }: Request,
  reason: string,
  lastCommitTime: string | null,
): boolean {
  const [, stop = ""] = /^(?:before|after) (.*)/.exec(reason) ?? [];
  if (targetName) return reason === `at restore point "${targetName}"`;
  if (targetXid) return stop === `transaction ${BigInt.asUintN(32, BigInt(targetXid))}`;
  if (targetLsn) {
    // It stops at the first record from there on.
    const distance = (parseLsn(stop.replace("LSN", "")) ?? -1n) - (parseLsn(targetLsn) ?? 0n);
    return distance >= 0n && distance < LONG_RECORD_BYTES;
  }
  if (!targetTime) return true;
  const instant = (text: string) => Date.parse(text.replace("T", " "));
  return (
    instant(stop) >= instant(targetTime) && instant(targetTime) >= instant(lastCommitTime ?? "")
  );
}

export function howToGoOn(pgdata: string, isRunning: boolean): string {
  const open = `walahead recover --pgdata ${shellWord(pgdata)} --target-action promote`;
  return isRunning
    ? `Check the data with read-only queries. To open the server here: ${open}. To go further, stop it, and run walahead recover with a later target. If you open it by SQL instead, run walahead recover once more to clean up.`
    : `To open the server here: ${open}. To go further, run walahead recover with a later target.`;
}

export function whyStopped({ settings }: ServerSnapshot, log: ServerLog): WalaheadError {
  const lines = log.reason().map((line) => `\n  ${line}`);
  const said =
    lines.length > 0 ? `Its log, ${log.path}, says:${lines.join("")}\n` : "Its log says why. ";
  const warning =
    settings.restores && !settings.isStandby
      ? " If you start the server in another way, any failure of the archive ends the restore."
      : "";
  const remedy = log.includes("stop point is before consistent")
    ? "The cluster is already past that target. Choose a later one, or restore a base backup from before it."
    : "Correct that, and run walahead recover again.";
  return new WalaheadError("WILL_NOT_OPEN", `the server has stopped. ${said}${remedy}${warning}`);
}
