// native/addon/cache.cc: the page cache.
import type { NativeJob } from "./runtime.js";

export interface FileRange {
  path: string;
  offset: number;
  bytes: number;
}

export type PageCacheAction = "status" | "evict" | "load";

/** Null stands for "unknown": the kernel tells only a file's owner and those who may write it. */
export interface CachedFile {
  path: string;
  /** Its relation. Set only with `dsn`, for relations that the server knows. */
  name?: string;
  /** The part of the file that was selected: all of it, unless `blocks` was given. */
  offset: number;
  bytes: number;
  /** Measured after the action. */
  residentBytes: number | null;
  /** The same in the kernel's pages, as fincore counts. */
  residentPages: number | null;
  residentBytesBefore: number | null;
  /** The cached fraction of each of up to 32 equal parts. */
  map: number[] | null;
}

export interface CacheBindings {
  controlCache(action: PageCacheAction, ranges: FileRange[]): NativeJob<CachedFile[]>;
}
