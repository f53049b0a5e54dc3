// The public API. Whatever is exported here stays, in this shape, in every later release.

export type { Advice, Verdict } from "./analysis/advice.js";
export { type AnalyzeResult, analyze } from "./analysis/analyze.js";
export { type DecisionOptions, prefetchDecisions } from "./analysis/decisions.js";
export type { Decision, Prediction, Waste, WasteCause } from "./analysis/model.js";
export type { AnalyzeOptions } from "./analysis/options.js";
export type { Sweep } from "./analysis/sweeps.js";
export {
  type CachedFile,
  type PageCacheAction,
  type PageCacheOptions,
  type PageCacheResult,
  pageCache,
} from "./cache/page-cache.js";
export { type FollowOptions, follow } from "./cluster/follow.js";
export type { FollowEvent, FollowStatus } from "./cluster/follow-status.js";
export { type WarmOptions, type WarmResult, warm } from "./cluster/warm.js";
export type { DiskOptions, DiskPreset } from "./disk.js";
export { type ErrorCode, WalaheadError } from "./errors.js";
export {
  type BatchItem,
  BatchRing,
  type BatchRingOptions,
  type BatchSource,
} from "./index-scan/batch-ring.js";
export { type BlockSource, ReadStream, type StreamPage } from "./index-scan/read-stream.js";
export { type IndexRows, type ScanOptions, type ScanResult, scanIndex } from "./index-scan/scan.js";
export type { PrefetchStats, ReadStreamOptions } from "./index-scan/stream-options.js";
export { type CaptureOptions, type CaptureResult, capture } from "./inspect/capture.js";
export type { WalInput } from "./inspect/input.js";
export type { ReadWalOptions } from "./inspect/portions.js";
export {
  type BlockReference,
  readWal,
  readWalBatches,
  rmgrName,
  type WalBatch,
  type WalRecord,
} from "./inspect/read-wal.js";
export { type StatsOptions, stats, type WalStats } from "./inspect/stats.js";
export type { JobOptions, Progress } from "./job.js";
export { formatLsn } from "./lsn.js";
export type { Duration, Lsn, Size } from "./options.js";
export { preallocate } from "./prealloc/preallocate.js";
export type { PreallocateOptions, PreallocateResult } from "./prealloc/types.js";
export {
  type BlockUses,
  Prefetcher,
  type PrefetcherOptions,
  type PrefetcherStats,
} from "./prefetcher.js";
export { type BlockKey, RecentHash, RecentWindow } from "./recent.js";
export { type PolicyRun, type ReplayOptions, type ReplayResult, replay } from "./replay.js";
export type { Counters, Policy, ServerOptions } from "./server.js";
export type { EndReason, Wal, WalOptions, WalRange } from "./source.js";
