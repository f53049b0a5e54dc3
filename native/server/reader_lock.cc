#include "server/reader_lock.h"

#include "base/clock.h"

namespace walahead {
namespace {

// One for each microsecond since boot, counted from the end.
constexpr off_t kPlacesOfReader = off_t{1} << 56;

off_t EndOfPlaces(Reader reader) { return (static_cast<int>(reader) + 1) * kPlacesOfReader; }

bool IsLockedBefore(int fd, off_t end) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = end};
  return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace

ReaderLock::ReaderLock(const std::string& pgdata, Reader reader)
    : folder_(File::Open(pgdata + "/pg_wal", O_RDONLY | O_DIRECTORY)),
      place_(EndOfPlaces(reader) - static_cast<off_t>(SecondsOn(CLOCK_BOOTTIME) * 1e6)) {
  struct flock byte{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = place_, .l_len = 1};
  fcntl(folder_.fd(), F_OFD_SETLK, &byte);
}

bool ReaderLock::has_turn() const { return !IsLockedBefore(folder_.fd(), place_); }

std::optional<Reader> ReaderOf(const std::string& pgdata) {
  const Descriptor folder(open((pgdata + "/pg_wal").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (const Reader reader : {Reader::kWarm, Reader::kFollow, Reader::kRestore}) {
    if (IsLockedBefore(folder.fd(), EndOfPlaces(reader))) return reader;
  }
  return std::nullopt;
}

}  // namespace walahead
