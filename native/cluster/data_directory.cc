#include "cluster/data_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <set>

#include "cluster/releases.h"
#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

// `tablespace_path` is for one that is not built in.
std::string PathWithin(const std::string& prefix, const RelationFork& fork,
                       const std::string& tablespace_path) {
  const auto& [tablespace, database, number] = fork.relation;
  const std::string name =
      fork.fork == Fork::kMain ? Concat(number) : Concat(number, "_", ForkName(fork.fork));
  if (tablespace == kGlobalTablespace) return Concat(prefix, "global/", name);
  if (tablespace == kDefaultTablespace) return Concat(prefix, "base/", database, "/", name);
  return Concat(tablespace_path, "/", database, "/", name);
}

}  // namespace

std::string RelationPath(const RelationFork& fork, int version) {
  return PathWithin("", fork,
                    Concat("pg_tblspc/", fork.relation.tablespace, "/PG_", version, "_",
                           ReleaseOf(version).marks.catalog_version));
}

std::string ForkFilePath(const std::string& fork_path, BlockNumber block) {
  return block < kBlocksPerFile ? fork_path : Concat(fork_path, ".", block / kBlocksPerFile);
}

std::optional<BlockNumber> ForkSize(const std::string& fork_path) {
  return ForkSize(fork_path, [](const std::string& path) -> std::optional<uint64_t> {
    if (struct stat status{}; stat(path.c_str(), &status) == 0) return status.st_size;
    if (errno != ENOENT && errno != ENOTDIR) throw SystemError("examine", path);
    return std::nullopt;
  });
}

std::optional<BlockNumber> ForkSize(
    const std::string& fork_path,
    const std::function<std::optional<uint64_t>(const std::string&)>& bytes_of) {
  // A fork ends at its first file that is not full.
  for (BlockNumber first = 0;; first += kBlocksPerFile) {
    const std::optional<uint64_t> bytes = bytes_of(ForkFilePath(fork_path, first));
    if (!bytes) return first == 0 ? std::nullopt : std::optional(first);
    const uint64_t blocks = *bytes / kBlockSize;
    if (blocks < kBlocksPerFile) return first + static_cast<BlockNumber>(blocks);
    if (first > kInvalidBlock - kBlocksPerFile) return kInvalidBlock;
  }
}

// Each line is an OID, a space and a path, in which a backslash escapes the next character.
std::map<Oid, std::string> ReadTablespaceMap(const std::string& pgdata) {
  constexpr size_t kMaxBytes = size_t{1} << 20;
  std::map<Oid, std::string> map;
  if (!Exists(pgdata + "/backup_label")) return map;
  const std::string path = pgdata + "/tablespace_map";
  const std::string text = ReadSmallFile(path, kMaxBytes).value_or("") + '\n';
  std::string line;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\n' && text[i] != '\r') {
      line += text[i] == '\\' ? text[++i] : text[i];
    } else if (!line.empty()) {
      const size_t space = line.find(' ');
      const auto oid = ParseInteger<Oid>(line.substr(0, space));
      if (!oid || space == line.npos) {
        throw Error(ErrorCode::kBadInput, path, ", entry ", map.size() + 1,
                    ": expected an OID and a path. Restore the file from the backup.");
      }
      map[*oid] = std::exchange(line, {}).substr(space + 1);
    }
  }
  return map;
}

std::optional<std::string_view> WhyUnfinished(const std::string& pgdata) {
  constexpr off_t kControlFileBytes = 8192;
  if (access(pgdata.c_str(), R_OK | X_OK) != 0) {
    // A tool that clones a server removes the data directory, and never the folder above it.
    const bool is_absent = errno == ENOENT;
    const auto parent = std::filesystem::absolute(pgdata).parent_path();
    const bool is_vacant = is_absent && parent != "/" && StatIfPossible(parent);
    return is_vacant ? std::optional("does not exist") : std::nullopt;
  }
  std::vector<std::string> names = NamesIn(pgdata);
  std::erase(names, "lost+found");
  if (names.empty())
    return StatIfPossible(pgdata + "/.") ? std::optional("is empty") : std::nullopt;
  // Tools copy and remove in any order, so any one of these may be all that there is.
  const bool is_part = std::ranges::any_of(names, [](const std::string& name) {
    return name == "base" || name == "global" || name == "PG_VERSION" || name == "tablespace_map" ||
           name == "patroni.dynamic.json" ||
           (name.starts_with("pg_") && !name.ends_with(".conf")) ||
           name.starts_with("backup_label") || name.starts_with("postmaster.") ||
           name.ends_with(".signal") || name == "backup_manifest" || name == "backup.manifest" ||
           (name.starts_with("postgresql.") && name != "postgresql.conf");
  });
  // Waiting would not mend a lack of rights.
  const auto control = StatIfPossible(pgdata + "/global/pg_control");
  const bool lacks_control = control ? control->st_size < kControlFileBytes : errno == ENOENT;
  return is_part && lacks_control ? std::optional("holds only part of a data directory")
                                  : std::nullopt;
}

