// The public API. Whatever is exported here stays, in this shape, in every later release.

export type { RemedyAction } from "./advice/remedies.js";
export type { Outlook, Step, TimeSpent } from "./advice/steps.js";
export type { Advice, Verdict } from "./advice/verdict.js";
export { type PageCacheOptions, type PageCacheResult, pageCache } from "./cache/page-cache.js";
export type { CachedFile, PageCacheAction } from "./core/bindings/cache.js";
export type {
  IndexRows,
  JoinMethod,
  JoinResult,
  JoinRows,
  PrefetchStats,
  ScanResult,
} from "./core/bindings/index-scan.js";
export type { Cause, Phase, RestoreStatus } from "./core/bindings/monitor.js";
export type { PrefetcherStats } from "./core/bindings/planner.js";
export type { Progress } from "./core/bindings/runtime.js";
export type { Obstacle } from "./core/bindings/server.js";
export type {
  Counters,
  Decision,
  LeastReads,
  Policy,
  PolicyRun,
  Prediction,
  ReplayResult,
  Waste,
  WasteCause,
} from "./core/bindings/simulate.js";
export type { Problem } from "./core/bindings/verify.js";
export type {
  BlockReference,
  CaptureResult,
  EndReason,
  RecordDetails,
  RelationFile,
  TargetRelation,
  WalBatch,
  WalRange,
  WalStats,
} from "./core/bindings/wal.js";
export type { DiskOptions, DiskPreset } from "./core/disk.js";
export { type ErrorCode, WalaheadError } from "./core/errors.js";
export type { JobOptions } from "./core/job.js";
export { formatLsn } from "./core/lsn.js";
export type { Moment } from "./core/moment.js";
export type { Duration, Lsn, Size } from "./core/options.js";
export { type BlockUses, Prefetcher, type PrefetcherOptions } from "./embed/prefetcher.js";
export { type BlockKey, RecentHash, RecentWindow } from "./embed/recent.js";
export { type FollowOptions, follow } from "./follow/follow.js";
export type { FollowEvent, FollowStatus } from "./follow/follow-status.js";
export { type WarmOptions, type WarmResult, warm } from "./follow/warm.js";
export type { BatchSource } from "./index-scan/batch-loader.js";
export {
  type BatchItem,
  BatchRing,
  type BatchRingOptions,
  type RingStep,
} from "./index-scan/batch-ring.js";
export { type JoinOptions, joinIndexes } from "./index-scan/join.js";
export {
  type BlockSource,
  ReadStream,
  type ReadStreamOptions,
  type StreamBatch,
  type StreamPage,
} from "./index-scan/read-stream.js";
export { type ScanOptions, scanIndex } from "./index-scan/scan.js";
export { preallocate } from "./prealloc/preallocate.js";
export type { PreallocateOptions, PreallocateResult } from "./prealloc/types.js";
export { recover } from "./recover/recover.js";
export type { RecoverOptions, RecoverResult, RecoverStep } from "./recover/types.js";
export { analyze } from "./simulate/analyze.js";
export type { AnalyzeOptions } from "./simulate/analyze-options.js";
export type { AnalyzeResult } from "./simulate/analyze-result.js";
export { type DecisionOptions, prefetchDecisions } from "./simulate/decisions.js";
export {
  type ExportOptions,
  type ExportResult,
  exportWal,
  type FioExport,
  type FioExportOptions,
  type OracleExport,
  type OracleExportOptions,
} from "./simulate/export.js";
export { type LookupOptions, lookup } from "./simulate/lookup.js";
export type { LookupPoint, LookupResult } from "./simulate/lookup-result.js";
export type { BlockMemory, LookUpDetails, OwnPolicy } from "./simulate/own-policy.js";
export { type ReplayOptions, replay } from "./simulate/replay.js";
export type { ServerOptions } from "./simulate/server.js";
export type { Sweep } from "./simulate/sweeps.js";
export { type ProbeOptions, type ProbeResult, probe } from "./status/probe.js";
export type { RecoveryProgress } from "./status/progress.js";
export { type RecoveryStatus, type StatusOptions, status } from "./status/status.js";
export {
  type FindTargetsOptions,
  findTargets,
  type Target,
  type TargetsResult,
} from "./targets/find-targets.js";
export type { VerifyOptions, VerifyResult } from "./verify/types.js";
export { verify } from "./verify/verify.js";
export { type CaptureOptions, capture } from "./wal/capture.js";
export type { WalInput } from "./wal/input.js";
export {
  operationName,
  readWal,
  readWalBatches,
  rmgrName,
  type WalRecord,
} from "./wal/read-wal.js";
export type { ReadWalOptions } from "./wal/selection.js";
export type { TimeRange, Wal, WalOptions } from "./wal/source.js";
export { type StatsOptions, stats } from "./wal/stats.js";
