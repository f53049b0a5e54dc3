// What has been read into the page cache, on kernels that also empty it of their own accord.

import { pageCache } from "../../lib/index.js";
import { run } from "../harness/postgres/index.js";

/** cachestat(2) has this number on every architecture that we run on, since Linux 6.5. */
const CACHED_OR_RECLAIMED = `
import ctypes, mmap, os, sys
whole_file, pages = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 5)()
if ctypes.CDLL(None).syscall(451, os.open(sys.argv[1], os.O_RDONLY), whole_file, pages, 0) == 0:
    cached, _, _, reclaimed, _ = pages
    print((cached + reclaimed) * mmap.PAGESIZE)
`;

/**
 * The bytes of a file that have come into the cache since it was last evicted. Proactive reclaim
 * (DAMON) takes idle pages within seconds, however much memory is free. It leaves a trace of each,
 * which an eviction on request does not, so they still count where the kernel can tell.
 */
export async function loadedBytes(path: string): Promise<number | null> {
  const bytes = await run("python3", ["-c", CACHED_OR_RECLAIMED, path]);
  return bytes ? Number(bytes) : (await pageCache("status", path)).residentBytes;
}
