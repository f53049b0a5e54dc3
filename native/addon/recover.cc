// What lib/core/bindings/recover.ts declares.
#include <sys/file.h>

#include "addon/runtime.h"
#include "addon/server_options.h"
#include "base/free_memory.h"
#include "server/recovery_outcome.h"

namespace walahead::addon {
namespace {

WALAHEAD_BINDING(lockFolder) {
  auto folder = std::make_shared<File>(
      File::Open(FromJs<std::string>(info[0], "path"), O_RDONLY | O_DIRECTORY));
  // Not every file system has such locks.
  const bool is_taken = flock(folder->fd(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return is_taken ? info.Env().Undefined() : MakeHandle(info.Env(), std::move(folder));
}

WALAHEAD_BINDING(restoreMark) { return ToJs(info.Env(), kRestoreMark); }

WALAHEAD_BINDING(dirtyBytes) { return ToJs(info.Env(), DirtyBytes()); }

WALAHEAD_BINDING(lastStart) {
  const LastStart start =
      ReadLastStart(FromJs<std::string>(info[0], "pgdata"), ToConfigPlaces(Fields(info[1])));
  return JsObject(info.Env())
      .Set("program", start.program)
      .Set("options", ToJsArray(info.Env(), start.options))
      .Set("configFile", start.config_file);
}

WALAHEAD_BINDING(findObstacles) {
  const Fields fields(info[0]);
  const auto work = [pgdata = ToCluster(fields), query = ToObstacleQuery(fields),
                     archives = fields.Get<std::vector<std::string>>("wal")](Task& task) {
    if (archives.empty()) return FindObstacles(pgdata, query);
    const auto settings =
        RecoverySettings::Read(pgdata.path(), pgdata.control().version, query.places);
    SourceOptions wal = WalForRecovery(pgdata.path(), settings, {.paths = archives});
    if (settings.target) wal.target = settings.target->in_wal;
    const Landmarks landmarks = FindLandmarks(wal, /*seconds=*/0, task);
    return FindObstacles(pgdata, query, &landmarks);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, const std::vector<Obstacle>& obstacles) {
    return ToJsArray(env, obstacles, ObstacleToJs);
  });
}

WALAHEAD_BINDING(recoveryOutcome) {
  const Fields fields(info[0]);
  const auto work = [pgdata = ToCluster(fields), places = ToConfigPlaces(fields),
                     is_promoted = fields.Get<bool>("isPromoted"),
                     replayed = fields.Get<std::optional<Lsn>>("replayed")](Task& task) {
    if (is_promoted) return OutcomeOfPromotion(pgdata, task);
    const auto settings = RecoverySettings::Read(pgdata.path(), pgdata.control().version, places);
    return OutcomeOfReplay(pgdata, settings, replayed, task);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, const RecoveryOutcome& outcome) {
    return JsObject(env)
        .Set("timeline", outcome.timeline)
        .Set("endLsn", BigInt{outcome.end})
        .Set("isAtTarget", outcome.is_at_target)
        .Set("lastTransaction", outcome.last_transaction);
  });
}

}  // namespace
}  // namespace walahead::addon
