#include "cluster/write_guard.h"

#include <algorithm>

#include "cluster/data_directory.h"
#include "walahead/base/error.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// Its WAL and tablespaces belong to a data directory wherever their links lead.
bool IsPartOfCluster(const fs::path& path, const fs::path& pgdata) {
  if (IsWithin(path, pgdata / "pg_wal")) return true;
  std::error_code error;
  for (fs::directory_iterator link(pgdata / "pg_tblspc", error), end; link != end;
       link.increment(error)) {
    if (IsWithin(path, link->path())) return true;
  }
  return std::ranges::any_of(ReadTablespaceMap(pgdata),
                             [&](const auto& each) { return IsWithin(path, each.second); });
}

}  // namespace

bool IsWithin(const fs::path& path, const fs::path& folder) {
  for (fs::path at = path;; at = at.parent_path()) {
    if (std::error_code ignored; fs::equivalent(at, folder, ignored)) return true;
    if (!at.has_relative_path()) return false;
  }
}

fs::path OutsideClusters(const std::string& path, const std::vector<std::string>& inputs,
                         std::string_view flag) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw SystemError("write", path, error.value());
  const auto refusal = [&](const std::string& pgdata) {
    return Error(ErrorCode::kRefused, "will not write ", path, ": it is inside the data directory ",
                 pgdata, ". Choose another place with ", flag, ".");
  };
  for (fs::path folder = target; folder.has_relative_path(); folder = folder.parent_path()) {
    if (DataDirectory::IsOne(folder)) throw refusal(folder);
  }
  for (const std::string& input : inputs) {
    if (DataDirectory::IsOne(input) && IsPartOfCluster(target, input)) throw refusal(input);
  }
  return target;
}

}  // namespace walahead
