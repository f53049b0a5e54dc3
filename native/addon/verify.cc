// What lib/core/bindings/verify.ts declares.
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/server_options.h"
#include "addon/source_options.h"
#include "verify/rehearsal.h"
#include "verify/unpack.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(unpackTar) {
  const auto work = [tar = FromJs<std::string>(info[0], "tar"),
                     folder = FromJs<std::string>(info[1], "folder"),
                     wanted = FromJs<std::string>(info[2], "wanted")](Task& task) {
    return UnpackTar(tar, folder, wanted, task);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, const std::vector<PackedFile>& files) {
    return ToJsArray(env, files, [](Napi::Env env, const PackedFile& file) {
      return JsObject(env).Set("path", file.path).Set("size", file.size);
    });
  });
}

WALAHEAD_BINDING(expandFile) {
  const auto work = [from = FromJs<std::string>(info[0], "from"),
                     to = FromJs<std::string>(info[1], "to")](Task& task) {
    ExpandFile(from, to, task);
    return true;
  };
  return StartJob(info.Env(), work, [](Napi::Env env, bool) { return env.Undefined(); });
}

SizeLookup ToSizes(const Fields& fields, int version) {
  const auto paths = fields.Get<std::vector<std::string>>("paths");
  const auto sizes = fields.Get<std::vector<uint64_t>>("sizes");
  const auto files = std::make_shared<std::map<std::string, uint64_t>>();
  for (size_t i = 0; i < std::min(paths.size(), sizes.size()); ++i) (*files)[paths[i]] = sizes[i];
  return [files, version](const RelationFork& fork) {
    return ForkSize(RelationPath(fork, version), [&](const std::string& path) {
      return files->contains(path) ? std::optional(files->at(path)) : std::nullopt;
    });
  };
}

Napi::Value RehearsalToJs(Napi::Env env, const Rehearsal& rehearsal) {
  return JsObject(env)
      .Set("problems", ToJsArray(env, rehearsal.problems, ObstacleToJs))
      .Set("startLsn", BigInt{rehearsal.start})
      .Set("endLsn", AsLsn(rehearsal.end))
      .Set("consistentLsn", AsLsn(rehearsal.consistent))
      .Set("timeline", rehearsal.timeline)
      .Set("earliestTime", AsMoment(rehearsal.earliest))
      .Set("latestTime", AsMoment(rehearsal.latest))
      .Set("secondsUntilOpen", rehearsal.seconds)
      .Set("unfinishedEnd", rehearsal.unfinished_end)
      .Set("newTablespaces", ToJsArray(env, rehearsal.new_tablespaces));
}

WALAHEAD_BINDING(rehearse) {
  const Fields fields(info[0]);
  const DataDirectory pgdata = ToCluster(fields);
  RehearsalOptions options{ToSourceOptions(fields),
                           fields.Get<std::vector<std::string>>("packedWal"),
                           ToConfigPlaces(fields), ToScenario(Fields(fields["scenario"]))};
  Require(!options.scenario.policy.starts_with("merged"), info.Env(), "policy", "a server's own");
  if (const Napi::Value files = fields["packedFiles"]; !files.IsUndefined())
    options.sizes = ToSizes(Fields(files), pgdata.control().version);
  return StartJob(
      info.Env(), [pgdata, options](Task& task) { return Rehearse(pgdata, options, task); },
      RehearsalToJs);
}

}  // namespace
}  // namespace walahead::addon
