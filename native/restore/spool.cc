#include "restore/spool.h"

#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "cluster/segment_name.h"
#include "fetch/fetch_process.h"

namespace walahead::restore {
namespace {

namespace fs = std::filesystem;

// The server's umask leaves the group's rights only where the cluster has them.
constexpr mode_t kFolderMode = 0750;
// For the segment that the server fetches itself once the spool has no room, and for its next.
constexpr size_t kSegmentsLeftFree = 2;

std::string FolderOf(const DataDirectory& pgdata) {
  return (fs::path(pgdata.wal_path()) / kSpoolFolder).lexically_normal();
}

const std::string& MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), kFolderMode) != 0 && errno != EEXIST) throw SystemError("make", path);
  return path;
}

}  // namespace

Spool::Spool(const DataDirectory& pgdata)
    : folder_(File::Open(MakeFolder(FolderOf(pgdata)), O_RDONLY | O_DIRECTORY)),
      segments_(SegmentsOf(pgdata)) {}

std::string Spool::SegmentsOf(const DataDirectory& pgdata) {
  return FolderOf(pgdata) + "/segments";
}

std::string Spool::socket_path() const { return Concat("/proc/self/fd/", fd(), "/socket"); }

bool Spool::TryLock() const { return flock(fd(), LOCK_EX | LOCK_NB) == 0; }

// Clusters may share --spool, and a copy of a data directory has a link to its original's folder.
std::string Spool::ExternalName() const {
  const struct stat wal = File::Open(folder_.path() + "/..", O_PATH).Stat();
  return Concat(kSpoolFolder, "-", wal.st_dev, "-", wal.st_ino);
}

void Spool::Prepare(const std::string& parent) const {
  std::error_code error;
  const fs::path wanted = parent.empty() ? fs::path() : fs::absolute(parent) / ExternalName();
  if (fs::read_symlink(segments_, error) == wanted && fs::is_directory(segments_, error)) {
    FetchProcess::FindStrays(segments_);
    for (const fs::path& file : fs::directory_iterator(segments_)) {
      if (SegmentId::Parse(file.filename().string())) RemoveTree(file);
    }
    return;
  }
  RemoveSegments();
  if (parent.empty()) return void(MakeFolder(segments_));
  // Others may be able to write in `parent`, so only a folder that we have just made will do.
  RemoveTree(wanted);
  if (mkdir(wanted.c_str(), kFolderMode) != 0) throw SystemError("make a folder in", parent);
  if (symlink(wanted.c_str(), segments_.c_str()) == 0) return;
  const Error failure = SystemError("make", segments_);
  RemoveTree(wanted);
  throw Error(failure);
}

size_t Spool::Room(size_t held, uint32_t segment_size) const {
  struct statvfs disk{};
  if (statvfs(segments_.c_str(), &disk) != 0) return 0;
  const size_t half = (disk.f_bavail * disk.f_frsize / segment_size + held) / 2;
  return half - std::min(half, kSegmentsLeftFree);
}

void Spool::RemoveSegments() const {
  std::error_code error;
  const fs::path external = fs::read_symlink(segments_, error);
  if (error || external.filename() == ExternalName()) {
    AwaitStrays(segments_);
    RemoveTree(external);
  }
  RemoveTree(segments_);
}

void Spool::Remove() const {
  unlink(socket_path().c_str());
  // The data directory may have been replaced, and the path now be another background process's.
  std::error_code ignored;
  if (!fs::equivalent(folder_.path(), Concat("/proc/self/fd/", fd()), ignored)) return;
  RemoveSegments();
  RemoveTree(folder_.path());
}

}  // namespace walahead::restore
