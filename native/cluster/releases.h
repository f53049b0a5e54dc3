// All that differs from one major version of PostgreSQL to the next. No other file compares a
// version with a number.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "walahead/base/error.h"
#include "walahead/base/types.h"

namespace walahead {

inline constexpr int kOldestVersion = 13;
inline constexpr int kNewestVersion = 19;

// Where pg_control has the fields that move.
struct ControlLayout {
  size_t checkpoint_time = 104;
  // Its timeline, and a backup's start and end, follow it.
  size_t min_recovery_point = 136;
  size_t wal_level = 172;
  size_t max_connections = 180;
  // The size of a relation's file follows it.
  size_t block_size = 216;
  // The size of a segment follows it.
  size_t wal_page_size = 224;
  size_t checksum_version = 252;
};

// The bits of a page image's header.
struct ImageFlags {
  uint8_t apply = 0x04;
  uint8_t pglz = 0x02;
  uint8_t lz4 = 0;
  uint8_t zstd = 0;
};

// After which of Heap2's three kinds of pruning record redo notes the page's free space: the first
// few, or those with one of these bits in their first two bytes.
struct Pruning {
  uint8_t kinds = 1;
  uint16_t flags = 0;
};

// What a file says about the build that wrote it.
struct Marks {
  uint32_t page_magic = 0;
  uint32_t catalog_version = 0;
};

// The defaults are those of the oldest.
struct Release {
  int version = kOldestVersion;
  Marks marks = {0xD106, 202007201};
  // Development builds have this release's layouts from these marks on, if that is before its own.
  Marks first_build;

  ControlLayout control;
  // A page's highest flag, which says: the rest of a record was due here, but a crash lost it.
  uint16_t overwrites_flag = 0x8;
  ImageFlags image_flags;
  Pruning pruning;
  uint8_t drop_database_info = 0x10;
  // Of each entry in the list that a commit has of dropped objects' statistics.
  uint64_t dropped_statistics_bytes = 12;
  // Where a row of pg_class has relpersistence, and then relkind; and pg_database, datconnlimit.
  size_t persistence_at = 114;
  size_t connection_limit_at = 208;
  // Offsets of 64 bits, and long names for the files of members.
  bool has_wide_multixacts = false;
  // pg_waldump prints "off: 1" for "off 1".
  bool describes_with_colons = false;

