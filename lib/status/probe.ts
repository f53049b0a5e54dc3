// Whether a server should be left running: it is open, it is getting on, or it waits for a reason
// that a restart would not remove. It fails only on evidence, never for what we cannot see.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { addon } from "../core/addon.js";
import { messageOf } from "../core/errors.js";
import { formatSeconds } from "../core/format.js";
import { now } from "../core/timing.js";
import { attempt } from "../linux/proc.js";
import { readPostmaster } from "../postgres/postmaster.js";
import { findPostmaster, hasDied } from "../postgres/server-processes.js";
import { readRestoreStatus } from "../supply/spool-status.js";
import type { Cause } from "./causes.js";
import { fetchActivityOf } from "./fetch-activity.js";
import type { Observer } from "./observer.js";
import { CAUSE_NAMES } from "./remedies.js";
import { readRestored } from "./restored.js";

export interface Health {
  healthy: boolean;
  /** In words. */
  reason: string;
}

const ON_PURPOSE: Cause[] = ["pause", "apply-delay", "conflict", "caught-up", "stream"];
const NO_WAL: Cause[] = ["archive", "not-streaming"];
/** A fetch is given this many times as long as those before it took. */
const FETCH_ALLOWANCE = 3;
const healthy = (reason: string): Health => ({ healthy: true, reason });
const unhealthy = (reason: string): Health => ({ healthy: false, reason });

/** From postmaster.pid alone. */
function isStopped(pgdata: string): boolean {
  const postmaster = readPostmaster(pgdata);
  return (
    !postmaster || (findPostmaster(pgdata, postmaster.pid) === undefined && hasDied(postmaster))
  );
}

/** For a cluster that `error` keeps us from reading. Undefined if no server runs there. */
export function judgeUnreadable(pgdata: string, error: unknown): Health | undefined {
  if (attempt(() => isStopped(pgdata))) return undefined;
  return healthy(`nothing shows that the server is stopped or stuck: ${messageOf(error)}`);
}

/** Only then does an idle device show that nothing is completed. */
function liesOnOneDevice(pgdata: string): boolean {
  const tablespaces = readdirSync(join(pgdata, "pg_tblspc")).map((name) => join("pg_tblspc", name));
  const devices = ["base", "pg_wal", ...tablespaces].map(
    (name) => statSync(join(pgdata, name)).dev,
  );
  return new Set(devices).size === 1 && Boolean(addon().deviceTotals(pgdata));
}

export class Probe {
  readonly #observer: Observer;
  readonly #stuckAfterSeconds: number;
  #firstWork: { pid: number; work?: number } | undefined;

  constructor(observer: Observer, stuckAfterSeconds: number) {
    this.#observer = observer;
    this.#stuckAfterSeconds = stuckAfterSeconds;
  }

  /** Call it after each look. A bad verdict on a recovery may yet turn, and a good one stands. */
  judge(): Health {
    const { pgdata, phase, seen, looks, evidence } = this.#observer;
    if (phase === "open") return healthy("the server is open");
    if (seen.unseenPid !== undefined && !attempt(() => isStopped(pgdata)))
      return healthy(
        "the server may be running in another container, and cannot be seen from here",
      );
    if (phase === "stopped" || phase === "stopping") return unhealthy(`the server is ${phase}`);
    const cause = looks.latest?.cause ?? "unknown";
    if (looks.movedAt !== undefined) return healthy("replay is moving");
    if (evidence.fetchPid !== undefined && cause === "archive")
      return this.#judgeFetch(evidence.fetchPid);

    const isConsistent = seen.postmasterStatus === "ready" || seen.postmasterStatus === "standby";
    if (ON_PURPOSE.includes(cause) || (isConsistent && NO_WAL.includes(cause)))
      return healthy(`the server is running, and replay is held back by ${CAUSE_NAMES[cause]}`);
    if (cause === "frozen" || (NO_WAL.includes(cause) && evidence.processState === "S")) {
      return unhealthy(`recovery is stuck, held back by ${CAUSE_NAMES[cause]}`);
    }
    return this.#waitsForDeadDisk()
      ? unhealthy("recovery is stuck: it waits for a disk that completes nothing")
      : healthy("the server is running, and nothing shows that it is stuck");
  }

  #waitsForDeadDisk(): boolean {
    const { looks, pgdata, evidence } = this.#observer;
    return (
      evidence.processState === "D" &&
      !looks.growth(({ cpuSeconds }) => cpuSeconds) &&
      !looks.growth(({ io }) => io && io.readBytes + io.writeBytes) &&
      attempt(() => liesOnOneDevice(pgdata)) === true
    );
  }

  #judgeFetch(pid: number): Health {
    const { pgdata, seen, settings } = this.#observer;
    // A standby asks an archive that has no more again and again, and each call is young.
    const pace = readRestored(pgdata, seen)?.pace;
    const usual = pace
      ? (pace.seconds * seen.control.segmentSize) / Number(pace.to - pace.from)
      : 0;
    const allowance = Math.max(
      this.#stuckAfterSeconds,
      settings.isStandby ? 0 : usual * FETCH_ALLOWANCE,
    );
    const { startedAt, work, delegates, delegateHasChild } = fetchActivityOf(pid);
    // walahead-restore runs the command itself too, and counts that run among its fetches.
    const isAlone = delegateHasChild && readRestoreStatus(pgdata, null)?.running === 1;
    if (delegates && !isAlone) return healthy("another process is fetching a segment");
    const age = now() - startedAt;
    if (this.#firstWork?.pid !== pid) this.#firstWork = { pid, work };
    return age <= allowance || work === undefined || work !== this.#firstWork.work
      ? healthy("a segment is being fetched")
      : unhealthy(
          `recovery is stuck: restore_command (process ${pid}) has run for ${formatSeconds(age)}, and is moving no data`,
        );
  }
}
