#include "cluster/data_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/file.h"

namespace walahead {
namespace {

constexpr Oid kDefaultTablespace = 1663;
constexpr Oid kGlobalTablespace = 1664;

}  // namespace

std::string ForkFilePath(const std::string& fork_path, BlockNumber block) {
  return block < kBlocksPerFile ? fork_path : Concat(fork_path, ".", block / kBlocksPerFile);
}

std::optional<BlockNumber> ForkSize(const std::string& fork_path) {
  // A fork ends at its first file that is not full.
  for (BlockNumber first = 0;; first += kBlocksPerFile) {
    const std::string path = ForkFilePath(fork_path, first);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (errno != ENOENT && errno != ENOTDIR) throw SystemError("examine", path);
      return first == 0 ? std::nullopt : std::optional(first);
    }
    const uint64_t blocks = status.st_size / kBlockSize;
    if (blocks < kBlocksPerFile) return first + static_cast<BlockNumber>(blocks);
    if (first > kInvalidBlock - kBlocksPerFile) return kInvalidBlock;
  }
}

bool DataDirectory::IsOne(const std::string& path) {
  return access((path + "/global/pg_control").c_str(), F_OK) == 0;
}

DataDirectory::DataDirectory(std::string path, std::optional<int> assume_version)
    : path_(std::move(path)), control_(ReadControlFile(path_, assume_version)) {
  // An assumed version is not the one in the folder's name.
  const std::string stated = ReadSmallFile(path_ + "/PG_VERSION", 16).value_or("");
  const int major =
      ParseInteger<int>(stated.substr(0, stated.find('\n'))).value_or(control_.version);
  tablespace_folder_ = Concat("PG_", major, "_", control_.catalog_version);
}

DataDirectory::RedoPoint DataDirectory::redo_point() const {
  const std::string path = path_ + "/backup_label";
  const auto label = ReadSmallFile(path);
  if (!label) return {control_.redo, control_.timeline};
  unsigned high = 0;
  unsigned low = 0;
  Timeline timeline = 0;
  if (std::sscanf(label->c_str(), "START WAL LOCATION: %8X/%8X (file %8X", &high, &low,
                  &timeline) != 3) {
    throw Error(ErrorCode::kBadInput, path,
                ", line 1: no START WAL LOCATION. Restore the file from the backup.");
  }
  return {(Lsn{high} << 32) | low, timeline};
}

std::string DataDirectory::PathOf(const RelationFork& fork) const {
  const auto& [tablespace, database, number] = fork.relation;
  const std::string name =
      fork.fork == Fork::kMain ? Concat(number) : Concat(number, "_", ForkName(fork.fork));
  if (tablespace == kGlobalTablespace) return Concat(path_, "/global/", name);
  if (tablespace == kDefaultTablespace) return Concat(path_, "/base/", database, "/", name);
  return Concat(path_, "/pg_tblspc/", tablespace, "/", tablespace_folder_, "/", database, "/",
                name);
}

}  // namespace walahead
