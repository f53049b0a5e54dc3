#include "storage/block_device.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"
#include "base/types.h"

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

uint64_t BlockDevice::merge_bytes() const { return std::min(request_bytes_, uint64_t{256} << 10); }

uint64_t BlockDevice::advice_bytes() const {
  return AlignDown(std::max(readahead_bytes_, request_bytes_), kBlockSize);
}

std::optional<BlockDevice::Reads> BlockDevice::SettledReads() const {
  // Others may keep the device busy for ever, so the wait is bounded.
  constexpr int kAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    uint64_t completed = 0;
    uint64_t merged = 0;
    uint64_t sectors = 0;
    uint64_t in_flight = 0;
    std::ifstream(sysfs_path_ + "/inflight") >> in_flight;
    if (!(std::ifstream(sysfs_path_ + "/stat") >> completed >> merged >> sectors))
      return std::nullopt;
    if (in_flight == 0 || attempt == kAttempts)
      return Reads{completed + merged, sectors * kSectorBytes};
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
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
