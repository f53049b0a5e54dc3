import { resolve } from "node:path";
import { addon } from "../core/addon.js";
import type { PrefetchStats, SourceState, StreamPage } from "../core/bindings/index-scan.js";
import { WalaheadError } from "../core/errors.js";
import { NativeObject } from "../core/handle.js";
import { jobSchema, throwIfAborted } from "../core/job.js";
import { callback, checkOptions, reject, text } from "../core/options.js";
import { type ReadStreamOptions, streamRequest, streamSchema } from "./stream-options.js";

/** Gives the next block number, "pause" if it has none for now, or undefined at the end. */
export type BlockSource = () => number | "pause" | undefined;

const MAX_BLOCK = 2 ** 32 - 2;
/** Pages cross from the native thread in groups, which start at one page and double up to this. */
const MAX_GROUP = 64;
/** Keeps a source that only repeats itself from holding up the event loop. */
const MAX_CALLS_AT_ONCE = 16384;

/**
 * Reads the 8 kB pages of a file in the order in which a function names them, with reads started
 * ahead of need. A block that repeats the one before it is skipped. The file is opened read-only.
 * One of exactly 1 GB continues in `path.1`, `path.2` and so on, as PostgreSQL's do.
 */
export class ReadStream extends NativeObject implements AsyncIterable<StreamPage> {
  readonly #source: BlockSource;
  #state: SourceState = "open";
  /** From the source, and not yet handed to the native stream. */
  #blocks: number[] = [];
  #ready: StreamPage[] = [];
  #last: StreamPage | undefined;
  #group = 1;
  #lookAhead = 0;
  #busy = false;
  #closed = false;

  constructor(path: string, nextBlock: BlockSource, options?: ReadStreamOptions) {
    const source = callback<BlockSource>()(nextBlock, "nextBlock");
    const parsed = checkOptions(options, streamSchema);
    const checksums = parsed.checksums ?? false;
    const request = { ...streamRequest(parsed), path: resolve(text(path, "path")), checksums };
    super(addon().openStream(request));
    this.#source = source;
  }

  get stats(): PrefetchStats {
    return addon().streamStats(this.handle);
  }

  /**
   * The next page, or undefined if all have been taken and the source has ended or is paused. A
   * paused source is asked again by a later call. An aborted call loses no page.
   */
  async next(options?: { signal?: AbortSignal }): Promise<StreamPage | undefined> {
    const { signal } = checkOptions(options, { signal: jobSchema.signal });
    this.#requireIdle();
    throwIfAborted(signal);
    this.#busy = true;
    try {
      while (this.#ready.length === 0) {
        await this.#readGroup();
        this.#requireOpen();
        throwIfAborted(signal);
        if (this.#state !== "open") break;
      }
    } finally {
      this.#busy = false;
    }
    this.#last = this.#ready.shift();
    return this.#last;
  }

  /** Puts the page that `next` gave last back, so that it comes once more. */
  unget(): void {
    this.#requireIdle();
    if (!this.#last) throw new WalaheadError("REFUSED", "there is no page to put back");
    this.#ready.unshift(this.#last);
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
    this.#blocks = [];
    this.#ready = [];
    this.#last = undefined;
    this.#group = 1;
    this.#lookAhead = 0;
  }

  override close(): void {
    super.close();
    this.#closed = true;
    this.#ready = [];
  }

  /** Calls `next` until it gives nothing. Leaving the loop does not close the stream. */
  async *[Symbol.asyncIterator](): AsyncIterator<StreamPage> {
    for (let page = await this.next(); page; page = await this.next()) yield page;
  }

  #requireOpen(): void {
    if (this.#closed) throw new WalaheadError("CLOSED", "this object has been closed");
  }

  #requireIdle(): void {
    this.#requireOpen();
    if (!this.#busy) return;
    throw new WalaheadError("REFUSED", "this object is busy. Await one call before the next.");
  }

  #askSource(): void {
    if (this.#state === "ended") return;
    this.#state = "open";
    let wanted = this.#group + this.#lookAhead;
    for (let calls = 0; wanted > 0 && calls < MAX_CALLS_AT_ONCE; calls++) {
      const block = this.#source();
      if (block === "pause" || block === undefined || block === null) {
        this.#state = block === "pause" ? "paused" : "ended";
        return;
      }
      if (!Number.isInteger(block) || block < 0 || block > MAX_BLOCK) {
        const expected = `a whole number from 0 to ${MAX_BLOCK}, "pause" or undefined`;
        reject("a block", expected, block, typeof block === "number");
      }
      if (block !== this.#blocks.at(-1)) wanted--;
      this.#blocks.push(block);
    }
  }

  async #readGroup(): Promise<void> {
    this.#askSource();
    const named = this.#blocks.splice(0);
    const job = addon().readPages(this.handle, named, this.#state, this.#group);
    const { pages, wanted } = await job.result;
    this.#ready = pages;
    this.#lookAhead = wanted;
    this.#group = Math.min(this.#group * 2, MAX_GROUP);
  }
}
