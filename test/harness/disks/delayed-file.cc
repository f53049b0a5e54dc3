// A FUSE file system of one file, "disk", that is slow: the backing store of a loop device that
// behaves like a network volume. Requests overlap, as they do on such a volume.
//
//   delayed-file BACKING_FILE MOUNT_POINT DELAY_MICROSECONDS
//                [IOPS MIB_PER_SECOND FIRST_TOUCH_MICROSECONDS]
//
// Alone, the delay is for reads. With caps it is for writes too, and both draw on the same two
// budgets, as on a cloud volume. The first touch of each chunk waits for more, as on a volume that
// is still being filled from a snapshot. SIGUSR2 lifts all of that, for setting up, and SIGUSR1
// brings it back. Only the chunks that were read in between then count as touched.

#define FUSE_USE_VERSION 312

#include <fcntl.h>
#include <fuse.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <thread>
#include <unordered_map>

namespace {

// More than any reader keeps in flight, so that requests wait only for their own delay.
constexpr unsigned kParallelRequests = 256;

int backing_fd = -1;
std::chrono::microseconds delay;
std::atomic<bool> slow = true;

using Clock = std::chrono::steady_clock;

// Gives out so much a second. A pause earns a short burst, as a token bucket does.
class Budget {
 public:
  void set_rate(double per_second) { per_second_ = per_second; }
  bool capped() const { return per_second_ > 0; }

  // When work of this amount may begin.
  Clock::time_point Charge(double amount) {
    constexpr std::chrono::milliseconds kBurst(10);
    const auto now = Clock::now();
    if (!capped()) return now;
    const std::lock_guard lock(mutex_);
    spent_until_ = std::max(spent_until_, now - kBurst) +
                   std::chrono::duration_cast<Clock::duration>(
                       std::chrono::duration<double>(amount / per_second_));
    return std::max(spent_until_, now);
  }

 private:
  double per_second_ = 0;
  std::mutex mutex_;
  Clock::time_point spent_until_;
};

class Snapshot {
 public:
  void set_delay(std::chrono::microseconds first_touch) { first_touch_ = first_touch; }
  // For a signal handler.
  void Forget() { forgotten_ = true; }

  // When all of the range is on the volume.
  Clock::time_point Touch(off_t offset, size_t size) {
    constexpr off_t kChunkBytes = 512 << 10;
    auto loaded = Clock::now();
    if (first_touch_.count() == 0) return loaded;
    const auto due = loaded + first_touch_;
    const std::lock_guard lock(mutex_);
    if (forgotten_.exchange(false)) loaded_at_.clear();
    const off_t last = (offset + static_cast<off_t>(size) - 1) / kChunkBytes;
    for (off_t chunk = offset / kChunkBytes; chunk <= last; ++chunk)
      loaded = std::max(loaded, loaded_at_.try_emplace(chunk, due).first->second);
    return loaded;
  }

 private:
  std::chrono::microseconds first_touch_{};
  std::atomic<bool> forgotten_ = false;
  std::mutex mutex_;
  std::unordered_map<off_t, Clock::time_point> loaded_at_;
};

Budget requests;
Budget bytes;
Snapshot snapshot;

Clock::time_point DoneAt(off_t offset, size_t size) {
  if (!slow) return Clock::now();
  return delay + std::max({requests.Charge(1), bytes.Charge(static_cast<double>(size)),
                           snapshot.Touch(offset, size)});
}

void SetSlow(int signal) {
  slow = signal == SIGUSR1;
  if (!slow) snapshot.Forget();
}

int ResultOf(ssize_t result) { return result < 0 ? -errno : static_cast<int>(result); }

void* Init(fuse_conn_info* connection, fuse_config* /*config*/) {
  connection->max_background = kParallelRequests;
  connection->congestion_threshold = kParallelRequests;
  return nullptr;
}

int GetAttributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  if (std::string_view(path) == "/disk") return ResultOf(fstat(backing_fd, status));
  if (std::string_view(path) != "/") return -ENOENT;
  *status = {};
  status->st_mode = S_IFDIR | 0700;
  status->st_nlink = 2;
  return 0;
}

int Read(const char* /*path*/, char* buffer, size_t size, off_t offset, fuse_file_info* /*file*/) {
  if (!slow) snapshot.Touch(offset, size);
  const auto done = DoneAt(offset, size);
  const int result = ResultOf(pread(backing_fd, buffer, size, offset));
  std::this_thread::sleep_until(done);
  return result;
}

int Write(const char* /*path*/, const char* buffer, size_t size, off_t offset,
          fuse_file_info* /*file*/) {
  const auto done = requests.capped() ? DoneAt(offset, size) : Clock::now();
  const int result = ResultOf(pwrite(backing_fd, buffer, size, offset));
  std::this_thread::sleep_until(done);
  return result;
}

int Serve(fuse* file_system, const char* mount_point) {
  if (fuse_mount(file_system, mount_point) != 0) return EXIT_FAILURE;
  fuse_set_signal_handlers(fuse_get_session(file_system));
  fuse_loop_config* loop = fuse_loop_cfg_create();
  fuse_loop_cfg_set_max_threads(loop, kParallelRequests);
  const int result = fuse_loop_mt(file_system, loop);
  fuse_loop_cfg_destroy(loop);
  fuse_unmount(file_system);
  return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 7) {
    std::fputs(
        "usage: delayed-file BACKING_FILE MOUNT_POINT DELAY_MICROSECONDS "
        "[IOPS MIB_PER_SECOND FIRST_TOUCH_MICROSECONDS]\n",
        stderr);
    return 2;
  }
  backing_fd = open(argv[1], O_RDWR);
  if (backing_fd < 0) {
    std::perror(argv[1]);
    return EXIT_FAILURE;
  }
  delay = std::chrono::microseconds(std::atol(argv[3]));
  if (argc == 7) {
    requests.set_rate(std::atof(argv[4]));
    bytes.set_rate(std::atof(argv[5]) * 0x1p20);
    snapshot.set_delay(std::chrono::microseconds(std::atol(argv[6])));
  }
  for (const int each : {SIGUSR1, SIGUSR2}) std::signal(each, SetSlow);
  // By default the kernel may add 50 microseconds to every sleep.
  prctl(PR_SET_TIMERSLACK, 1000);
  // Ctrl-C must not reach us: the file system above has to be unmounted first.
  setpgid(0, 0);

  fuse_operations operations = {};
  operations.init = Init;
  operations.getattr = GetAttributes;
  operations.read = Read;
  operations.write = Write;
  fuse_args args = FUSE_ARGS_INIT(1, argv);
  fuse* file_system = fuse_new(&args, &operations, sizeof operations, nullptr);
  if (file_system == nullptr) return EXIT_FAILURE;
  const int status = Serve(file_system, argv[2]);
  fuse_destroy(file_system);
  return status;
}
