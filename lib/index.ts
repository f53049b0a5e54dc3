// The public API. Whatever is exported here stays, in this shape, in every later release.

export {
  type CachedFile,
  type PageCacheAction,
  type PageCacheOptions,
  type PageCacheResult,
  pageCache,
} from "./cache/page-cache.js";
export type { DiskOptions, DiskPreset } from "./core/disk.js";
export { type ErrorCode, WalaheadError } from "./core/errors.js";
export type { JobOptions, Progress } from "./core/job.js";
export { formatLsn } from "./core/lsn.js";
export type { Duration, Lsn, Size } from "./core/options.js";
export {
  type BlockUses,
  Prefetcher,
  type PrefetcherOptions,
  type PrefetcherStats,
} from "./embed/prefetcher.js";
export { type BlockKey, RecentHash, RecentWindow } from "./embed/recent.js";
export {
  type BatchItem,
  BatchRing,
  type BatchRingOptions,
  type BatchSource,
} from "./index-scan/batch-ring.js";
export { type BlockSource, ReadStream, type StreamPage } from "./index-scan/read-stream.js";
export { type IndexRows, type ScanOptions, type ScanResult, scanIndex } from "./index-scan/scan.js";
export type { PrefetchStats, ReadStreamOptions } from "./index-scan/stream-options.js";
export { preallocate } from "./prealloc/preallocate.js";
export type { PreallocateOptions, PreallocateResult } from "./prealloc/types.js";
export { type FollowOptions, follow } from "./recovery/follow.js";
export type { FollowEvent, FollowStatus } from "./recovery/follow-status.js";
export { type WarmOptions, type WarmResult, warm } from "./recovery/warm.js";
export type { Advice, Verdict } from "./simulate/advice.js";
export { analyze } from "./simulate/analyze.js";
export type { AnalyzeOptions } from "./simulate/analyze-options.js";
export type { AnalyzeResult } from "./simulate/analyze-result.js";
export { type DecisionOptions, prefetchDecisions } from "./simulate/decisions.js";
export type { Decision, Prediction, Waste, WasteCause } from "./simulate/model.js";
export {
  type PolicyRun,
  type ReplayOptions,
  type ReplayResult,
  replay,
} from "./simulate/replay.js";
export type { Counters, Policy, ServerOptions } from "./simulate/server.js";
export type { Sweep } from "./simulate/sweeps.js";
export { type CaptureOptions, type CaptureResult, capture } from "./wal/capture.js";
export type { WalInput } from "./wal/input.js";
export type { ReadWalOptions } from "./wal/portions.js";
export {
  type BlockReference,
  readWal,
  readWalBatches,
  rmgrName,
  type WalBatch,
  type WalRecord,
} from "./wal/read-wal.js";
export type { EndReason, Wal, WalOptions, WalRange } from "./wal/source.js";
export { type StatsOptions, stats, type WalStats } from "./wal/stats.js";
