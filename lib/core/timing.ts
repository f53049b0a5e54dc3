// Small helpers for loops that wait, retry and look again.

/** When to try again: each failure in a row doubles the wait, up to a limit. */
export class Backoff {
  readonly #firstMs: number;
  readonly #longestMs: number;
  #waitMs = 0;
  #overAt = 0;

  constructor(firstMs: number, longestMs: number) {
    this.#firstMs = firstMs;
    this.#longestMs = longestMs;
  }

  get isOver(): boolean {
    return performance.now() >= this.#overAt;
  }

  fail(): void {
    this.#waitMs = Math.min(2 * this.#waitMs || this.#firstMs, this.#longestMs);
    this.#overAt = performance.now() + this.#waitMs;
  }

  reset(): void {
    this.#waitMs = this.#overAt = 0;
  }
}

/** Lets one loop sleep until it is rung for, or until its time is up. */
export class Bell {
  #wake: (() => void) | undefined;

  wait(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  ring(): void {
    this.#wake?.();
  }
}

/** A value that is dear to find, and so is found again only now and then. */
export class Renewed<T> {
  readonly #find: () => T;
  readonly #intervalMs: number;
  #known: { value: T; until: number } | undefined;

  constructor(find: () => T, intervalMs: number) {
    this.#find = find;
    this.#intervalMs = intervalMs;
  }

  forget(): void {
    this.#known = undefined;
  }

  get(): T {
    const now = performance.now();
    if (!this.#known || now >= this.#known.until)
      this.#known = { value: this.#find(), until: now + this.#intervalMs };
    return this.#known.value;
  }
}

/** Seconds since 1970, as files and processes tell their times. */
export const now = (): number => Date.now() / 1000;

/** Undefined if the promise takes longer, though its work goes on. */
export function within<T>(milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, milliseconds, undefined);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
