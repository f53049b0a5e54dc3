#include "wal/rmgr.h"

#include "base/text.h"

namespace walahead {
namespace {

constexpr std::string_view kNames[kRmgrLastBuiltin + 1] = {
    "XLOG",       "Transaction",   "Storage", "CLOG",     "Database",
    "Tablespace", "MultiXact",     "RelMap",  "Standby",  "Heap2",
    "Heap",       "Btree",         "Hash",    "Gin",      "Gist",
    "Sequence",   "SPGist",        "BRIN",    "CommitTs", "ReplicationOrigin",
    "Generic",    "LogicalMessage"};

constexpr std::string_view kCustomPrefix = "custom";

}  // namespace

std::string RmgrName(uint8_t rmgr) {
  return rmgr <= kRmgrLastBuiltin ? std::string(kNames[rmgr]) : Concat(kCustomPrefix, rmgr);
}

std::optional<uint8_t> FindRmgr(std::string_view name) {
  for (uint8_t rmgr = 0; rmgr <= kRmgrLastBuiltin; ++rmgr) {
    if (EqualIgnoringCase(name, kNames[rmgr])) return rmgr;
  }
  if (!EqualIgnoringCase(name.substr(0, kCustomPrefix.size()), kCustomPrefix)) return std::nullopt;
  const auto rmgr = ParseInteger<uint8_t>(name.substr(kCustomPrefix.size()));
  return rmgr >= kRmgrFirstCustom ? rmgr : std::nullopt;
}

}  // namespace walahead
