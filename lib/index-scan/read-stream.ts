import { resolve } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { addon } from "../core/addon.js";
import type { PrefetchStats, SourceState } from "../core/bindings/index-scan.js";
import { WalaheadError } from "../core/errors.js";
import { NativeObject } from "../core/handle.js";
import { jobSchema, throwIfAborted } from "../core/job.js";
import {
  blockSize,
  callback,
  checkOptions,
  flag,
  optionError,
  type Parser,
  reject,
  type Size,
  text,
} from "../core/options.js";
import { BLOCK_BYTES, KB, MB } from "../core/units.js";
import { type StreamOptions, streamRequest, streamSchema } from "./stream-options.js";

/** Gives the next block number, "pause" if it has none for now, or undefined at the end. */
export type BlockSource = () => number | "pause" | undefined;

export interface ReadStreamOptions extends StreamOptions {
  /** A power of two from 512 bytes to 64kB. Default 8kB. */
  blockSize?: Size;
  /** False gives a block again when the source names it twice in a row. */
  skipRepeats?: boolean;
}

export interface StreamPage {
  block: number;
  /** One block, which the caller may keep. It is shorter if the file ends within it. */
  data: Uint8Array;
}

export interface StreamBatch {
  blocks: Uint32Array;
  /** Their pages, one after another. Only the last may be shorter than a block. */
  data: Uint8Array;
}

const schema = { ...streamSchema, blockSize, skipRepeats: flag };
const bytes: Parser<Uint8Array> = (value, name) =>
  value instanceof Uint8Array ? value : reject(name, "a Uint8Array", value);

const MAX_BLOCK = 2 ** 32 - 2;
/** A wait is for a group of pages, or for a whole batch. Groups double from one page up to this. */
const MAX_GROUP = 256;
const DEFAULT_BATCH_BYTES = MB;
/** These three keep cached pages, and a source that repeats itself, from holding up the event loop. */
const MAX_BATCH_BYTES = 8 * MB;
const MAX_CALLS_AT_ONCE = 16384;
const TURN_MS = 4;
const MAX_PAUSE_MS = 64;

/**
 * Reads the pages of a file in the order in which a function names them, with reads started ahead of
 * need. The file is opened read-only. One of exactly 1 GB, in blocks of 8 kB, continues in `path.1`,
 * `path.2` and so on, as PostgreSQL's do.
 */
export class ReadStream extends NativeObject implements AsyncIterable<StreamPage> {
  readonly #source: BlockSource;
  readonly #blockSize: number;
  readonly #skipsRepeats: boolean;
  /** Block numbers cross in this, both ways, since a new array costs more than a cached page. */
  readonly #blocks = new Uint32Array(MAX_CALLS_AT_ONCE);
  #state: SourceState = "open";
  /** As `takePages` gives it. */
  #surplus = 0;
  #isDrained = false;
  #last: StreamPage | undefined;
  #ungot: StreamPage | undefined;
  #group = 1;
  #turnEnds = 0;
  #busy = false;
  #closed = false;

  constructor(path: string, nextBlock: BlockSource, options?: ReadStreamOptions) {
    const source = callback<BlockSource>()(nextBlock, "nextBlock");
    const parsed = checkOptions(options, schema);
    const { blockSize = BLOCK_BYTES, checksums = false, skipRepeats = true } = parsed;
    if (checksums && blockSize !== BLOCK_BYTES)
      throw optionError("checksums", "is only for PostgreSQL's pages of 8kB");
    if (parsed.direct && blockSize < 4 * KB)
      throw optionError("direct", "needs blocks of at least 4kB");
    const file = { path: resolve(text(path, "path")), blockSize, checksums, skipRepeats };
    super(addon().openStream({ ...streamRequest(parsed, blockSize), ...file }));
    this.#source = source;
    this.#blockSize = blockSize;
    this.#skipsRepeats = skipRepeats;
  }

  get stats(): PrefetchStats {
    return addon().streamStats(this.handle);
  }

  /** Once a call has given nothing: true if the source has ended, and false if it has only paused. */
  get ended(): boolean {
    return this.#state === "ended" && this.#isDrained && !this.#ungot;
  }

  /**
   * The next page, or undefined if all have been taken and the source has `ended` or is paused. A
   * paused source is asked again by a later call. An aborted call loses no page.
   */
  async next(options?: { signal?: AbortSignal }): Promise<StreamPage | undefined> {
    const { signal } = checkOptions(options, { signal: jobSchema.signal });
    const batch = await this.#fill(new Uint8Array(this.#blockSize), this.#group, signal);
    this.#last = batch && { block: batch.blocks[0] as number, data: batch.data };
    return this.#last;
  }

