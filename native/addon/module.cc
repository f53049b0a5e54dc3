#include "addon/bindings.h"

namespace walahead::addon {
namespace {

Napi::Object Init(Napi::Env /*env*/, Napi::Object exports) {
  ExportRuntime(exports);
  ExportAnalyze(exports);
  ExportCache(exports);
  ExportBatchRing(exports);
  ExportIndexScan(exports);
  ExportReadStream(exports);
  ExportCluster(exports);
  ExportDevice(exports);
  ExportMonitor(exports);
  ExportInspect(exports);
  ExportRecordStream(exports);
  ExportPolicyBridge(exports);
  ExportPrefetcher(exports);
  ExportReadAhead(exports);
  ExportRecent(exports);
  ExportReplay(exports);
  ExportOutput(exports);
  ExportServer(exports);
  ExportSql(exports);
  ExportText(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(walahead, Init)

}  // namespace walahead::addon
