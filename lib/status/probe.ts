// Whether a server should be left running: it is open, it is getting on, or it waits for a reason
// that a restart would not remove.

import { addon } from "../core/addon.js";
import { formatSeconds } from "../core/format.js";
import { now } from "../core/timing.js";
import { attempt, childrenOf, numberIn, readText, startedAt } from "../linux/proc.js";
import type { Cause } from "./causes.js";
import type { Observer } from "./observer.js";
import { CAUSE_NAMES } from "./remedies.js";
import { readRestored } from "./restored.js";

export interface Health {
  healthy: boolean;
  /** In words. */
  reason: string;
}

const ON_PURPOSE: Cause[] = ["pause", "apply-delay", "conflict", "caught-up"];
const NO_WAL: Cause[] = ["archive", "not-streaming"];
/** A fetch is given this many times as long as those before it took. */
const FETCH_ALLOWANCE = 3;
/** A process that only wakes to look around uses less. */
const WORKING_CPU_SECONDS = 0.05;

/** The bytes that a process and its descendants have read and written. */
function trafficOf(pid: number): number {
  const io = readText(`/proc/${pid}/io`);
  const own = (numberIn(io, "rchar") ?? 0) + (numberIn(io, "wchar") ?? 0);
  return childrenOf(pid).reduce((sum, child) => sum + trafficOf(child), own);
}

const healthy = (reason: string): Health => ({ healthy: true, reason });
const unhealthy = (reason: string): Health => ({ healthy: false, reason });

export class Probe {
  readonly #observer: Observer;
  readonly #stuckAfterSeconds: number;
  #firstTraffic: { pid: number; bytes: number } | undefined;

  constructor(observer: Observer, stuckAfterSeconds: number) {
    this.#observer = observer;
    this.#stuckAfterSeconds = stuckAfterSeconds;
  }

  /** Call it after each look. A bad verdict on a recovery may yet turn, and a good one stands. */
  judge(): Health {
    const { phase, seen, looks, evidence } = this.#observer;
    if (phase === "open") return healthy("the server is open");
    if (phase === "stopped" || phase === "stopping") return unhealthy(`the server is ${phase}`);
    const cause = looks.latest?.cause ?? "unknown";
    if (looks.movedAt !== undefined) return healthy("replay is moving");
    if (evidence.fetchPid !== undefined && cause === "archive")
      return this.#judgeFetch(evidence.fetchPid);

    const isConsistent = seen.postmasterStatus === "ready" || seen.postmasterStatus === "standby";
    if (isConsistent && [...ON_PURPOSE, ...NO_WAL].includes(cause)) {
      return healthy(`the server is up, and replay is held back by ${CAUSE_NAMES[cause]}`);
    }
    if (cause === "caught-up") return healthy("it is streaming");
    if (cause === "frozen" || NO_WAL.includes(cause)) {
      return unhealthy(`recovery is stuck, held back by ${CAUSE_NAMES[cause]}`);
    }
    if (cause === "unknown") return healthy("the server is running, and no more can be seen of it");
    return this.#isWorking()
      ? healthy("recovery is at work")
      : unhealthy("recovery is stuck: it waits for a disk that completes nothing");
  }

  /** Without a device to ask, a long sync cannot be told from one that hangs. */
  #isWorking(): boolean {
    const { looks, pgdata } = this.#observer;
    return (
      (looks.growth(({ cpuSeconds }) => cpuSeconds) ?? 0) >= WORKING_CPU_SECONDS ||
      (looks.growth(({ io }) => io && io.readBytes + io.writeBytes) ?? 0) > 0 ||
      !attempt(() => addon().deviceTotals(pgdata))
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
    const age = now() - (startedAt(pid) ?? now());
    const bytes = trafficOf(pid);
    if (this.#firstTraffic?.pid !== pid) this.#firstTraffic = { pid, bytes };
    return age <= allowance || bytes !== this.#firstTraffic.bytes
      ? healthy("a segment is being fetched")
      : unhealthy(
          `recovery is stuck: restore_command (process ${pid}) has run for ${formatSeconds(age)}, and is moving no data`,
        );
  }
}
