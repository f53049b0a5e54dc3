// The loop of the commands that only watch a server.

import { setTimeout as sleep } from "node:timers/promises";
import { type JobOptions, throwIfAborted } from "../core/job.js";
import { within } from "../core/timing.js";
import { explainCluster, explainPosition } from "../postgres/explain-watch.js";
import { ServerWatch } from "../postgres/watch.js";
import { SQL_PATIENCE_MS } from "./evidence.js";
import { Observer } from "./observer.js";

export interface WatchingOptions extends JobOptions {
  pgdata: string;
  dsn?: string;
  assumeVersion?: number;
}

/** Not a divisor of the 100 ms slices in which cgroups throttle, so as not to fall in step. */
const QUICK_LOOK_MS = 23;
/** For the first answer, which takes a connection. */
const CONNECT_PATIENCE_MS = 600;

export class Watching {
  readonly observer: Observer;
  readonly watch: ServerWatch;
  readonly #options: WatchingOptions;

  /** Throws if there is no data directory. */
  private constructor(options: WatchingOptions) {
    const { pgdata, onVerbose } = options;
    this.#options = options;
    this.watch = new ServerWatch(pgdata, options);
    this.observer = new Observer(pgdata, this.watch, this.watch.observe(), onVerbose);
  }

  /** Takes a first look, lends itself to `use`, and then disconnects. */
  static async during<T>(
    options: WatchingOptions,
    use: (watching: Watching) => Promise<T>,
  ): Promise<T> {
    throwIfAborted(options.signal);
    const watching = new Watching(options);
    try {
      await watching.look(CONNECT_PATIENCE_MS);
      const { observer, watch } = watching;
      options.onVerbose?.(explainCluster(options.pgdata, observer.seen));
      options.onVerbose?.(explainPosition(observer.seen, watch.session.refusal));
      return await use(watching);
    } finally {
      watching.watch.close();
    }
  }

  async look(patienceMs = SQL_PATIENCE_MS): Promise<void> {
    await within(patienceMs, this.watch.refresh());
    throwIfAborted(this.#options.signal);
    await this.observer.look(this.watch.observe());
  }

  async lookAfter(milliseconds: number): Promise<void> {
    const { signal } = this.#options;
    await sleep(milliseconds, undefined, { signal }).catch(() => throwIfAborted(signal));
    await this.look();
  }

  async awaitServer(milliseconds: number): Promise<void> {
    const deadline = performance.now() + milliseconds;
    while (this.observer.phase === "stopped" && performance.now() < deadline)
      await this.lookAfter(QUICK_LOOK_MS);
  }

  /** Looks often, for that long or until recovery is over or there is no more to learn. */
  async lookClosely(milliseconds: number, isSettled = (): boolean => false): Promise<void> {
    const began = performance.now();
    for (let done = 0; done < milliseconds; done = performance.now() - began) {
      if (!this.observer.isRecovering || isSettled()) return;
      this.#options.onProgress?.({ phase: "watching replay", done, total: milliseconds });
      await this.lookAfter(QUICK_LOOK_MS);
    }
  }
}
