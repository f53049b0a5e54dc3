#include "storage/block_device.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <thread>

#include "walahead/base/bytes.h"
#include "walahead/base/error.h"
#include "walahead/base/types.h"

namespace walahead {
namespace {

constexpr uint64_t kDefaultBytes = uint64_t{128} << 10;
constexpr uint64_t kSectorBytes = 512;

uint64_t QueueSetting(const std::string& device, const char* name) {
  // A partition's queue is its parent's.
  for (const char* queue : {"/queue/", "/../queue/"}) {
    uint64_t kilobytes = 0;
    if (std::ifstream(device + queue + name) >> kilobytes) return kilobytes << 10;
  }
  return kDefaultBytes;
}

std::string SysfsPath(dev_t device) {
  return Concat("/sys/dev/block/", major(device), ":", minor(device));
}

}  // namespace

BlockDevice::BlockDevice(const File& file)
    : sysfs_path_(SysfsPath(file.Stat().st_dev)),
      readahead_bytes_(QueueSetting(sysfs_path_, "read_ahead_kb")),
      request_bytes_(std::max<uint64_t>(QueueSetting(sysfs_path_, "max_sectors_kb"), kBlockSize)) {}

std::string BlockDevice::disk_number() const {
  const bool is_partition = std::ifstream(sysfs_path_ + "/partition").good();
  std::string number;
  std::ifstream(sysfs_path_ + (is_partition ? "/../dev" : "/dev")) >> number;
  return number;
}

uint64_t BlockDevice::merge_bytes() const { return std::min(request_bytes_, uint64_t{256} << 10); }

uint64_t BlockDevice::advice_bytes() const {
  return AlignDown(std::max(readahead_bytes_, request_bytes_), kBlockSize);
}

std::optional<BlockDevice::Totals> BlockDevice::totals() const {
  enum Field { kReads, kMergedReads, kReadSectors, kWrites = 4, kWrittenSectors = 6, kCount };
  std::array<uint64_t, kCount> fields{};
  std::ifstream stat(sysfs_path_ + "/stat");
  for (uint64_t& field : fields) stat >> field;
  if (!stat) return std::nullopt;
  return Totals{fields[kReads] + fields[kMergedReads], fields[kReadSectors] * kSectorBytes,
                fields[kWrites], fields[kWrittenSectors] * kSectorBytes};
}

std::optional<BlockDevice::Totals> BlockDevice::SettledTotals() const {
  // Others may keep the device busy for ever, so the wait is bounded.
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    uint64_t in_flight = 0;
    std::ifstream(sysfs_path_ + "/inflight") >> in_flight;
    if (in_flight == 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return totals();
}

bool HasLargeFolios(const std::string& path, std::string kernel) {
  if (kernel.empty()) kernel = ReadKernelFile("/proc/sys/kernel/osrelease");
  std::pair release(0, 0);
  std::sscanf(kernel.c_str(), "%d.%d", &release.first, &release.second);
  struct statfs volume{};
  if (statfs(path.c_str(), &volume) != 0 || volume.f_type == EXT4_SUPER_MAGIC)
    return release >= std::pair(6, 16);
  constexpr uint32_t kXfsMagic = 0x58465342;
  return volume.f_type == kXfsMagic && release >= std::pair(5, 18);
}

std::optional<uint64_t> ProcessReadBytes() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  for (uint64_t value = 0; counters >> name >> value;) {
    if (name == "read_bytes:") return value;
  }
  return std::nullopt;
}

}  // namespace walahead
