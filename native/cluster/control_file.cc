#include "cluster/control_file.h"

#include <chrono>
#include <thread>

#include "base/crc32c.h"
#include "cluster/wal_layout.h"
#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr size_t kFileSize = 8192;

// The CRC follows the last field, which moves from version to version.
bool HasValidCrc(Bytes bytes) {
  constexpr size_t kLowestOffset = 256;
  constexpr size_t kHighestOffset = 508;
  for (size_t at = kLowestOffset; at <= kHighestOffset && at + 4 <= bytes.size(); at += 4) {
    if (Crc32c(bytes.first(at)) == Load<uint32_t>(&bytes[at])) return true;
  }
  return false;
}

}  // namespace

std::string_view ClusterStateName(ClusterState state) {
  constexpr std::string_view kNames[] = {"starting",      "shut-down",      "shut-down-in-recovery",
                                         "shutting-down", "crash-recovery", "archive-recovery",
                                         "in-production"};
  return kNames[static_cast<uint32_t>(state)];
}

std::optional<ControlFile> ParseControlFile(Bytes bytes, const std::string& path,
                                            std::optional<int> assume_version) {
  if (!HasValidCrc(bytes)) return std::nullopt;
  const auto u32 = [&](size_t offset) { return Load<uint32_t>(&bytes[offset]); };
  const auto u64 = [&](size_t offset) { return Load<uint64_t>(&bytes[offset]); };
  const Mark mark = Mark::CatalogVersion(u32(12));
  const Release* release = mark.ReadAs(assume_version);
  if (release == nullptr) throw mark.Unsupported(path);
  const ControlLayout& at = release->control;
  const ControlFile control{
      .system_id = u64(0),
      .version = release->version,
      .catalog_version = u32(12),
      .state = static_cast<ClusterState>(u32(16)),
      .checkpoint = u64(32),
      .redo = u64(40),
      .timeline = u32(48),
      .checkpoint_time = Load<int64_t>(&bytes[at.checkpoint_time]),
      .min_recovery_point = u64(at.min_recovery_point),
      .min_recovery_timeline = u32(at.min_recovery_point + 8),
      .backup_start = u64(at.min_recovery_point + 16),
      .backup_end = u64(at.min_recovery_point + 24),
      .primary = {Load<std::array<uint32_t, 5>>(&bytes[at.max_connections]), u32(at.wal_level)},
      .segment_size = u32(at.wal_page_size + 4),
      .data_checksums = u32(at.checksum_version) != 0,
  };
  if (u32(at.block_size) != kBlockSize || u32(at.block_size + 4) != kBlocksPerFile ||
      u32(at.wal_page_size) != kWalPageSize || !IsSegmentSize(control.segment_size) ||
      control.state > ClusterState::kInProduction) {
    throw Error(ErrorCode::kUnsupported, path, " does not have the layout of PostgreSQL ",
                release->version,
                " with 8 kB pages and 1 GB relation files. No other build can be read.");
  }
  return control;
}

ControlFile ReadControlFile(const std::string& pgdata, std::optional<int> assume_version) {
  // A running server overwrites the file in place, so a read can be torn.
  constexpr int kAttempts = 10;
  const std::string path = pgdata + "/global/pg_control";
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto text = ReadSmallFile(path, kFileSize);
    if (!text) {
      throw Error(ErrorCode::kNotFound, pgdata,
                  " is not a data directory: it has no global/pg_control. Give the folder that "
                  "\"SHOW data_directory\" names.");
    }
    const auto control = ParseControlFile(std::as_bytes(std::span(*text)), path, assume_version);
    if (control) return *control;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw Error(ErrorCode::kBadInput, path,
              " is damaged: its CRC is wrong. Check it with pg_controldata.");
}

}  // namespace walahead
