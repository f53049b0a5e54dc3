#include "restore/spool.h"

#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "fetch/fetch_process.h"
#include "walahead/base/error.h"

namespace walahead::restore {
namespace {

namespace fs = std::filesystem;

// The server's umask leaves the group's rights only where the cluster has them.
constexpr mode_t kFolderMode = 0750;
// For the segment that the server fetches itself once the spool has no room, and for its next.
constexpr size_t kSegmentsLeftFree = 2;

constexpr char kUsedUp[] = "/used-up";

std::string DigestOf(const std::string& command) {
  return Concat(std::hash<std::string>()(command));
}

std::string FolderOf(const DataDirectory& pgdata) {
  return (fs::path(pgdata.wal_path()) / kSpoolFolder).lexically_normal();
}

const std::string& MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), kFolderMode) != 0 && errno != EEXIST) throw SystemError("make", path);
  return path;
}

}  // namespace

Spool::Spool(const DataDirectory& pgdata)
    : pgdata_(pgdata),
      folder_(File::Open(MakeFolder(FolderOf(pgdata)), O_RDONLY | O_DIRECTORY)),
      segments_(folder_.path() + "/segments") {}

std::string Spool::BesidePath(const DataDirectory& pgdata) {
  return fs::path(FolderOf(pgdata)).replace_filename("walahead-fetch");
}

std::optional<double> Spool::LastUsed(const DataDirectory& pgdata) {
  std::error_code error;
  const auto changed = fs::last_write_time(FolderOf(pgdata) + "/segments", error);
  const std::chrono::duration<double> age = fs::file_time_type::clock::now() - changed;
  return error ? std::nullopt : std::optional(MonotonicSeconds() - age.count());
}

bool Spool::WasUsedUp(const DataDirectory& pgdata, const std::string& command) {
  return ReadSmallFile(FolderOf(pgdata) + kUsedUp) == DigestOf(command);
}

void Spool::NoteUsedUp(const std::string& command, bool is_used_up) const {
  const std::string path = folder_.path() + kUsedUp;
  if (!is_used_up) return void(unlink(path.c_str()));
  std::ofstream(path) << DigestOf(command);
}

bool Spool::TryLock() const { return flock(fd(), LOCK_EX | LOCK_NB) == 0; }

void Spool::GiveUp() const {
  unlink(address_path().c_str());
  std::ofstream(folder_.path() + "/given-up").flush();
}

void Spool::TakeOver() const { unlink((folder_.path() + "/given-up").c_str()); }

// Clusters may share --spool, and a copy of a data directory has a link to its original's folder.
std::string Spool::ExternalName() const {
  const struct stat wal = File::Open(folder_.path() + "/..", O_PATH).Stat();
  return Concat(kSpoolFolder, "-", wal.st_dev, "-", wal.st_ino);
}

void Spool::Prepare(const std::string& parent) const {
  RemoveSegments();
  if (parent.empty()) return void(MakeFolder(segments_));
  const fs::path wanted = fs::absolute(parent) / ExternalName();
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
    EndStrays(segments_, kGraceSeconds);
    RemoveTree(external);
  }
  RemoveTree(segments_);
  EndStrays(folder(), 0);
  unlink(BesidePath(pgdata_).c_str());
}

void Spool::Remove() const {
  unlink(address_path().c_str());
  // The data directory may have been replaced, and the path now be another background process's.
  std::error_code ignored;
  if (!fs::equivalent(folder_.path(), Concat("/proc/self/fd/", fd()), ignored)) return;
  RemoveSegments();
  unlink(status_path().c_str());
  TakeOver();
  // The next start could not tell an archive that has been emptied from one that is down.
  if (!Exists(pgdata_.path() + "/recovery.signal") || !Exists(folder_.path() + kUsedUp))
    RemoveTree(folder_.path());
}

}  // namespace walahead::restore
