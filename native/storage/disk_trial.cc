#include "storage/disk_trial.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <random>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "storage/block_device.h"
#include "storage/page_cache.h"
#include "walahead/base/file.h"
#include "walahead/base/page_memory.h"
#include "walahead/storage/storage.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFiles = 64;
// The search of a cluster with a million files ends early.
constexpr size_t kMaxEntries = 20'000;
constexpr uint32_t kLargeBlocks = 32;
// At a millisecond a read, enough for 64,000 IOPS and for 4 GB a second.
constexpr unsigned kSmallReaders = 64;
constexpr unsigned kLargeReaders = 16;
// No seek takes this long, and no fetch from an object store is this quick.
constexpr double kLeastFirstTouchSeconds = 0.02;
// A cap lets a burst through at first, so the start of a stage is not counted.
constexpr double kWarmUpShare = 0.25;

// kLargeBlocks of a file, aligned.
struct Place {
  const File* file;
  uint64_t offset;
};

class Trial {
 public:
  Trial(const std::string& folder, Task& task) : device_(folder), task_(task) {
    OpenLargest(folder);
  }

  void TimeSingleReads(double seconds, TrialResult& result) {
    const PageMemory buffer(1);
    std::mt19937_64 random(std::random_device{}());
    std::vector<double> firsts;
    std::vector<double> neighbours;
    std::vector<Place> touched;
    const auto time = [&](Place place, uint32_t block, std::vector<double>& times) {
      const auto seconds = Read(place, block, {buffer.page(0), kBlockSize});
      if (seconds) times.push_back(*seconds);
    };
    const double busy_before = ThreadSeconds();
    for (const double end = MonotonicSeconds() + seconds;
         touched.empty() || MonotonicSeconds() < end;) {
      task_.ThrowIfCancelled();
      touched.push_back(AnyPlace(random));
      time(touched.back(), kLargeBlocks / 2 + 1, firsts);
      time(touched.back(), kLargeBlocks / 2, neighbours);
    }
    if (firsts.empty() || neighbours.empty()) {
      throw Error(
          ErrorCode::kRefused,
          Spelled("the disk cannot be measured: its files may have writes outstanding, which a "
                  "read past the cache would wait for. Describe it with --iops, --throughput and "
                  "--latency."));
    }
    result.request_seconds =
        (ThreadSeconds() - busy_before) / static_cast<double>(firsts.size() + neighbours.size());
    const double first = Median(firsts);
    const double second = Median(neighbours);
    const bool is_snapshot = first - second >= kLeastFirstTouchSeconds;
    result.latency_seconds = is_snapshot ? second : first;
    if (!is_snapshot) return;
    result.first_touch_seconds = first - second;
    only_ = std::move(touched);
  }

  // Reads a second, of this size.
  double Saturate(uint32_t blocks, unsigned readers, double seconds) {
    std::atomic<uint64_t> done = 0;
    const double end = MonotonicSeconds() + seconds;
    const auto keep_reading = [&] {
      const PageMemory buffer(blocks);
      std::mt19937_64 random(std::random_device{}());
      while (MonotonicSeconds() < end && !task_.cancelled()) {
        const uint32_t block = random() % (kLargeBlocks / blocks);
        if (Read(AnyPlace(random), block, {buffer.page(0), blocks * kBlockSize})) ++done;
      }
    };
    std::vector<std::future<void>> threads;
    while (threads.size() < readers)
      threads.push_back(std::async(std::launch::async, keep_reading));

    std::this_thread::sleep_for(std::chrono::duration<double>(seconds * kWarmUpShare));
    const double began = MonotonicSeconds();
    const uint64_t before = done;
    const uint64_t device_before = DeviceWork(blocks);
    std::this_thread::sleep_for(std::chrono::duration<double>(end - began));
    const uint64_t count =
        std::max({done - before, DeviceWork(blocks) - device_before, uint64_t{1}});
    const double rate = static_cast<double>(count) / (MonotonicSeconds() - began);
    for (std::future<void>& thread : threads) thread.get();
    task_.ThrowIfCancelled();
    return rate;
  }

 private:
  // How long it took. Dirty pages are sent to the disk first, and passed over if that takes long.
  static std::optional<double> Read(Place place, uint32_t block, std::span<std::byte> out) {
    constexpr int kTries = 100;
    const uint64_t offset = place.offset + block * kBlockSize;
    for (int i = 0; i < kTries; ++i) {
      const double began = MonotonicSeconds();
      if (ReadPastCache(*place.file, offset, out)) return MonotonicSeconds() - began;
      StartWriteBack(*place.file, offset, out.size());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return std::nullopt;
  }

  static double Median(std::vector<double>& values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  }

  void OpenLargest(const std::string& folder) {
    const dev_t device = File::Open(folder, O_PATH).Stat().st_dev;
    std::vector<std::pair<uint64_t, std::string>> found;
    std::error_code error;
    size_t entries = 0;
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::skip_permission_denied, error),
         end;
         entry != end && entries++ < kMaxEntries; entry.increment(error)) {
      struct stat status{};
      if (stat(entry->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      // Reading a hole costs nothing.
      const bool is_sparse = status.st_blocks * 512 < status.st_size / 8;
      const uint64_t places = status.st_size / (kLargeBlocks * kBlockSize);
      if (status.st_dev == device && places > 0 && !is_sparse)
        found.emplace_back(places, entry->path());
    }
    std::ranges::sort(found, std::greater());
    found.resize(std::min(found.size(), kMaxFiles));
    for (const auto& [places, path] : found) {
      std::optional<File> file = File::OpenIfExists(path, O_RDONLY | O_DIRECT);
      if (!file) continue;
      files_.push_back(std::move(*file));
      places_up_to_.push_back(places + (places_up_to_.empty() ? 0 : places_up_to_.back()));
    }
    if (files_.empty()) {
      throw Error(ErrorCode::kNotFound, "the disk cannot be measured: no file under ", folder,
                  " has ", FormatBytes(kLargeBlocks * kBlockSize),
                  Spelled(" to read. Describe it with --iops, --throughput and --latency."));
    }
  }

  Place AnyPlace(std::mt19937_64& random) const {
    if (!only_.empty()) return only_[random() % only_.size()];
    const uint64_t place = random() % places_up_to_.back();
    const auto file = std::ranges::upper_bound(places_up_to_, place);
    return {&files_[file - places_up_to_.begin()], (*file - place - 1) * kLargeBlocks * kBlockSize};
  }

  // All that the device has done for anybody, in reads of this size.
  uint64_t DeviceWork(uint32_t blocks) const {
    const BlockDevice::Totals all = device_.totals().value_or(BlockDevice::Totals{});
    return blocks == 1 ? all.reads + all.writes
                       : (all.read_bytes + all.write_bytes) / (blocks * kBlockSize);
  }

  const BlockDevice device_;
  Task& task_;
  std::vector<File> files_;
  // For each file, the places in it and in those before it.
  std::vector<uint64_t> places_up_to_;
  // On a snapshot, the caps show only where the volume has its data already.
  std::vector<Place> only_;
};

}  // namespace

TrialResult TryDisk(const std::string& folder, double seconds, Task& task) {
  task.Begin("measuring the disk", 0);
  Trial trial(folder, task);
  TrialResult result;
  trial.TimeSingleReads(seconds * 0.2, result);
  result.iops = trial.Saturate(1, kSmallReaders, seconds * 0.4);
  result.bytes_per_second =
      trial.Saturate(kLargeBlocks, kLargeReaders, seconds * 0.4) * kLargeBlocks * kBlockSize;
  return result;
}

}  // namespace walahead
