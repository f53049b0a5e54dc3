// What lib/core/bindings/planner.ts declares.
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "walahead/planner/file_prefetcher.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(openPrefetcher) {
  const Fields fields(info[0]);
  const auto block_size = fields.Get<uint32_t>("blockSize");
  return MakeHandle(info.Env(),
                    std::make_shared<FilePrefetcher>(ToPlannerOptions(fields), block_size),
                    kThreadBytes);
}

WALAHEAD_BINDING(addPrefetcherFile) {
  return ToJs(info.Env(),
              FromHandle<FilePrefetcher>(info[0])->AddFile(FromJs<std::string>(info[1], "path")));
}

void PushUses(Napi::Value handle, std::span<const FilePrefetcher::Use> uses) {
  constexpr uint64_t kUseBytes = 100;
  ResizeHandle(handle, kThreadBytes + kUseBytes * FromHandle<FilePrefetcher>(handle)->Push(uses));
}

WALAHEAD_BINDING(pushUse) {
  const FilePrefetcher::Use use{
      FromJs<uint64_t>(info[1], "position"), FromJs<uint32_t>(info[2], "file"),
      FromJs<BlockNumber>(info[3], "block"), FromJs<bool>(info[4], "overwrites")};
  PushUses(info[0], {&use, 1});
  return info.Env().Undefined();
}

WALAHEAD_BINDING(pushUses) {
  const auto positions = ElementsOf<uint64_t>(info[1], "positions");
  const auto files = ElementsOf<uint32_t>(info[2], "files");
  const auto blocks = ElementsOf<uint32_t>(info[3], "blocks");
  const bool has_flags = !info[4].IsUndefined();
  const auto overwrites =
      has_flags ? ElementsOf<uint8_t>(info[4], "overwrites") : std::span<uint8_t>();
  const size_t count = positions.size();
  if (files.size() != count || blocks.size() != count ||
      (has_flags && overwrites.size() != count)) {
    throw std::out_of_range("the batch's arrays must have the same length");
  }
  std::vector<FilePrefetcher::Use> uses(count);
  for (size_t i = 0; i < count; ++i)
    uses[i] = {positions[i], files[i], blocks[i], has_flags && overwrites[i] != 0};
  PushUses(info[0], uses);
  return info.Env().Undefined();
}

WALAHEAD_BINDING(advancePrefetcher) {
  FromHandle<FilePrefetcher>(info[0])->Advance(FromJs<uint64_t>(info[1], "position"));
  return info.Env().Undefined();
}

WALAHEAD_BINDING(prefetcherStats) {
  const FilePrefetcher::Stats stats = FromHandle<FilePrefetcher>(info[0])->stats();
  return JsObject(info.Env())
      .Set("blocks", stats.counters[Outcome::kPrefetch])
      .Set("cachedBlocks", stats.counters[Outcome::kHit])
      .Set("evictedBlocks", stats.evicted_blocks)
      .Set("missingBlocks", stats.missing_blocks)
      .Set("reads", stats.reads)
      .Set("readBytes", stats.read_bytes)
      .Set("idle", stats.idle);
}

}  // namespace
}  // namespace walahead::addon
