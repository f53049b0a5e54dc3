// What scanIndex and ReadStream have in common.

import { flag, integer, oneOf, type Parsed, type Size, size } from "../core/options.js";
import { BLOCK_BYTES, GB, KB } from "../core/units.js";

export interface ReadStreamOptions {
  /** Reads in flight, 32 by default. 0 reads each page only when it is wanted. */
  ioConcurrency?: number;
  /** How reads are started: by advice to the kernel (the default), or on a pool of threads. */
  engine?: "fadvise" | "pread";
  /** Reads past the kernel's cache, with the `pread` engine. */
  direct?: boolean;
  /** The buffer pool, 128MB by default. Memory is taken only as pages are read. */
  sharedBuffers?: Size;
  /**
   * Refuses a page that carries a checksum and does not match it. On by default in `scanIndex`,
   * and off in a `ReadStream`, whose file need not hold PostgreSQL's pages.
   */
  checksums?: boolean;
}

/** How far ahead a stream has been. A distance counts queued pages, with the one being taken. */
export interface PrefetchStats {
  /** The mean distance. */
  distance: number;
  /** Pages taken; each is one sample of the distance. */
  count: number;
  /** Pages taken with none queued behind them. */
  stalls: number;
  /** Blocks that repeated the one before. */
  skipped: number;
  /** Times that the queue was dropped, as for a restore. */
  resets: number;
  /** Times that the look-ahead had to wait for room in the batch ring. */
  pauses: number;
  /** Times that the look-ahead handed control back rather than fetch more block numbers. */
  yields: number;
  /** Blocks that were put back because no further read could be started. */
  ungets: number;
  /** Blocks that came up again while their read was under way. */
  forwarded: number;
  /** Reads started ahead of need, each of up to 16 adjacent blocks. */
  requests: number;
  /** Element i counts the distances from 2^i up to, but not including, 2^(i+1). */
  histogram: number[];
}

export const streamSchema = {
  ioConcurrency: integer(0, 512),
  engine: oneOf("fadvise", "pread"),
  direct: flag,
  sharedBuffers: size(128 * KB, 1024 * GB),
  checksums: flag,
};

/** What native/addon/stream_options.h and its users read. */
export function streamRequest(options: Parsed<typeof streamSchema>) {
  const { ioConcurrency, engine = "fadvise", direct = false, sharedBuffers = 2 ** 27 } = options;
  return { ioConcurrency, engine, direct, poolPages: Math.floor(sharedBuffers / BLOCK_BYTES) };
}