bool DataDirectory::IsOne(const std::string& path) { return Exists(path + "/global/pg_control"); }

// The deepest is pg_tblspc/<tablespace>/<version>/<database>/<file>. Links are not resolved, since
// that one leads out of the data directory.
std::optional<std::string> DataDirectory::Above(const std::string& file) {
  std::filesystem::path folder = std::filesystem::absolute(file).lexically_normal();
  for (int depth = 0; depth < 5; ++depth) {
    folder = folder.parent_path();
    if (IsOne(folder)) return folder;
  }
  return std::nullopt;
}

DataDirectory::DataDirectory(std::string path, std::optional<int> assume_version)
    : path_(std::move(path)),
      control_(ReadControlFile(path_, assume_version)),
      mapped_tablespaces_(ReadTablespaceMap(path_)) {
  // An assumed version is not the one in the folder's name.
  const std::string stated = ReadSmallFile(path_ + "/PG_VERSION", 16).value_or("");
  const int major =
      ParseInteger<int>(stated.substr(0, stated.find('\n'))).value_or(control_.version);
  tablespace_folder_ = Concat("PG_", major, "_", control_.catalog_version);
}

DataDirectory::RedoPoint DataDirectory::redo_point() const {
  const std::string path = path_ + "/backup_label";
  const auto label = ReadSmallFile(path);
  if (!label) return {control_.redo, control_.timeline, control_.checkpoint};
  unsigned high = 0;
  unsigned low = 0;
  Timeline timeline = 0;
  if (std::sscanf(label->c_str(), "START WAL LOCATION: %8X/%8X (file %8X", &high, &low,
                  &timeline) != 3) {
    throw Error(ErrorCode::kBadInput, path,
                ", line 1: no START WAL LOCATION. Restore the file from the backup.");
  }
  const Lsn redo = (Lsn{high} << 32) | low;
  const size_t line = std::min(label->find("CHECKPOINT LOCATION:"), label->size());
  std::sscanf(label->c_str() + line, "CHECKPOINT LOCATION: %8X/%8X", &high, &low);
  return {redo, timeline, (Lsn{high} << 32) | low};
}

std::string DataDirectory::TablespacePath(Oid tablespace) const {
  const auto mapped = mapped_tablespaces_.find(tablespace);
  return Concat(mapped != mapped_tablespaces_.end() ? mapped->second
                                                    : Concat(path_, "/pg_tblspc/", tablespace),
                "/", tablespace_folder_);
}

bool DataDirectory::is_incremental() const {
  const auto label = ReadSmallFile(path_ + "/backup_label");
  return label && ContainsAny(*label, {"\nINCREMENTAL FROM LSN:"});
}

bool DataDirectory::is_backup() const { return Exists(path_ + "/backup_label"); }

std::set<Oid> DataDirectory::Tablespaces() const {
  std::set<Oid> all;
  for (const auto& [tablespace, path] : mapped_tablespaces_) all.insert(tablespace);
  std::error_code error;
  for (std::filesystem::directory_iterator link(path_ + "/pg_tblspc", error), end; link != end;
       link.increment(error)) {
    if (const auto oid = ParseInteger<Oid>(link->path().filename().string())) all.insert(*oid);
  }
  return all;
}

std::vector<std::string> DataDirectory::MissingTablespaces() const {
  std::vector<std::string> missing;
  for (const Oid tablespace : Tablespaces()) {
    if (access(TablespacePath(tablespace).c_str(), X_OK) != 0)
      missing.push_back(TablespacePath(tablespace));
  }
  return missing;
}

std::string DataDirectory::PathOf(const RelationFork& fork) const {
  return PathWithin(path_ + "/", fork, TablespacePath(fork.relation.tablespace));
}

}  // namespace walahead