  /**
   * As `next`, but gives many pages for much less processor time: at least one, and at most 8MB. They
   * are copied to the start of `into`, or else to a new buffer of 1MB, which is slower.
   */
  async nextBatch(options?: {
    into?: Uint8Array;
    signal?: AbortSignal;
  }): Promise<StreamBatch | undefined> {
    const given = checkOptions(options, { into: bytes, signal: jobSchema.signal });
    const into = given.into?.subarray(0, MAX_BATCH_BYTES) ?? new Uint8Array(DEFAULT_BATCH_BYTES);
    const batch = await this.#fill(
      into,
      Math.max(Math.floor(into.length / this.#blockSize), this.#group),
      given.signal,
    );
    this.#last = undefined;
    return batch;
  }

  /** Puts the page that `next` gave last back, so that it comes once more. */
  unget(): void {
    this.#requireIdle();
    if (!this.#last) throw new WalaheadError("REFUSED", "there is no page to put back");
    this.#ungot = { block: this.#last.block, data: this.#last.data.slice() };
    this.#last = undefined;
  }

  /**
   * Forgets every block that the source has named, and asks it anew, even after its end. Pages are
   * then read from the file as it is now.
   */
  reset(): void {
    this.#requireIdle();
    addon().resetStream(this.handle);
    this.#state = "open";
    this.#surplus = 0;
    this.#last = this.#ungot = undefined;
    this.#group = 1;
  }

  override close(): void {
    super.close();
    this.#closed = true;
  }

  /**
   * Gives pages until the source has ended. While that is paused, it is asked again at least every
   * 64 ms. Leaving the loop does not close the stream.
   */
  async *[Symbol.asyncIterator](): AsyncIterator<StreamPage> {
    for (let pause = 1; ; ) {
      const page = await this.next();
      if (page) yield page;
      else if (this.ended) return;
      else await sleep(pause);
      pause = page ? 1 : Math.min(pause * 2, MAX_PAUSE_MS);
    }
  }

  #requireOpen(): void {
    if (this.#closed) throw new WalaheadError("CLOSED", "this object has been closed");
  }

  #requireIdle(): void {
    this.#requireOpen();
    if (!this.#busy) return;
    throw new WalaheadError("REFUSED", "this object is busy. Await one call before the next.");
  }

  /** If it must wait, it waits for `count` pages. */
  async #fill(into: Uint8Array, count: number, signal?: AbortSignal) {
    this.#requireIdle();
    this.#busy = true;
    try {
      await this.#shareEventLoop();
      for (let hasPages = true; ; hasPages = await this.#waitFor(count)) {
        this.#requireOpen();
        throwIfAborted(signal);
        this.#isDrained = !hasPages && this.#state !== "open";
        if (this.#isDrained) return undefined;
        if (!this.#ungot) this.#askSource(count);
        const batch = this.#take(into);
        if (batch) return batch;
      }
    } finally {
      this.#busy = false;
    }
  }

  async #shareEventLoop(): Promise<void> {
    if (performance.now() < this.#turnEnds) return;
    await nextTurn();
    this.#turnEnds = performance.now() + TURN_MS;
  }

  #askSource(count: number): void {
    if (this.#state === "ended") return;
    this.#state = "open";
    if (this.#surplus >= count) return;
    const blocks = this.#blocks;
    let named = 0;
    try {
      for (let wanted = count - this.#surplus; wanted > 0 && named < blocks.length; ) {
        const block = this.#source();
        if (block === "pause" || block === undefined || block === null) {
          this.#state = block === "pause" ? "paused" : "ended";
          return;
        }
        if (!Number.isInteger(block) || block < 0 || block > MAX_BLOCK) {
          const expected = `a whole number from 0 to ${MAX_BLOCK}, "pause" or undefined`;
          reject("a block", expected, block, typeof block === "number");
        }
        if (!this.#skipsRepeats || block !== blocks[named - 1]) wanted--;
        blocks[named++] = block;
      }
    } finally {
      addon().feedStream(this.handle, blocks.subarray(0, named), this.#state);
    }
  }

  #take(into: Uint8Array): StreamBatch | undefined {
    // Checked here, since the caller may transfer the buffer while a call waits.
    if (into.length < this.#blockSize) throw optionError("into", "must have room for a block");
    if (this.#ungot) {
      const { block, data } = this.#ungot;
      this.#ungot = undefined;
      into.set(data);
      return { blocks: Uint32Array.of(block), data: into.subarray(0, data.length) };
    }
    const { count, bytes, surplus } = addon().takePages(this.handle, into, this.#blocks);
    this.#surplus = surplus;
    if (count === 0) return undefined;
    return { blocks: this.#blocks.slice(0, count), data: into.subarray(0, bytes) };
  }

  #waitFor(count: number): Promise<boolean> {
    this.#group = Math.min(this.#group * 2, MAX_GROUP);
    return addon().readPages(this.handle, count).result;
  }
}
