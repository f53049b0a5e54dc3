// The names that pg_waldump gives to the kinds of record: INSERT, SPLIT_L, COMMIT.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cluster/releases.h"
#include "walahead/wal/meaning.h"

namespace walahead {

struct Operation {
  uint8_t rmgr;
  uint8_t info;
  std::string_view name;
  // One bit for each block id that such a record always initialises.
  uint32_t initialised_blocks = 0;
  // The versions in which the name has this meaning.
  int since = kOldestVersion;
  int until = kNewestVersion;
};

// In order of resource manager, and then the older first.
std::span<const Operation> AllOperations();

// Whether the top bit of info says that block 0 is initialised.
bool HasInitFlag(uint8_t rmgr);

// The meaning of a name without "+INIT" in `version`, or else in some other version.
std::optional<Operation> FindOperation(int version, uint8_t rmgr, std::string_view name);

}  // namespace walahead
