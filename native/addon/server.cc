// What lib/core/bindings/server.ts declares.
#include <csignal>

#include "addon/runtime.h"
#include "addon/server_options.h"
#include "server/postmaster.h"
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

WALAHEAD_BINDING(readSettings) {
  return SettingsToJs(info.Env(), ReadSettings(FromJs<std::string>(info[0], "pgdata"),
                                               ToConfigPlaces(Fields(info[1]))));
}

RecoverySettings ToRecoverySettings(const Napi::CallbackInfo& info) {
  return RecoverySettings::Read(FromJs<std::string>(info[0], "pgdata"),
                                FromJs<uint8_t>(info[1], "version"),
                                ToConfigPlaces(Fields(info[2])));
}

WALAHEAD_BINDING(readRecoverySettings) {
  return RecoverySettingsToJs(info.Env(), ToRecoverySettings(info));
}

WALAHEAD_BINDING(clusterRestoreCommand) {
  return ToJs(info.Env(), ClusterRestoreCommand(FromJs<std::string>(info[0], "pgdata"),
                                                ToRecoverySettings(info)));
}

WALAHEAD_BINDING(lockHolder) {
  const std::optional<PidFile> file = PidFile::Read(FromJs<std::string>(info[0], "pgdata"));
  if (!file) return info.Env().Undefined();
  const bool is_alive = file->pid > 0 && (kill(file->pid, 0) == 0 || errno == EPERM);
  return JsObject(info.Env())
      .Set("pid", file->pid)
      .Set("status", file->status)
      .Set("isAlive", is_alive);
}

WALAHEAD_BINDING(postmasterOf) {
  const auto pgdata = FromJs<std::string>(info[0], "pgdata");
  const std::optional<PidFile> file = PidFile::Read(pgdata);
  return ToJs(info.Env(), file ? file->FindProcess(pgdata) : std::nullopt);
}

WALAHEAD_BINDING(isStopped) {
  return ToJs(info.Env(), IsStopped(FromJs<std::string>(info[0], "pgdata")));
}

WALAHEAD_BINDING(runningClusters) { return ToJsArray(info.Env(), RunningClusters()); }

WALAHEAD_BINDING(dataDirectoryIn) {
  return ToJs(info.Env(), DataDirectoryIn(FromJs<std::string>(info[0], "configFile")));
}

WALAHEAD_BINDING(settingSize) {
  const auto [name, settings] = ToSetting(Fields(info[0]));
  const auto unit_bytes = FromJs<uint32_t>(info[1], "unitBytes");
  Require(unit_bytes > 0, info.Env(), "unitBytes", "above zero");
  return ToJs(info.Env(), SizeOf(settings, name, 0, unit_bytes));
}

WALAHEAD_BINDING(settingIsOn) {
  const auto [name, settings] = ToSetting(Fields(info[0]));
  return ToJs(info.Env(), IsOn(settings, name));
}

WALAHEAD_BINDING(settingLine) {
  return ToJs(info.Env(), SettingLine(FromJs<std::string>(info[0], "name"),
                                      FromJs<std::string>(info[1], "value")));
}

WALAHEAD_BINDING(wrapRestoreCommand) {
  return ToJs(info.Env(),
              WrapRestoreCommand(FromJs<std::string>(info[0], "command"),
                                 WordForRestoreCommand(FromJs<std::string>(info[1], "program"))));
}

WALAHEAD_BINDING(isWrappedRestoreCommand) {
  return ToJs(info.Env(), WrappedCommand::In(FromJs<std::string>(info[0], "setting")).has_value());
}

}  // namespace

Napi::Value RecoverySettingsToJs(Napi::Env env, const RecoverySettings& recovery) {
  JsObject object(env);
  if (const auto& target = recovery.target) {
    JsObject described(env);
    if (target->in_wal) described.Set("inWal", TargetToJs(env, *target->in_wal));
    object.Set("target", described.Set("text", target->text)
                             .Set("promotes", target->promotes)
                             .Set("shutsDown", target->shuts_down));
  }
  return object.Set("areKnown", recovery.all.has_value())
      .SetIfAny("gap", recovery.gap)
      .Set("sharedBuffers", recovery.shared_buffers)
      .Set("decodeBuffer", recovery.decode_buffer)
      .Set("ioConcurrency", recovery.io_concurrency)
      .Set("prefetches", recovery.prefetches)
      .Set("restores", recovery.restores)
      .Set("isStandby", recovery.is_standby)
      .Set("isBackup", recovery.is_backup)
      .Set("directIo", recovery.direct_io)
      .Set("usesSyncfs", recovery.uses_syncfs)
      .Set("hasPrimary", recovery.has_primary)
      .Set("hasRestoreCommand", recovery.has_restore_command)
      .Set("fetches", recovery.fetches)
      .Set("isDelayed", recovery.is_delayed)
      .Set("usesWalaheadRestore", recovery.uses_walahead_restore)
      .SetIfAny("timeline", recovery.timeline);
}

Napi::Value ObstacleToJs(Napi::Env env, const Obstacle& obstacle) {
  return JsObject(env)
      .Set("code", obstacle.code)
      .Set("message", obstacle.message)
      .Set("isCertain", obstacle.is_certain);
}

}  // namespace walahead::addon
