// The latest looks at a recovering server, and the rates and shares that they add up to.

import type { IoTotals } from "../core/bindings/device.js";
import type { Cause } from "./causes.js";

export interface Look {
  /** Seconds since 1970. */
  at: number;
  cause: Cause;
  /** The cause is unknown only in that the kernel hides which file it waits for. */
  waitsForDisk?: boolean;
  position: bigint;
  received?: bigint;
  /** The time for which the startup process has run, or has waited only for a core. */
  cpuSeconds?: number;
  /** Of the data directory's device; failing that, of the startup process. */
  io?: IoTotals;
}

/** Replay got from one position to another in this time. */
export interface Pace {
  from: bigint;
  to: bigint;
  seconds: number;
}

/** Long enough to even out bursts. The cause must follow a change sooner. */
const WINDOW_SECONDS = 16;
const RECENT_SECONDS = 5;
/** Where the position is known only to the segment, its moves may be minutes apart. */
const KEPT_MOVES = 3;

/** The kernel adds to a process's time only now and then. */
const LEAST_COUNTED_SECONDS = 0.1;

export class Looks {
  #looks: Look[] = [];
  /** The looks that found a new position. */
  #moves: Look[] = [];

  get latest(): Look | undefined {
    return this.#looks.at(-1);
  }

  get seconds(): number {
    return (this.latest?.at ?? 0) - (this.#looks[0]?.at ?? 0);
  }

  /** When replay was last seen to move. */
  get movedAt(): number | undefined {
    return this.#moves.at(-1)?.at;
  }

  since(moment: number): Looks {
    const later = new Looks();
    later.#looks = this.#looks.filter(({ at }) => at >= moment);
    return later;
  }

  recent(): Looks {
    return this.since((this.latest?.at ?? 0) - RECENT_SECONDS);
  }

  add(look: Look): void {
    const before = this.latest;
    if (before && look.position < before.position) this.#moves = [];
    if (before && look.position > before.position) this.#moves.push(look);
    this.#looks.push(look);
    const isOld = (each: Look | undefined): boolean => look.at - (each?.at ?? 0) > WINDOW_SECONDS;
    while (this.#looks.length > 2 && isOld(this.#looks[0])) this.#looks.shift();
    while (this.#moves.length > KEPT_MOVES && isOld(this.#moves[0])) this.#moves.shift();
  }

  /** How much a total has grown over the window. */
  growth(total: (look: Look) => number | undefined): number | undefined {
    const [first, last] = [this.#looks[0], this.latest].map((look) => look && total(look));
    return first === undefined || last === undefined ? undefined : last - first;
  }

  pace(): Pace | undefined {
    const [first, last] = [this.#moves[0], this.#moves.at(-1)];
    if (!first || !last || first === last) return undefined;
    return { from: first.position, to: last.position, seconds: last.at - first.at };
  }

  /**
   * The share of the time that went to each cause, the largest first. Processor time is counted by
   * the kernel, so the looks have only to divide the rest.
   */
  shares(): Map<Cause, number> {
    const seconds = new Map<Cause, number>();
    for (const [i, { at, cause }] of this.#looks.entries()) {
      const weight = at - (this.#looks[i - 1]?.at ?? at) || Number.EPSILON;
      seconds.set(cause, (seconds.get(cause) ?? 0) + weight);
    }
    const sum = (): number => [...seconds.values()].reduce((a, b) => a + b, 0);
    const cpu = this.growth((look) => look.cpuSeconds);
    const waited = sum() - (seconds.get("cpu") ?? 0);
    if (cpu && cpu < this.seconds && waited > 0 && this.seconds >= LEAST_COUNTED_SECONDS) {
      seconds.set("cpu", (waited * cpu) / (this.seconds - cpu));
    }
    const whole = sum();
    return new Map(
      [...seconds]
        .map(([cause, part]) => [cause, part / whole] as const)
        .sort(([, a], [, b]) => b - a),
    );
  }

  hiddenDiskShare(): number {
    const unknown = this.#looks.filter(({ cause }) => cause === "unknown");
    const waits = unknown.filter(({ waitsForDisk }) => waitsForDisk).length;
    return waits && (this.share("unknown") * waits) / unknown.length;
  }

  share(...causes: Cause[]): number {
    const shares = this.shares();
    return causes.reduce((sum, cause) => sum + (shares.get(cause) ?? 0), 0);
  }
}