  // A dropped relation whose size is known needs no search of all shared buffers.
  bool avoids_buffer_scans = false;
  // The buffers of a dropped relation are used next. Otherwise they wait for the clock hand.
  bool has_freelist = true;
  // Redo counts its use of a buffer that the prefetcher has found for it.
  bool counts_prefetcher_hits = false;
  // A backward index scan gives the TIDs of a posting list in descending order.
  bool reverses_posting_lists = false;
  bool has_syncfs = false;
  bool has_prefetcher = false;
  bool has_stats_collector = true;
  bool has_trigger_file = true;
  bool reloads_restore_command = false;
  // Even if it is to take no queries.
  bool refuses_minimal_wal = false;
  // pg_rewind sees its source's new timeline before that server's first checkpoint.
  bool rewinds_after_promotion = false;
  // It reads the abbreviations of its own time zone, even in its configuration file.
  bool knows_own_abbreviations = false;
  uint32_t default_io_concurrency = 10;
  int default_locks_per_transaction = 64;
};

// Each version is the one before it, with these changes.
constexpr Release DescribeRelease(int version) {
  Release release{.version = version};
  if (version >= 14) {
    release.marks = {0xD10D, 202107181};
    release.pruning = {.kinds = 2};
    release.avoids_buffer_scans = true;
    release.has_syncfs = true;
    release.reloads_restore_command = true;
    release.refuses_minimal_wal = true;
  }
  if (version >= 15) {
    release.marks = {0xD110, 202209061};
    release.image_flags = {.apply = 0x02, .pglz = 0x04, .lz4 = 0x08, .zstd = 0x10};
    release.drop_database_info = 0x20;
    release.connection_limit_at = 80;
    release.has_prefetcher = true;
    release.has_stats_collector = false;
  }
  if (version >= 16) {
    release.marks = {0xD113, 202307071};
    release.describes_with_colons = true;
    release.has_trigger_file = false;
    release.rewinds_after_promotion = true;
  }
  if (version >= 17) {
    release.marks = {0xD116, 202406281};
    release.pruning = {.kinds = 0, .flags = 0xE000};
  }
  if (version >= 18) {
    release.marks = {0xD118, 202506291};
    release.dropped_statistics_bytes = 16;
    release.persistence_at = 118;
    release.knows_own_abbreviations = true;
    release.default_io_concurrency = 16;
  }
  if (version >= 19) {
    release.marks = {0xD122, 202610061};
    release.control = {.checkpoint_time = 112,
                       .min_recovery_point = 144,
                       .wal_level = 180,
                       .max_connections = 188,
                       .block_size = 224,
                       .wal_page_size = 236,
                       .checksum_version = 268};
    release.overwrites_flag = 0x4;
    release.pruning = {.kinds = 0, .flags = 0x01E0};
    release.has_wide_multixacts = true;
    release.has_freelist = false;
    release.counts_prefetcher_hits = true;
    release.reverses_posting_lists = true;
    release.default_locks_per_transaction = 128;
  }
  release.first_build = version == 19 ? Marks{0xD120, 202605131} : release.marks;
  return release;
}

// A kind of record that a version adds or renames or, with no name, removes. wal/operations.cc has
// the kinds of the oldest.
struct OperationChange {
  int version;
  Rmgr rmgr;
  uint8_t info;
  std::string_view name = {};
};

inline constexpr OperationChange kOperationChanges[] = {
    {14, kRmgrTransaction, 0x60, "INVALIDATION"},
    {14, kRmgrHeap2, 0x10, "PRUNE"},
    {14, kRmgrHeap2, 0x20, "VACUUM"},
    {14, kRmgrHeap2, 0x30, "FREEZE_PAGE"},
    {15, kRmgrDatabase, 0x00, "CREATE_FILE_COPY"},
    {15, kRmgrDatabase, 0x10, "CREATE_WAL_LOG"},
    {15, kRmgrDatabase, 0x20, "DROP"},
    {17, kRmgrXlog, 0xE0, "CHECKPOINT_REDO"},
    {17, kRmgrHeap2, 0x10, "PRUNE_ON_ACCESS"},
    {17, kRmgrHeap2, 0x20, "PRUNE_VACUUM_SCAN"},
    {17, kRmgrHeap2, 0x30, "PRUNE_VACUUM_CLEANUP"},
    {19, kRmgrXlog, 0xC0, "ASSIGN_LSN"},
    {19, kRmgrXlog, 0xF0, "LOGICAL_DECODING_STATUS_CHANGE"},
    {19, kRmgrHeap2, 0x40},
    {19, kRmgrGist, 0x70},
};

inline constexpr auto kReleases = [] {
  std::array<Release, kNewestVersion - kOldestVersion + 1> all;
  for (int version = kOldestVersion; Release & release : all) release = DescribeRelease(version++);
  return all;
}();

constexpr const Release& ReleaseOf(int version) {
  return kReleases[std::clamp(version, kOldestVersion, kNewestVersion) - kOldestVersion];
}

// Magic numbers count up slowly; every release since 8.0 has had one in this range.
constexpr bool LooksLikePageMagic(uint16_t magic) { return magic >= 0xD050 && magic < 0xD400; }

// The page magic or the catalog version of one file.
struct Mark {
  static Mark PageMagic(uint16_t magic) { return {&Marks::page_magic, magic}; }
  static Mark CatalogVersion(uint32_t version) { return {&Marks::catalog_version, version}; }

  // Null for a development build, and for a release that is too old or too new.
  const Release* release() const;
  // That release, or else the one whose layouts the build has, if `assumed` names it. Null if
  // neither.
  const Release* ReadAs(std::optional<int> assumed) const;
  Error Unsupported(std::string_view path) const;

  uint32_t Marks::* kind;
  uint32_t value;
};

}  // namespace walahead
