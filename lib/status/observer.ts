// Looks at a recovering server again and again, and says what holds it back. It reads no WAL.

import { addon } from "../core/addon.js";
import type { IoTotals } from "../core/bindings/device.js";
import type { RecoverySettings } from "../core/bindings/server.js";
import { now, Renewed } from "../core/timing.js";
import { BLOCK_BYTES } from "../core/units.js";
import { attempt, cpuSecondsOf, numberIn, readText } from "../linux/proc.js";
import { readRecoverySettings } from "../postgres/settings.js";
import type { Observation, ServerWatch, Stream } from "../postgres/watch.js";
import { type Cause, causeOf, type Evidence } from "./causes.js";
import { findCulprit, gatherEvidence } from "./evidence.js";
import { Looks } from "./looks.js";
import { type Phase, phaseOf } from "./phase.js";

const SETTINGS_RENEWAL_MS = 5000;
/** These hold until something ends them, so what came before says nothing of the present. */
const STANDSTILLS: Cause[] = ["pause", "frozen"];

export class Observer {
  readonly pgdata: string;
  seen: Observation;
  looks = new Looks();
  evidence: Evidence = {};
  stream: Stream = {};
  #phase: Phase;
  #culprit: number | undefined;
  readonly #watch: ServerWatch;
  readonly #onVerbose: ((message: string) => void) | undefined;
  readonly #settings: Renewed<RecoverySettings>;

  constructor(
    pgdata: string,
    watch: ServerWatch,
    seen: Observation,
    onVerbose?: (message: string) => void,
  ) {
    this.pgdata = pgdata;
    this.seen = seen;
    this.#phase = phaseOf(pgdata, seen);
    this.#watch = watch;
    this.#onVerbose = onVerbose;
    this.#settings = new Renewed(
      () => readRecoverySettings(pgdata, this.seen.control.version),
      SETTINGS_RENEWAL_MS,
    );
  }

  get settings(): RecoverySettings {
    return this.#settings.get();
  }

  get phase(): Phase {
    return this.#phase === "redo" && this.cause === "pause" ? "paused" : this.#phase;
  }

  get isRecovering(): boolean {
    return this.seen.state === "recovering" && this.#phase !== "stopping";
  }

  /** Undefined before the first look at a recovery. */
  get cause(): Cause | undefined {
    const looks = this.looks.recent();
    const [cause] = looks.shares().keys();
    const grown = (name: keyof IoTotals): number => looks.growth(({ io }) => io?.[name]) ?? 0;
    // A write to the page cache waits for a read of the same page.
    return cause === "writes" && grown("reads") > 4 * grown("writes") ? "reads" : cause;
  }

  get culpritPid(): number | null {
    const { cause } = this;
    if (cause === "frozen") return this.seen.startup?.pid ?? null;
    return (cause === "conflict" && this.#culprit) || null;
  }

  async look(seen: Observation): Promise<void> {
    const phase = phaseOf(this.pgdata, seen);
    if (seen.startup !== this.seen.startup) this.#settings.forget();
    if (phase !== this.#phase || seen.source !== this.seen.source) this.looks = new Looks();
    [this.seen, this.#phase] = [seen, phase];
    if (!this.isRecovering) return;

    const { session } = this.#watch;
    this.stream = this.settings.isStandby ? this.#watch.stream() : {};
    this.evidence = { ...(await gatherEvidence(seen, session, this.settings, this.stream)), phase };
    const [cause, before] = [causeOf(this.evidence), this.looks.latest?.cause];
    if (cause !== before)
      this.#onVerbose?.(`taken as "${cause}": ${JSON.stringify(this.evidence)}`);
    if (cause === "conflict") this.#culprit = (await findCulprit(session)) ?? this.#culprit;
    if (this.#endsOrBeginsStandstill(cause)) this.looks = new Looks();
    const pid = seen.startup?.pid;
    this.looks.add({
      at: now(),
      cause,
      waitsForDisk: this.evidence.processState === "D",
      position: seen.position,
      received: this.stream.received,
      cpuSeconds: pid === undefined ? undefined : cpuSecondsOf(pid),
      io: attempt(() => addon().deviceTotals(this.pgdata)) ?? readsOf(pid),
    });
  }

  /** Without SQL a pause is inferred from one sleep, which takes more looks to believe. */
  #endsOrBeginsStandstill(cause: Cause): boolean {
    const [usual] = this.looks.recent().shares().keys();
    if (usual === undefined || usual === cause) return false;
    if (STANDSTILLS.includes(usual)) return this.seen.position !== this.looks.latest?.position;
    return cause === "frozen" || this.evidence.sql?.paused === true;
  }
}

/** Where there is no one device, as on NFS. Requests are not counted, so each page is taken as one. */
function readsOf(pid: number | undefined): IoTotals | undefined {
  const readBytes =
    pid === undefined ? undefined : numberIn(readText(`/proc/${pid}/io`), "read_bytes");
  if (readBytes === undefined) return undefined;
  return { reads: readBytes / BLOCK_BYTES, readBytes, writes: 0, writeBytes: 0 };
}
