// The vocabulary that every layer shares: WAL positions, relations, forks and blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace walahead {

// A byte position in the WAL, page headers included.
using Lsn = uint64_t;
using Timeline = uint32_t;
using Oid = uint32_t;
using BlockNumber = uint32_t;

inline constexpr Lsn kMaxLsn = std::numeric_limits<Lsn>::max();
inline constexpr BlockNumber kInvalidBlock = std::numeric_limits<BlockNumber>::max();
inline constexpr size_t kBlockSize = 8192;
// A fork is stored in files of 1 GB.
inline constexpr BlockNumber kBlocksPerFile = 131072;
inline constexpr size_t kCacheLineSize = 64;

enum class Fork : uint8_t { kMain, kFsm, kVm, kInit };
inline constexpr Fork kForks[] = {Fork::kMain, Fork::kFsm, Fork::kVm, Fork::kInit};

// The resource manager that a WAL record belongs to.
enum Rmgr : uint8_t {
  kRmgrXlog,
  kRmgrTransaction,
  kRmgrStorage,
  kRmgrClog,
  kRmgrDatabase,
  kRmgrTablespace,
  kRmgrMultiXact,
  kRmgrRelMap,
  kRmgrStandby,
  kRmgrHeap2,
  kRmgrHeap,
  kRmgrBtree,
  kRmgrHash,
  kRmgrGin,
  kRmgrGist,
  kRmgrSequence,
  kRmgrSpGist,
  kRmgrBrin,
  kRmgrCommitTs,
  kRmgrOrigin,
  kRmgrGeneric,
  kRmgrMessage,
  // No release has it. Development builds after 19 do.
  kRmgrXlog2,
  kRmgrLastBuiltin = kRmgrXlog2,
  // Extensions may use this and above, from version 15.
  kRmgrFirstCustom = 128,
};

// `number` is the relfilenumber, which need not be the table's OID.
struct Relation {
  Oid tablespace = 0;
  Oid database = 0;
  Oid number = 0;

  friend auto operator<=>(const Relation&, const Relation&) = default;
};

struct RelationFork {
  Relation relation;
  Fork fork = Fork::kMain;

  friend auto operator<=>(const RelationFork&, const RelationFork&) = default;
};

// 2^64 divided by the golden ratio. Multiplying by it spreads consecutive keys over the high bits.
inline constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

inline uint64_t Hash(uint64_t key) { return key * kGoldenRatio; }

inline uint64_t Hash(const RelationFork& key) {
  const auto& [tablespace, database, number] = key.relation;
  return Hash(((uint64_t{database ^ (tablespace << 16)} << 32) | number) * 4 +
              static_cast<uint8_t>(key.fork));
}

// "0/14A9C830"
std::string FormatLsn(Lsn lsn);
std::optional<Lsn> ParseLsn(std::string_view text);

// "main", "fsm", "vm" or "init"
std::string_view ForkName(Fork fork);

// "2031-07-01T12:00:00.250000Z", of microseconds since 1970.
std::string FormatMoment(int64_t microseconds);

// "12.5 MiB"
std::string FormatBytes(uint64_t bytes);

}  // namespace walahead
