// The options and results that replay, analysis and reading ahead have in common.
#pragma once

#include "addon/convert.h"
#include "replay/modelled_server.h"
#include "replay/yardstick.h"
#include "walahead/prefetch/counters.h"

namespace walahead::addon {

inline void ReadSharedBuffers(const Fields& fields, uint32_t& buffers) {
  if (const auto bytes = fields.Get<std::optional<uint64_t>>("sharedBuffers"))
    buffers = static_cast<uint32_t>(std::clamp<uint64_t>(*bytes / kBlockSize, 1, 1U << 30));
}

// Reads serverSchema of lib/simulate/server.ts.
inline ServerSettings ToServerSettings(const Fields& fields) {
  ServerSettings server;
  ReadSharedBuffers(fields, server.shared_buffers);
  server.io_concurrency = fields.Get<std::optional<uint16_t>>("ioConcurrency");
  fields.Read("decodeBuffer", server.decode_buffer_bytes);
  return server;
}

inline SizeGuess ToSizeGuess(const Fields& fields) {
  return fields.Get<std::optional<std::string>>("assumeSizes") == "grown" ? SizeGuess::kGrown
                                                                          : SizeGuess::kStart;
}

// Reads PlannerRequest of lib/core/bindings/planner.ts.
inline PlannerOptions ToPlannerOptions(const Fields& fields) {
  PlannerOptions planner;
  fields.Read("maxCache", planner.max_cache_bytes);
  fields.Read("requestBytes", planner.request_bytes);
  fields.Read("iops", planner.iops);
  fields.Read("bytesPerSecond", planner.bytes_per_second);
  fields.Read("latencySeconds", planner.latency_seconds);
  fields.Read("maxIops", planner.max_iops);
  ReadSharedBuffers(fields, planner.shared_buffers);
  fields.Read("dryRun", planner.dry_run);
  return planner;
}

// Reads Scenario of lib/core/bindings/simulate.ts.
inline Scenario ToScenario(const Fields& fields) {
  Scenario scenario{.policy = fields.Get<std::string>("policy"),
                    .server = ToServerSettings(fields),
                    .size_guess = ToSizeGuess(fields)};
  if (scenario.policy.starts_with("merged")) scenario.planner = ToPlannerOptions(fields);
  DiskModel& disk = scenario.disk;
  fields.Read("iops", disk.device.iops);
  fields.Read("bytesPerSecond", disk.device.bytes_per_second);
  fields.Read("latencySeconds", disk.device.latency_seconds);
  fields.Read("firstTouchSeconds", disk.device.first_touch_seconds);
  fields.Read("queueDepth", disk.device.queue_depth);
  fields.Read("requestBytes", disk.request_bytes);
  fields.Read("readaheadBytes", disk.readahead_bytes);
  fields.Read("largeFolios", disk.large_folios);
  fields.Read("pageCache", disk.cache_bytes);
  fields.Read("warmCache", disk.warm);
  fields.Read("requestSeconds", scenario.request_seconds);
  fields.Read("cpuScale", scenario.cpu_scale);
  fields.Read("fetchSeconds", scenario.supply.fetch_seconds);
  fields.Read("fetchIntervalSeconds", scenario.supply.interval_seconds);
  fields.Read("walSharesDisk", scenario.supply.shares_disk);
  Require(disk.device.queue_depth != 0U, fields["queueDepth"].Env(), "queueDepth", "above 0");
  return scenario;
}

inline Napi::Value CountersToJs(Napi::Env env, const Counters& counters) {
  return JsObject(env)
      .Set("prefetch", counters[Outcome::kPrefetch])
      .Set("hit", counters[Outcome::kHit])
      .Set("skipInit", counters[Outcome::kSkipInit])
      .Set("skipNew", counters[Outcome::kSkipNew])
      .Set("skipFpw", counters[Outcome::kSkipFpw])
      .Set("skipRep", counters[Outcome::kSkipRep]);
}

inline JsObject CountToJs(Napi::Env env, const ReadCount& count) {
  return JsObject(env).Set("reads", count.reads).Set("readBytes", count.blocks * kBlockSize);
}

inline Napi::Value YardstickToJs(Napi::Env env, const Yardstick& yardstick) {
  return CountToJs(env, yardstick.least)
      .Set("memoryBytes", yardstick.limits.memory_blocks * kBlockSize)
      .Set("requestBytes", yardstick.limits.request_blocks * kBlockSize);
}

}  // namespace walahead::addon
