#include "walahead/base/text.h"
#include "walahead/wal/meaning.h"

namespace walahead {
namespace {

constexpr std::string_view kNames[kRmgrLastBuiltin + 1] = {
    "XLOG",       "Transaction",    "Storage", "CLOG",     "Database",
    "Tablespace", "MultiXact",      "RelMap",  "Standby",  "Heap2",
    "Heap",       "Btree",          "Hash",    "Gin",      "Gist",
    "Sequence",   "SPGist",         "BRIN",    "CommitTs", "ReplicationOrigin",
    "Generic",    "LogicalMessage", "XLOG2"};

constexpr std::string_view kCustomPrefix = "custom";

}  // namespace

std::string RmgrName(uint8_t rmgr) {
  return rmgr <= kRmgrLastBuiltin ? std::string(kNames[rmgr]) : Concat(kCustomPrefix, rmgr);
}

}  // namespace walahead
