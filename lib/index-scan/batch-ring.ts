import { addon } from "../core/addon.js";
import type { Load } from "../core/bindings/index-scan.js";
import { WalaheadError } from "../core/errors.js";
import { NativeObject } from "../core/handle.js";
import { checkOptions, integer } from "../core/options.js";
import {
  type Answer,
  BatchLoader,
  type BatchSource,
  ITEMS_PER_ID,
  NOT_LOADED,
} from "./batch-loader.js";

export interface BatchItem<Batch> {
  batch: Batch;
  index: number;
}

/** A step of a ring, which is a promise only if the source's `load` can return one. */
export type RingStep<Batch, Loaded> =
  | BatchItem<Batch>
  | undefined
  | (Loaded extends PromiseLike<unknown> ? Promise<BatchItem<Batch> | undefined> : never);

export interface BatchRingOptions {
  /** The most batches between the scan and the prefetch position: 1 to 64 (the default). */
  capacity?: number;
}

// Both lists are repeated in native/addon/batch_ring.cc.
const OPERATIONS = { next: 0, previous: 1, prefetch: 2, mark: 3, restore: 4, reset: 5, size: 6 };
const NO_ITEM = -1;
const PAUSED = -2;

const MAX_CAPACITY = 64;

/**
 * A scrollable cursor over batches, with a second position that runs ahead of it, and a mark that
 * a merge join can return to. It holds only the batches between the two, and the marked one.
 */
export class BatchRing<
  Batch extends { readonly length: number },
  Loaded = Batch | undefined,
> extends NativeObject {
  readonly #loader: BatchLoader<Batch>;
  /** The batches that the native ring holds, by their id there. */
  readonly #held = new Map<number, Batch>();
  #isWaiting = false;
  #closed = false;

  constructor(
    source: BatchSource<Batch, Answer<Batch>> & { load(...args: never): Loaded },
    options?: BatchRingOptions,
  ) {
    const loader = new BatchLoader<Batch>(source);
    const { capacity } = checkOptions(options, { capacity: integer(1, MAX_CAPACITY) });
    super(addon().openRing(capacity ?? MAX_CAPACITY));
    this.#loader = loader;
  }

  /** How many batches are in the ring, without a marked one that the scan has left. */
  get size(): number {
    return this.#run(OPERATIONS.size);
  }

  /** Moves the scan forward. On a new or reset ring, this gives the first item. */
  next(): RingStep<Batch, Loaded> {
    return this.#step(OPERATIONS.next) as RingStep<Batch, Loaded>;
  }

  /** Moves the scan back. On a new or reset ring, and after the end, this gives the last item. */
  previous(): RingStep<Batch, Loaded> {
    return this.#step(OPERATIONS.previous) as RingStep<Batch, Loaded>;
  }

  /**
   * Moves the prefetch position in the scan's direction. It starts at the scan's own item, and does
   * so again if the scan overtakes it, turns or is restored. Gives "pause" while the ring is full,
   * the scan has not begun or a batch is on its way, and undefined at the end.
   */
  prefetch(): BatchItem<Batch> | "pause" | undefined {
    const result = this.#isWaiting ? PAUSED : this.#run(OPERATIONS.prefetch);
    return result === PAUSED ? "pause" : this.#item(result);
  }

  /** Remembers the scan's item, in place of any earlier mark. */
  mark(): void {
    if (this.#run(OPERATIONS.mark) !== NO_ITEM) return;
    throw new WalaheadError("REFUSED", "the scan is on no item to mark. Call next() first.");
  }

  /** Puts the scan back on the marked item, and gives it. It stays marked. */
  restore(): BatchItem<Batch> {
    const item = this.#item(this.#run(OPERATIONS.restore));
    if (item) return item;
    throw new WalaheadError("REFUSED", "there is no mark to restore. Call mark() first.");
  }

  /** Releases every batch and the mark, for a rescan. */
  reset(): void {
    this.#run(OPERATIONS.reset);
    this.#loader.abandon();
    this.#loader.flush();
  }

  override close(): void {
    super.close();
    this.#closed = true;
    this.#isWaiting = false;
    for (const id of this.#held.keys()) this.#letGo(id);
    this.#loader.close();
  }

  #step(operation: number): RingStep<Batch, Promise<unknown>> {
    const result = this.#run(operation);
    if (result !== PAUSED) return this.#item(result);
    this.#isWaiting = true;
    return this.#loader.arrival().then(() => {
      this.#isWaiting = false;
      return this.#step(operation);
    });
  }

  #run(operation: number): number {
    if (this.#isWaiting && operation !== OPERATIONS.size)
      throw new WalaheadError("REFUSED", "this object is busy. Await one call before the next.");
    try {
      return addon().runRing(this.handle, operation, this.#load, this.#letGo);
    } catch (error) {
      if (error === NOT_LOADED) return PAUSED;
      throw error;
    } finally {
      this.#loader.flush();
    }
  }

  #item(packed: number): BatchItem<Batch> | undefined {
    if (this.#closed) throw new WalaheadError("CLOSED", "this object has been closed");
    if (packed === NO_ITEM) return undefined;
    const batch = this.#held.get(Math.floor(packed / ITEMS_PER_ID)) as Batch;
    return { batch, index: packed % ITEMS_PER_ID };
  }

  readonly #load: Load = (from, forward) => {
    const neighbour = from === null ? undefined : this.#held.get(from);
    const batch = this.#loader.take(from, neighbour, forward ? "forward" : "backward");
    if (batch === undefined) return undefined;
    let id = 0;
    while (this.#held.has(id)) id++;
    this.#held.set(id, batch);
    return { id, length: batch.length };
  };

  readonly #letGo = (id: number): void => {
    const batch = this.#held.get(id);
    if (this.#held.delete(id)) this.#loader.release(id, batch as Batch);
  };
}
