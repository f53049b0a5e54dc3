#include "storage/page_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "walahead/base/error.h"

namespace walahead {
namespace {

const size_t kSystemPageSize = sysconf(_SC_PAGESIZE);

// The mapping is never touched, so a file that shrinks meanwhile cannot raise SIGBUS.
bool Mincore(const File& file, uint64_t offset, std::span<uint8_t> pages) {
  const size_t bytes = pages.size() * kSystemPageSize;
  void* mapping =
      mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.fd(), static_cast<off_t>(offset));
  if (mapping == MAP_FAILED) return false;
  const bool answered = mincore(mapping, bytes, pages.data()) == 0;
  munmap(mapping, bytes);
  return answered;
}

// Where the kernel will not tell, it calls every page resident, even one far past the file's end.
bool KernelTells(const File& file) {
  constexpr uint64_t kFar = uint64_t{1} << 30;
  uint8_t beyond = 0;
  return Mincore(file, AlignUp(file.Size(), kFar) + kFar, {&beyond, 1}) && (beyond & 1) == 0;
}

}  // namespace

bool QueryResidency(const File& file, uint64_t offset, size_t unit, std::span<uint8_t> flags) {
  if (flags.empty()) return true;
  const uint64_t first_page = offset / kSystemPageSize;
  const auto page_of = [&](uint64_t byte) { return byte / kSystemPageSize - first_page; };
  std::vector<uint8_t> pages(page_of(offset + flags.size() * unit - 1) + 1);
  if (!Mincore(file, first_page * kSystemPageSize, pages)) return false;
  const auto resident = [](uint8_t page) { return (page & 1) != 0; };
  if (std::ranges::all_of(pages, resident) && !KernelTells(file)) return false;
  for (uint8_t& flag : flags) {
    flag = std::all_of(pages.data() + page_of(offset),
                       pages.data() + page_of(offset + unit - 1) + 1, resident);
    offset += unit;
  }
  return true;
}

void AdviseWillNeed(const File& file, uint64_t offset, uint64_t bytes, uint64_t step) {
  for (uint64_t done = 0; done < bytes; done += step) {
    const int error =
        posix_fadvise(file.fd(), static_cast<off_t>(offset + done),
                      static_cast<off_t>(std::min(step, bytes - done)), POSIX_FADV_WILLNEED);
    if (error != 0) throw SystemError("prefetch from", file.path(), error);
  }
}

void StartWriteBack(const File& file, uint64_t offset, uint64_t bytes) {
  sync_file_range(file.fd(), static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  SYNC_FILE_RANGE_WRITE);
}

void DropClean(const File& file, uint64_t offset, uint64_t bytes) {
  posix_fadvise(file.fd(), static_cast<off_t>(offset), static_cast<off_t>(bytes),
                POSIX_FADV_DONTNEED);
}

std::optional<size_t> ReadPastCache(const File& file, uint64_t offset, std::span<std::byte> out) {
  const iovec into{out.data(), out.size()};
  if (preadv2(file.fd(), &into, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(out))
    return out.size();
  // Not every file system takes that flag. A page that is not cached is not dirty.
  std::vector<uint8_t> cached(AlignUp(out.size(), kSystemPageSize) / kSystemPageSize);
  if (!QueryResidency(file, AlignDown(offset, kSystemPageSize), kSystemPageSize, cached) ||
      std::ranges::count(cached, 1) > 0) {
    return std::nullopt;
  }
  return file.ReadAt(offset, out);
}

size_t ReadEitherWay(const File& file, bool is_direct, uint64_t offset, std::span<std::byte> out) {
  if (!is_direct) return file.ReadAt(offset, out);
  const std::optional<size_t> got = ReadPastCache(file, offset, out);
  return got ? *got : File::Open(file.path()).ReadAt(offset, out);
}

}  // namespace walahead
