// The fields of dump's formats, as a program writes them or a person types them.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "wal/text/draft.h"

namespace walahead::text {

// These throw BadLine. `name` says what the value is for.
uint32_t ToNumber(std::string_view value, std::string_view name, uint32_t max = UINT32_MAX);
BlockNumber ToBlock(std::string_view value);
Lsn ToLsn(std::string_view value);
uint8_t ToRmgr(std::string_view value);
Fork ToFork(std::string_view value);
// "1663/5/16384"
Relation ToRelation(std::string_view value);

enum Field : uint8_t {
  kLsn,
  kRmgr,
  kInfo,
  kLength,
  kXid,
  // From here on they describe a block.
  kTablespace,
  kDatabase,
  kRelation,
  kFork,
  kBlock,
  kImage,
  kWillInit,
  kFieldCount,
};

// Ignores letter case, spaces and punctuation, and knows the names that pg_walinspect uses.
std::optional<Field> FindField(std::string_view name);

// Values by field. An empty one was not given.
struct Row {
  std::array<std::string_view, kFieldCount> values{};

  // Opens the record that the row describes, or goes on with the one that has its LSN.
  Draft& ToRecord(Drafts& drafts) const;

  // Adds the block that the row describes, if it does.
  void AddBlockTo(Draft& draft) const;
};

}  // namespace walahead::text
