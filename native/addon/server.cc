// A server's settings, and what keeps it from opening.
#include "addon/bindings.h"
#include "addon/runtime.h"
#include "addon/server_options.h"
#include "addon/source_options.h"
#include "server/recovery_settings.h"
#include "server/restore_setting.h"

namespace walahead::addon {
namespace {

Napi::Value SettingsToJs(Napi::Env env, const Settings& settings) {
  return ToJsArray(env, settings, [](Napi::Env env, const auto& each) {
    return JsObject(env)
        .Set("name", each.first)
        .Set("value", each.second.value)
        .Set("source", each.second.source);
  });
}

// With just that one, under its name.
std::pair<std::string, Settings> ToSetting(const Fields& fields) {
  const auto name = fields.Get<std::string>("name");
  return {name, {{name, {fields.Get<std::string>("value"), fields.Get<std::string>("source")}}}};
}

// As ToTarget reads it.
Napi::Value TargetToJs(Napi::Env env, const RecoveryTarget& target) {
  JsObject object(env);
  if (target.time) object.Set("time", BigInt{*target.time});
  if (target.lsn) object.Set("lsn", BigInt{*target.lsn});
  return object.SetIfAny("xid", target.xid)
      .SetIfAny("name", target.name)
      .Set("inclusive", target.inclusive);
}

Napi::Value GetSettings(const Napi::CallbackInfo& info) {
  return SettingsToJs(info.Env(), ReadSettings(FromJs<std::string>(info[0], "pgdata"),
                                               ToConfigPlaces(Fields(info[1]))));
}

Napi::Value GetRecoverySettings(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const auto recovery =
      RecoverySettings::Read(FromJs<std::string>(info[0], "pgdata"),
                             FromJs<uint8_t>(info[1], "version"), ToConfigPlaces(Fields(info[2])));
  JsObject object(env);
  if (recovery.all) object.Set("all", SettingsToJs(env, *recovery.all));
  if (const auto& target = recovery.target) {
    JsObject described(env);
    if (target->in_wal) described.Set("inWal", TargetToJs(env, *target->in_wal));
    object.Set("target", described.Set("text", target->text)
                             .Set("promotes", target->promotes)
                             .Set("shutsDown", target->shuts_down));
  }
  return object.SetIfAny("gap", recovery.gap)
      .Set("sharedBuffers", recovery.shared_buffers)
      .Set("decodeBuffer", recovery.decode_buffer)
      .Set("ioConcurrency", recovery.io_concurrency)
      .Set("prefetches", recovery.prefetches)
      .Set("lookahead", recovery.lookahead)
      .Set("restores", recovery.restores)
      .Set("isStandby", recovery.is_standby)
      .Set("isBackup", recovery.is_backup)
      .Set("syncs", recovery.syncs)
      .Set("isDelayed", recovery.is_delayed)
      .Set("directIo", recovery.direct_io)
      .SetIfAny("restoreCommand", recovery.restore_command)
      .SetIfAny("timeline", recovery.timeline);
}

Napi::Value ObstaclesToJs(Napi::Env env, const std::vector<Obstacle>& obstacles) {
  return ToJsArray(env, obstacles, [](Napi::Env env, const Obstacle& each) {
    return JsObject(env)
        .Set("code", each.code)
        .Set("message", each.message)
        .Set("isCertain", each.is_certain);
  });
}

Napi::Value GetObstacles(const Napi::CallbackInfo& info) {
  const Fields fields(info[0]);
  return ObstaclesToJs(info.Env(), FindObstacles(ToCluster(fields), ToObstacleQuery(fields)));
}

Napi::Value StartObstacleSearch(const Napi::CallbackInfo& info) {
  const Fields fields(info[0]);
  const auto work = [pgdata = ToCluster(fields), query = ToObstacleQuery(fields),
                     wal = ToSourceOptions(Fields(info[1])),
                     seconds = FromJs<double>(info[2], "seconds")](Task& task) {
    const Landmarks landmarks = FindLandmarks(wal, seconds, task);
    return FindObstacles(pgdata, query, &landmarks);
  };
  return StartJob(info.Env(), work, ObstaclesToJs);
}

Napi::Value GetDataDirectoryIn(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), DataDirectoryIn(FromJs<std::string>(info[0], "configFile")));
}

Napi::Value GetSettingSize(const Napi::CallbackInfo& info) {
  const auto [name, settings] = ToSetting(Fields(info[0]));
  const auto unit_bytes = FromJs<uint32_t>(info[1], "unitBytes");
  Require(unit_bytes > 0, info.Env(), "unitBytes", "above zero");
  return ToJs(info.Env(), SizeOf(settings, name, 0, unit_bytes));
}

Napi::Value GetSettingIsOn(const Napi::CallbackInfo& info) {
  const auto [name, settings] = ToSetting(Fields(info[0]));
  return ToJs(info.Env(), IsOn(settings, name));
}

Napi::Value GetSettingLine(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), SettingLine(FromJs<std::string>(info[0], "name"),
                                      FromJs<std::string>(info[1], "value")));
}

Napi::Value Wrap(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(),
              WrapRestoreCommand(FromJs<std::string>(info[0], "command"),
                                 WordForRestoreCommand(FromJs<std::string>(info[1], "program"))));
}

Napi::Value Unwrap(const Napi::CallbackInfo& info) {
  const auto wrapped = WrappedCommand::In(FromJs<std::string>(info[0], "setting"));
  return wrapped ? ToJs(info.Env(), wrapped->Unwrapped()) : info.Env().Undefined();
}

}  // namespace

void ExportServer(Napi::Object exports) {
  Export(exports, "readSettings", GetSettings);
  Export(exports, "readRecoverySettings", GetRecoverySettings);
  Export(exports, "findObstacles", GetObstacles);
  Export(exports, "searchObstacles", StartObstacleSearch);
  Export(exports, "dataDirectoryIn", GetDataDirectoryIn);
  Export(exports, "settingSize", GetSettingSize);
  Export(exports, "settingIsOn", GetSettingIsOn);
  Export(exports, "settingLine", GetSettingLine);
  Export(exports, "wrapRestoreCommand", Wrap);
  Export(exports, "unwrapRestoreCommand", Unwrap);
}

}  // namespace walahead::addon
