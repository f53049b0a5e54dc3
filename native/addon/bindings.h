// Each area of the library adds its functions to the addon.
#pragma once

#include <napi.h>

namespace walahead::addon {

void ExportRuntime(Napi::Object exports);
void ExportAnalyze(Napi::Object exports);
void ExportCache(Napi::Object exports);
void ExportBatchRing(Napi::Object exports);
void ExportIndexScan(Napi::Object exports);
void ExportReadStream(Napi::Object exports);
void ExportCluster(Napi::Object exports);
void ExportDevice(Napi::Object exports);
void ExportMonitor(Napi::Object exports);
void ExportInspect(Napi::Object exports);
void ExportRecordStream(Napi::Object exports);
void ExportPolicyBridge(Napi::Object exports);
void ExportPrefetcher(Napi::Object exports);
void ExportReadAhead(Napi::Object exports);
void ExportRecent(Napi::Object exports);
void ExportReplay(Napi::Object exports);
void ExportOutput(Napi::Object exports);
void ExportServer(Napi::Object exports);
void ExportSql(Napi::Object exports);
void ExportText(Napi::Object exports);

}  // namespace walahead::addon
