// What a data directory says about its cluster.
#include "addon/bindings.h"
#include "addon/runtime.h"
#include "cluster/data_directory.h"

namespace walahead::addon {
namespace {

Napi::Value ReadControl(const Napi::CallbackInfo& info) {
  const DataDirectory pgdata(FromJs<std::string>(info[0], "pgdata"),
                             FromJs<std::optional<int>>(info[1], "assumeVersion"));
  const ControlFile& control = pgdata.control();
  return JsObject(info.Env())
      .Set("systemId", Concat(control.system_id))
      .Set("version", control.version)
      .Set("catalogVersion", control.catalog_version)
      .Set("state", ClusterStateName(control.state))
      .Set("checkpointLsn", BigInt{control.checkpoint})
      .Set("redoLsn", BigInt{pgdata.redo_point().lsn})
      .Set("timeline", control.timeline)
      .Set("minRecoveryLsn", BigInt{control.min_recovery_point})
      .Set("segmentSize", control.segment_size);
}

}  // namespace

void ExportCluster(Napi::Object exports) { Export(exports, "readControl", ReadControl); }

}  // namespace walahead::addon
