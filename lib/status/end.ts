// Where a recovery ends, or why that cannot be known.

import type { Forecast } from "../core/bindings/forecast.js";
import type { RecoveryTarget } from "../core/bindings/server.js";

/** The recovery target, the end of the WAL, or what a standby has received so far. */
export type EndKind = "target" | "wal" | "received";

export type End = { lsn: bigint; kind: EndKind } | { lsn?: undefined; why: string };

export interface EndFacts {
  forecast?: Pick<Forecast, "walEndLsn" | "targetLsn" | "searchedLsn">;
  target?: RecoveryTarget;
  /** Set while a standby streams. */
  received?: bigint;
  /** The server gets its WAL from an archive whose end we cannot see. */
  hasUnseenArchive: boolean;
  /** It is a standby of a primary that it does not hear from. */
  hasUnseenPrimary: boolean;
}

const UNSEEN_ARCHIVE =
  "the server fetches its WAL from an archive, and the end of that cannot be seen. Give its folder with --wal";

function targetEnd(target: RecoveryTarget, { forecast, hasUnseenArchive }: EndFacts): End {
  const lsn = target.inWal?.lsn ?? forecast?.targetLsn ?? undefined;
  if (lsn !== undefined) return { lsn, kind: "target" };
  if (!target.inWal) return { why: `${target.text} is in a form that walahead cannot read` };
  if (hasUnseenArchive) return { why: UNSEEN_ARCHIVE };
  return forecast && forecast.searchedLsn >= forecast.walEndLsn
    ? { why: `${target.text} is not in the WAL that can be seen` }
    : { why: `${target.text} has not been found yet; --watch goes on looking` };
}

export function endOf(facts: EndFacts): End {
  const { forecast, target, received, hasUnseenArchive } = facts;
  if (target) return targetEnd(target, facts);
  if (received !== undefined) return { lsn: received, kind: "received" };
  if (facts.hasUnseenPrimary) return { why: "no stream shows how much WAL the primary has" };
  if (hasUnseenArchive) return { why: UNSEEN_ARCHIVE };
  return forecast ? { lsn: forecast.walEndLsn, kind: "wal" } : { why: "the WAL has not been read" };
}
