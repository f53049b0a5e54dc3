// What differs from one major version of PostgreSQL to the next. A new version is one more entry,
// unless it changes what a record means: those are in wal/effects.cc, and their names in
// wal/operations.cc.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "walahead/base/error.h"

namespace walahead {

// Where pg_control has the fields that move.
struct ControlLayout {
  size_t checkpoint_time = 104;
  // Its timeline, and a backup's start and end, follow it.
  size_t min_recovery_point = 136;
  size_t wal_level = 172;
  size_t max_connections = 180;
  // The sizes of a relation file, a WAL page and a segment follow it.
  size_t block_size = 216;
  size_t checksum_version = 252;
};

// The bits of a page image's header.
struct ImageFlags {
  uint8_t apply = 0x02;
  uint8_t pglz = 0x04;
  uint8_t lz4 = 0x08;
  uint8_t zstd = 0x10;
};

// Which of Heap2's three kinds of pruning record free space.
enum class Pruning : uint8_t { kFirst, kFirstTwo, kAsFlagged };

// The defaults are those of the newest.
struct Release {
  int version;
  uint16_t page_magic;
  uint32_t catalog_version;
  ControlLayout control;
  // A page's flag for: the rest of a record was due here, but a crash lost it.
  uint16_t overwrites_flag = 0x8;
  ImageFlags image_flags;
  Pruning pruning = Pruning::kAsFlagged;
  uint8_t drop_database_info = 0x20;
  // A dropped relation whose size is known needs no search of all shared buffers.
  bool avoids_buffer_scans = true;
  bool has_syncfs = true;
  bool has_prefetcher = true;
  bool has_trigger_file = false;
  bool reloads_restore_command = true;
  // pg_rewind sees its source's new timeline before that server's first checkpoint.
  bool rewinds_after_promotion = true;
  // It reads the abbreviations of its own time zone, even in its configuration file.
  bool knows_own_abbreviations = true;
  uint32_t default_io_concurrency = 16;
};

inline constexpr ImageFlags kImageFlagsBefore15{.apply = 0x04, .pglz = 0x02, .lz4 = 0, .zstd = 0};

// In order, with none left out.
inline constexpr Release kReleases[] = {
    {.version = 13,
     .page_magic = 0xD106,
     .catalog_version = 202007201,
     .image_flags = kImageFlagsBefore15,
     .pruning = Pruning::kFirst,
     .drop_database_info = 0x10,
     .avoids_buffer_scans = false,
     .has_syncfs = false,
     .has_prefetcher = false,
     .has_trigger_file = true,
     .reloads_restore_command = false,
     .rewinds_after_promotion = false,
     .knows_own_abbreviations = false,
     .default_io_concurrency = 10},
    {.version = 14,
     .page_magic = 0xD10D,
     .catalog_version = 202107181,
     .image_flags = kImageFlagsBefore15,
     .pruning = Pruning::kFirstTwo,
     .drop_database_info = 0x10,
     .has_prefetcher = false,
     .has_trigger_file = true,
     .rewinds_after_promotion = false,
     .knows_own_abbreviations = false,
     .default_io_concurrency = 10},
    {.version = 15,
     .page_magic = 0xD110,
     .catalog_version = 202209061,
     .pruning = Pruning::kFirstTwo,
     .has_trigger_file = true,
     .rewinds_after_promotion = false,
     .knows_own_abbreviations = false,
     .default_io_concurrency = 10},
    {.version = 16,
     .page_magic = 0xD113,
     .catalog_version = 202307071,
     .pruning = Pruning::kFirstTwo,
     .knows_own_abbreviations = false,
     .default_io_concurrency = 10},
    {.version = 17,
     .page_magic = 0xD116,
     .catalog_version = 202406281,
     .knows_own_abbreviations = false,
     .default_io_concurrency = 10},
    {.version = 18, .page_magic = 0xD118, .catalog_version = 202506291},
};

inline constexpr const Release& kNewestRelease = *std::rbegin(kReleases);
inline constexpr int kOldestVersion = kReleases[0].version;
inline constexpr int kNewestVersion = kNewestRelease.version;

// From these on, the next version's files have layouts that no release here can stand in for.
inline constexpr uint16_t kFirstRefusedMagic = 0xD120;
inline constexpr uint32_t kFirstRefusedControlVersion = 1900;

constexpr const Release& ReleaseOf(int version) {
  return kReleases[std::clamp(version, kOldestVersion, kNewestVersion) - kOldestVersion];
}

inline const Release* FindRelease(uint16_t page_magic) {
  const auto* found = std::ranges::find(kReleases, page_magic, &Release::page_magic);
  return found == std::end(kReleases) ? nullptr : found;
}

// Magic numbers count up slowly; every release since 8.0 has had one in this range.
constexpr bool LooksLikePageMagic(uint16_t magic) { return magic >= 0xD050 && magic < 0xD400; }

enum class Age { kTooOld, kJustNewer, kTooNew };

// `sign` is what shows its version, as in "the page magic 0xD101".
inline Error UnsupportedVersion(std::string_view path, std::string_view sign, Age age) {
  const std::string next = Concat("PostgreSQL ", kNewestVersion + 1);
  return Error(ErrorCode::kUnsupported, path, " has ", sign,
               age == Age::kTooNew      ? ", so it is from " + next + " or later"
               : age == Age::kJustNewer ? ", so it is from an early development build of " + next
                                        : "",
               ". Only PostgreSQL ", kOldestVersion, " to ", kNewestVersion, " is supported. ",
               age == Age::kJustNewer ? Concat("Try --assume-version ", kNewestVersion, ".")
                                      : "Read it with that version's own tools.");
}

constexpr Age AgeOfMagic(uint16_t magic) {
  if (magic >= kFirstRefusedMagic) return Age::kTooNew;
  return magic > kNewestRelease.page_magic ? Age::kJustNewer : Age::kTooOld;
}

inline Error UnsupportedMagic(std::string_view path, uint16_t magic) {
  return UnsupportedVersion(path, Concat("the page magic 0x", Hex(magic, 4)), AgeOfMagic(magic));
}

}  // namespace walahead
