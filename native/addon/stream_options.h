// What scanIndex and ReadStream have in common; see lib/index-scan/stream-options.ts.
#pragma once

#include "addon/convert.h"
#include "walahead/index/read_stream.h"
#include "walahead/storage/read_engine.h"

namespace walahead::addon {

inline EngineKind ToEngineKind(const Fields& fields) {
  return fields.Get<std::string>("engine") == "pread" ? EngineKind::kPread : EngineKind::kFadvise;
}

inline Napi::Value StreamStatsToJs(Napi::Env env, const ReadStreamStats& stats) {
  std::span<const uint64_t> histogram = stats.histogram;
  while (!histogram.empty() && histogram.back() == 0) {
    histogram = histogram.first(histogram.size() - 1);
  }
  const auto samples = static_cast<double>(std::max<uint64_t>(stats.count, 1));
  return JsObject(env)
      .Set("distance", static_cast<double>(stats.distance_sum) / samples)
      .Set("count", stats.count)
      .Set("stalls", stats.stalls)
      .Set("skipped", stats.skipped)
      .Set("resets", stats.resets)
      .Set("pauses", stats.pauses)
      .Set("yields", stats.yields)
      .Set("ungets", stats.ungets)
      .Set("forwarded", stats.forwarded)
      .Set("requests", stats.prefetches)
      .Set("histogram", ToJsArray(env, histogram));
}

}  // namespace walahead::addon
