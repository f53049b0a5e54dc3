// A ring's dealings with its source: one load at a time, no empty batch, and each released once.

import { callback, reject } from "../core/options.js";

type Direction = "forward" | "backward";
export type Answer<Batch> = Batch | undefined | PromiseLike<Batch | undefined>;

/**
 * Where a ring's batches come from. A batch is anything with a `length`, which may be 0. `Loaded` is
 * what `load` returns.
 */
export interface BatchSource<Batch, Loaded = Batch | undefined> {
  /**
   * The batch after or before `from`, or undefined if there is none. With no `from`, the batch at
   * which a scan in that direction starts. It may return a promise, and is not called again until
   * that has settled. If it fails, the ring stays where it was.
   */
  load(from: Batch | undefined, direction: "forward" | "backward"): Loaded;
  /** Called exactly once for each batch: at the latest by `close()`, or once a pending `load` ends. */
  release?(batch: Batch): void;
}

export const ITEMS_PER_ID = 2 ** 32;

/** Thrown through the native ring, which then stays where it was. */
export const NOT_LOADED = new Error("the batch has not arrived");

interface Pending<Batch> {
  from: Batch | undefined;
  /** Tells `from` apart where a source gives one object twice. */
  fromId: number | null;
  /** Undefined once nobody wants the batch. */
  direction: Direction | undefined;
  outcome?: { batch: Batch | undefined } | { error: unknown };
}

const isPromise = <T>(value: unknown): value is PromiseLike<T> =>
  typeof (value as PromiseLike<T> | undefined)?.then === "function";

export class BatchLoader<Batch extends { readonly length: number }> {
  readonly #source: BatchSource<Batch, Answer<Batch>>;
  #pending: Pending<Batch> | undefined;
  /** Those that have been let go, until the source has been told. */
  readonly #released: Batch[] = [];
  /** What `release` first threw since the last `flush`. */
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;
  #closed = false;

  constructor(source: BatchSource<Batch, Answer<Batch>>) {
    if (typeof source !== "object" || source === null) reject("source", "an object", source);
    callback()(source.load, "source.load");
    if (source.release !== undefined) callback()(source.release, "source.release");
    this.#source = source;
  }

  /** Throws NOT_LOADED until an asynchronous load has arrived. */
  take(fromId: number | null, from: Batch | undefined, direction: Direction): Batch | undefined {
    const pending = this.#pending;
    if (pending && (pending.fromId !== fromId || pending.direction !== direction)) this.abandon();
    if (this.#pending) {
      const { outcome } = this.#pending;
      if (!outcome) throw NOT_LOADED;
      this.#pending = undefined;
      if ("error" in outcome) throw outcome.error;
      return outcome.batch;
    }
    const answer = this.#passEmpty(this.#load(from, direction), direction);
    if (!isPromise(answer)) return answer;
    const arrive = (outcome: Pending<Batch>["outcome"]): void => {
      started.outcome = outcome;
      if (!started.direction) this.abandon();
      this.#tellSource();
      this.#wake?.();
    };
    Promise.resolve(answer).then(
      (batch) => arrive({ batch }),
      (error) => arrive({ error }),
    );
    const started: Pending<Batch> = { from, fromId, direction };
    this.#pending = started;
    throw NOT_LOADED;
  }

  /** After NOT_LOADED. Closing ends the wait too. */
  arrival(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** The batch that has been asked for is not wanted. */
  abandon(): void {
    const pending = this.#pending;
    if (!pending) return;
    pending.direction = undefined;
    if (!pending.outcome) return;
    this.#pending = undefined;
    if ("batch" in pending.outcome && pending.outcome.batch)
      this.#released.push(pending.outcome.batch);
  }

  release(id: number, batch: Batch): void {
    this.#released.push(batch);
    if (this.#pending?.fromId === id) this.abandon();
  }

  /** Tells the source what has been released. An error that it has kept is thrown now. */
  flush(): void {
    this.#tellSource();
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  close(): void {
    this.#closed = true;
    this.#wake?.();
    this.abandon();
    this.flush();
  }

  #load(from: Batch | undefined, direction: Direction): Answer<Batch> {
    return this.#closed ? undefined : this.#source.load(from, direction);
  }

  /** The first batch from `answer` on that has an item. */
  #passEmpty(first: Answer<Batch>, direction: Direction): Answer<Batch> {
    let answer = first;
    while (!isPromise<Batch | undefined>(answer)) {
      const batch = this.#checked(answer);
      if (batch?.length !== 0) return batch;
      answer = this.#loadAfterEmpty(batch, direction);
    }
    return this.#passEmptyLater(answer, direction);
  }

  async #passEmptyLater(answer: Answer<Batch>, direction: Direction): Promise<Batch | undefined> {
    let batch = this.#checked(await answer);
    while (batch?.length === 0 && this.#pending?.direction)
      batch = this.#checked(await this.#loadAfterEmpty(batch, direction));
    return batch;
  }

  /** A long run of empty batches must not pile up. */
  #loadAfterEmpty(empty: Batch, direction: Direction): Answer<Batch> {
    let answer: Answer<Batch>;
    try {
      answer = this.#load(empty, direction);
    } finally {
      if (!isPromise(answer)) this.#releaseNow(empty);
    }
    return isPromise(answer)
      ? Promise.resolve(answer).finally(() => this.#releaseNow(empty))
      : answer;
  }

  #checked(batch: Batch | undefined): Batch | undefined {
    if (batch === undefined || batch === null) return undefined;
    const { length } = batch;
    const isValid = Number.isInteger(length) && length >= 0 && length < ITEMS_PER_ID;
    if (isValid && !this.#closed) return batch;
    this.#releaseNow(batch);
    if (isValid) return undefined;
    return reject(
      "a batch's length",
      "a whole number below 2^32",
      length,
      typeof length === "number",
    );
  }

  /** Keeps an error for later, so that a `release` that throws cannot interrupt the ring. */
  #releaseNow(batch: Batch): void {
    const keep = (error: unknown): void => {
      this.#failure ??= { error };
    };
    try {
      const releasing: unknown = this.#source.release?.(batch);
      if (isPromise(releasing)) releasing.then(undefined, keep);
    } catch (error) {
      keep(error);
    }
  }

  /** A load that is under way may still use the batch that it starts from. */
  #tellSource(): void {
    if (this.#released.length === 0) return;
    const inUse = this.#pending?.outcome ? undefined : this.#pending?.from;
    for (const batch of this.#released.splice(0)) {
      if (batch === inUse) this.#released.push(batch);
      else this.#releaseNow(batch);
    }
  }
}
