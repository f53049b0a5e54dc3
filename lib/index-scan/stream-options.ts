// What scanIndex and ReadStream have in common.

import type { StreamRequest } from "../core/bindings/index-scan.js";
import { flag, integer, oneOf, type Parsed, type Size, size } from "../core/options.js";
import { BLOCK_BYTES, GB, KB } from "../core/units.js";

export interface StreamOptions {
  /** Reads in flight, 64 by default. 0 reads each page only when it is wanted. */
  ioConcurrency?: number;
  /** How reads are started: by advice to the kernel (the default), or on a pool of threads. */
  engine?: "fadvise" | "pread";
  /** Reads past the kernel's cache, with the `pread` engine. */
  direct?: boolean;
  /** The buffer pool, 128MB by default. Memory is taken only as pages are used again. */
  sharedBuffers?: Size;
  /**
   * Refuses a page that carries a checksum and does not match it. On by default in `scanIndex`,
   * and off in a `ReadStream`, whose file need not hold PostgreSQL's pages.
   */
  checksums?: boolean;
}

export const streamSchema = {
  ioConcurrency: integer(0, 512),
  engine: oneOf("fadvise", "pread"),
  direct: flag,
  sharedBuffers: size(128 * KB, 1024 * GB),
  checksums: flag,
};

export function streamRequest(
  options: Parsed<typeof streamSchema>,
  blockSize = BLOCK_BYTES,
): StreamRequest {
  const { ioConcurrency, engine = "fadvise", direct = false, sharedBuffers = 2 ** 27 } = options;
  return { ioConcurrency, engine, direct, poolPages: Math.floor(sharedBuffers / blockSize) };
}
