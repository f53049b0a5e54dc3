import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addon } from "../core/addon.js";
import type { PrefetcherStats } from "../core/bindings/planner.js";
import { type DiskOptions, diskFigures, diskSchema } from "../core/disk.js";
import { NativeObject } from "../core/handle.js";
import { jobSchema, throwIfAborted } from "../core/job.js";
import {
  blockSize,
  checkOptions,
  positive,
  reject,
  type Size,
  size,
  text,
} from "../core/options.js";
import { BLOCK_BYTES, MB } from "../core/units.js";

/** What is not told about the disk is learned from the reads. */
export interface PrefetcherOptions extends DiskOptions {
  /** A power of two from 512 bytes to 64kB. Default 8kB. A file may end within a block. */
  blockSize?: Size;
  /** The most that may be read ahead of `advance`. Default 1GB. */
  maxCache?: Size;
  /** Starts no more reads a second than this. */
  maxIops?: number;
}

/** Arrays of one length, with an element for each use of a block; see `Prefetcher.push`. */
export interface BlockUses {
  positions: BigUint64Array;
  files: Uint32Array;
  blocks: Uint32Array;
  overwrites?: Uint8Array;
}

const schema = { ...diskSchema, blockSize, maxCache: size(MB), maxIops: positive };

/**
 * The read planner for your own log and files. Push the blocks that the log uses, as far ahead as
 * you can; it reads those that you will need into the page cache, sorted and merged, on a thread of
 * its own. You then read them as usual.
 */
export class Prefetcher extends NativeObject {
  constructor(options?: PrefetcherOptions) {
    const checked = checkOptions(options, schema);
    super(addon().openPrefetcher({ blockSize: BLOCK_BYTES, ...checked, ...diskFigures(checked) }));
  }

  /**
   * Returns the file's number. It is only ever read, and need not exist yet. Anything there that is
   * no regular file is refused with `BAD_INPUT`: at once, or by every call after it is met.
   */
  addFile(path: string): number {
    return addon().addPrefetcherFile(this.handle, resolve(text(path, "path")));
  }

  /**
   * The log uses a block at `position`, which is in any unit but must not go down from call to
   * call. A block that is first used to be overwritten whole is not read. A later use reads
   * it again if it has left the cache.
   */
  push(position: number | bigint, file: number, block: number, overwrites: boolean = false): void {
    addon().pushUse(this.handle, position, file, block, overwrites);
  }

  /** Many pushes at once, which is faster and merges better. A bad element refuses them all. */
  pushBatch(uses: BlockUses): void {
    if (typeof uses !== "object" || uses === null)
      reject("uses", "an object of typed arrays", uses);
    addon().pushUses(this.handle, uses.positions, uses.files, uses.blocks, uses.overwrites);
  }

  /** You are done with the log before `position`, which makes room to read further ahead. */
  advance(position: number | bigint): void {
    addon().advancePrefetcher(this.handle, position);
  }

  get stats(): PrefetcherStats {
    return addon().prefetcherStats(this.handle);
  }

  /** Resolves once it is idle. There is no need to wait for this before reading. */
  async settled(options?: { signal?: AbortSignal }): Promise<PrefetcherStats> {
    const { signal } = checkOptions(options, { signal: jobSchema.signal });
    for (;;) {
      throwIfAborted(signal);
      const { stats } = this;
      if (stats.idle) return stats;
      await sleep(2);
    }
  }
}
