import { addon } from "../core/addon.js";
import type { Load } from "../core/bindings/index-scan.js";
import { WalaheadError } from "../core/errors.js";
import { NativeObject } from "../core/handle.js";
import { callback, checkOptions, integer, reject } from "../core/options.js";

/** Where a ring's batches come from. A batch is anything with a `length`, which may be 0. */
export interface BatchSource<Batch> {
  /**
   * The batch after or before `from`, or undefined if there is none. With no `from`, the batch at
   * which a scan in that direction starts. If this throws, the ring stays where it was.
   */
  load(from: Batch | undefined, direction: "forward" | "backward"): Batch | undefined;
  /** Called exactly once for each batch that `load` has returned, at the latest by `close()`. */
  release?(batch: Batch): void;
}

export interface BatchItem<Batch> {
  batch: Batch;
  index: number;
}

export interface BatchRingOptions {
  /** The most batches between the scan and the prefetch position: 1 to 64 (the default). */
  capacity?: number;
}

// Both lists are repeated in native/addon/batch_ring.cc.
const OPERATIONS = { next: 0, previous: 1, prefetch: 2, mark: 3, restore: 4, reset: 5, size: 6 };
const NO_ITEM = -1;
const PAUSED = -2;

const MAX_CAPACITY = 64;
const ITEMS_PER_ID = 2 ** 32;

/**
 * A scrollable cursor over batches, with a second position that runs ahead of it, and a mark that
 * a merge join can return to. It holds only the batches between the two, and the marked one.
 */
export class BatchRing<Batch extends { readonly length: number }> extends NativeObject {
  readonly #source: BatchSource<Batch>;
  /** The batches that the native ring holds, by their id there. */
  readonly #held = new Map<number, Batch>();
  /** Those that it has let go, until the source has been told. */
  readonly #released: Batch[] = [];
  /** What `release` first threw during the current call. */
  #failure: { error: unknown } | undefined;
  #closed = false;

  constructor(source: BatchSource<Batch>, options?: BatchRingOptions) {
    if (typeof source !== "object" || source === null) reject("source", "an object", source);
    callback()(source.load, "source.load");
    if (source.release !== undefined) callback()(source.release, "source.release");
    const { capacity } = checkOptions(options, { capacity: integer(1, MAX_CAPACITY) });
    super(addon().openRing(capacity ?? MAX_CAPACITY));
    this.#source = source;
  }

  /** How many batches are in the ring, without a marked one that the scan has left. */
  get size(): number {
    return this.#run(OPERATIONS.size);
  }

  /** Moves the scan forward. On a new or reset ring, this gives the first item. */
  next(): BatchItem<Batch> | undefined {
    return this.#item(this.#run(OPERATIONS.next));
  }

  /** Moves the scan back. On a new or reset ring, and after the end, this gives the last item. */
  previous(): BatchItem<Batch> | undefined {
    return this.#item(this.#run(OPERATIONS.previous));
  }

  /**
   * Moves the prefetch position in the scan's direction. It starts at the scan's own item, and does
   * so again if the scan overtakes it, turns or is restored. Gives "pause" while the ring is full
   * or the scan has not begun, and undefined at the end.
   */
  prefetch(): BatchItem<Batch> | "pause" | undefined {
    const result = this.#run(OPERATIONS.prefetch);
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
  }

  override close(): void {
    super.close();
    this.#closed = true;
    this.#tellSource();
  }

  #run(operation: number): number {
    try {
      return addon().runRing(this.handle, operation, this.#load, this.#letGo);
    } finally {
      this.#tellSource();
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
    // One call passes over any number of empty batches, which must not wait for its end.
    if (neighbour?.length === 0) this.#release();
    if (this.#closed) return undefined;
    const batch = this.#source.load(neighbour, forward ? "forward" : "backward");
    if (batch === undefined || batch === null) return undefined;
    const { length } = batch;
    if (!Number.isInteger(length) || length < 0 || length >= ITEMS_PER_ID) {
      this.#released.push(batch);
      reject("a batch's length", "a whole number below 2^32", length, typeof length === "number");
    }
    let id = 0;
    while (this.#held.has(id)) id++;
    this.#held.set(id, batch);
    return { id, length };
  };

  readonly #letGo = (id: number): void => {
    const batch = this.#held.get(id);
    if (this.#held.delete(id)) this.#released.push(batch as Batch);
  };

  /** Keeps an error for later, so that a `release` that throws cannot interrupt the ring. */
  #release(): void {
    for (const batch of this.#released.splice(0)) {
      try {
        this.#source.release?.(batch);
      } catch (error) {
        this.#failure ??= { error };
      }
    }
  }

  #tellSource(): void {
    if (this.#closed) for (const id of this.#held.keys()) this.#letGo(id);
    if (this.#released.length > 0) this.#release();
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }
}
