// What lib/wal/text needs of the core: a file's bytes, and the kinds of record.
#include "addon/runtime.h"
#include "wal/operations.h"
#include "wal/text_source.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(openTextFile) {
  const auto work = [path = FromJs<std::string>(info[0], "path")](Task&) {
    return TextFile::Open(path);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, std::optional<TextFile>& file) {
    if (!file) return std::optional<JsObject>();
    JsObject opened = JsObject(env).Set("size", file->size());
    return std::optional(
        opened.Set("handle", MakeHandle(env, std::make_shared<TextFile>(std::move(*file)))));
  });
}

WALAHEAD_BINDING(readTextFile) {
  using Portion = std::pair<std::shared_ptr<TextFile>, Bytes>;
  const auto work = [file = FromHandle<TextFile>(info[0])](Task&) {
    return Portion(file, file->Next());
  };
  return StartJob(info.Env(), work, [](Napi::Env env, Portion& portion) {
    // Taken out, so that the handle is free again by the time the promise resolves.
    const auto [file, bytes] = std::move(portion);
    return Napi::Buffer<std::byte>::Copy(env, bytes.data(), bytes.size());
  });
}

WALAHEAD_BINDING(operations) {
  return ToJsArray(info.Env(), AllOperations(), [](Napi::Env env, const Operation& operation) {
    return JsObject(env)
        .Set("rmgr", operation.rmgr)
        .Set("info", operation.info)
        .Set("name", operation.name)
        .Set("initialisedBlocks", operation.initialised_blocks)
        .Set("since", operation.since)
        .Set("until", operation.until)
        .Set("hasInitFlag", HasInitFlag(operation.rmgr));
  });
}

}  // namespace
}  // namespace walahead::addon
