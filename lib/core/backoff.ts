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
