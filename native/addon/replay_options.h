// The options and results that replay, analysis and reading ahead have in common.
#pragma once

#include "addon/convert.h"
#include "prefetch/counters.h"
#include "replay/policy.h"
#include "replay/survey.h"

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

inline Napi::Value CountersToJs(Napi::Env env, const Counters& counters) {
  return JsObject(env)
      .Set("prefetch", counters[Outcome::kPrefetch])
      .Set("hit", counters[Outcome::kHit])
      .Set("skipInit", counters[Outcome::kSkipInit])
      .Set("skipNew", counters[Outcome::kSkipNew])
      .Set("skipFpw", counters[Outcome::kSkipFpw])
      .Set("skipRep", counters[Outcome::kSkipRep]);
}

}  // namespace walahead::addon
