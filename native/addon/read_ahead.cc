// What lib/core/bindings/planner.ts declares.
#include "addon/bindings.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/source_options.h"
#include "base/cores.h"
#include "base/free_memory.h"
#include "planner/helm.h"

namespace walahead::addon {
namespace {

// The job shares the helm and not the handle, which stays free for steering.
struct Session {
  ~Session() { helm->Stop(); }

  std::shared_ptr<Helm> helm;
};

Helm::Course ToCourse(const Fields& fields) {
  Helm::Course course{fields.Get<Lsn>("position")};
  fields.Read("lookahead", course.habits.lookahead);
  fields.Read("vaguePosition", course.habits.vague_position);
  fields.Read("syncsAtEnd", course.habits.syncs_at_end);
  fields.Read("standsStill", course.habits.stands_still);
  return course;
}

Napi::Value StatusToJs(Napi::Env env, const ReadAheadStatus& status) {
  return JsObject(env)
      .Set("idle", status.idle)
      .Set("scannedLsn", BigInt{status.scanned})
      .Set("warmedLsn", BigInt{status.warmed})
      .Set("waitingFor", status.waiting_for)
      .Set("horizonFull", status.full)
      .Set("horizonBytes", status.budget_bytes)
      .Set("maxCache", status.max_cache_bytes)
      .Set("outgrown", status.outgrown)
      .Set("pendingBlocks", status.pending_blocks)
      .Set("blocks", status.counters[Outcome::kPrefetch])
      .Set("cachedBlocks", status.counters[Outcome::kHit])
      .Set("evictedBlocks", status.evicted_blocks)
      .Set("luredBlocks", status.lured_blocks)
      .Set("releasedBlocks", status.released_blocks)
      .Set("writtenBlocks", status.written_blocks)
      .Set("reads", status.reads)
      .Set("readBytes", status.read_bytes)
      .Set("fetches", status.fetching.fetched)
      .Set("failedFetches", status.fetching.failed)
      .Set("fetchTrouble", status.fetching.trouble)
      .Set("residencyKnown", status.residency_known)
      .Set("iops", status.iops)
      .Set("bytesPerSecond", status.bytes_per_second);
}

Napi::Value OpenReadAhead(const Napi::CallbackInfo& info) {
  auto helm = std::make_shared<Helm>(ToCourse(Fields(info[0])));
  const auto session = std::make_shared<Session>();
  session->helm = std::move(helm);
  return MakeHandle(info.Env(), session);
}

Napi::Value Run(const Napi::CallbackInfo& info) {
  const auto helm = FromHandle<Session>(info[0])->helm;
  const Fields fields(info[1]);
  ReadAheadOptions options{ToSourceOptions(fields), ToPlannerOptions(fields)};
  fields.Read("requestBytes", options.request_bytes);
  fields.Read("maxCache", options.max_cache_bytes);
  fields.Read("reach", options.reach);
  fields.Read("walIsFinal", options.wal_is_final);
  if (fields.Get<std::optional<bool>>("onePass") == true) helm->StopWhenIdle();
  auto work = [helm, options](Task& task) {
    ClusterReadAhead read_ahead(options, task);
    helm->Run(read_ahead);
    return true;
  };
  return StartJob(info.Env(), std::move(work), [](Napi::Env env, bool) { return env.Undefined(); });
}

Napi::Value Steer(const Napi::CallbackInfo& info) {
  FromHandle<Session>(info[0])->helm->Steer(ToCourse(Fields(info[1])));
  return info.Env().Undefined();
}

Napi::Value Stop(const Napi::CallbackInfo& info) {
  FromHandle<Session>(info[0])->helm->Stop();
  return info.Env().Undefined();
}

Napi::Value GetStatus(const Napi::CallbackInfo& info) {
  const auto status = FromHandle<Session>(info[0])->helm->status();
  return status ? StatusToJs(info.Env(), *status) : info.Env().Undefined();
}

Napi::Value GetFreeMemory(const Napi::CallbackInfo& info) {
  const auto pid = FromJs<std::optional<uint32_t>>(info[1], "pid");
  return ToJs(info.Env(), FreeMemory(FromJs<std::string>(info[0], "root"),
                                     pid ? std::to_string(*pid) : "self"));
}

Napi::Value GetAvailableCores(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), AvailableCores(FromJs<std::string>(info[0], "root")));
}

Napi::Value GetDefaultMaxCache(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), DefaultMaxCache());
}

}  // namespace

void ExportReadAhead(Napi::Object exports) {
  Export(exports, "freeMemory", GetFreeMemory);
  Export(exports, "availableCores", GetAvailableCores);
  Export(exports, "defaultMaxCache", GetDefaultMaxCache);
  Export(exports, "openReadAhead", OpenReadAhead);
  Export(exports, "runReadAhead", Run);
  Export(exports, "steerReadAhead", Steer);
  Export(exports, "stopReadAhead", Stop);
  Export(exports, "readAheadStatus", GetStatus);
}

}  // namespace walahead::addon
