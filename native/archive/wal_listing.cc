#include "archive/wal_listing.h"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <filesystem>

#include "archive/segment_probe.h"
#include "base/input_file.h"
#include "cluster/data_directory.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// Deep enough for the root of any backup tool's repository, and a bound on symbolic-link loops.
constexpr int kMaxDepth = 6;
constexpr size_t kPartialRank = size_t{1} << 32;

bool Mentions(std::string_view suffix, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return suffix.find(word) != suffix.npos; });
}

bool HoldsNoWal(std::string_view folder) {
  return folder.starts_with('.') || folder == "archive_status" || folder == "summaries" ||
         folder == "lost+found";
}

int64_t SettledModificationTime(const std::string& path) {
  // Some file systems keep coarse times, so a change soon after another may not show.
  constexpr std::chrono::seconds kSettled(2);
  std::error_code error;
  const auto modified = fs::last_write_time(path, error);
  if (error || fs::file_time_type::clock::now() - modified < kSettled) return 0;
  return modified.time_since_epoch().count();
}

}  // namespace

WalListing::WalListing(std::vector<std::string> paths, bool with_spool, Task& task)
    : paths_(std::move(paths)), with_spool_(with_spool), task_(task) {
  for (size_t rank = 0; rank < paths_.size(); ++rank) {
    const fs::path path = paths_[rank];
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw SystemError("open", paths_[rank], error.value());
    if (fs::is_directory(status)) {
      AddFolder(path, rank, 0);
    } else if (!AddByName(path, path.filename().string(), rank)) {
      AddByHeader(path, rank);
    }
  }
  // Segments that are given one by one have their history beside them.
  for (const auto& [id, segment] : segments_) {
    if (!folders_.empty() || id.timeline == 1 || histories_.contains(id.timeline)) continue;
    const fs::path history = fs::path(segment.path).replace_filename(HistoryFileName(id.timeline));
    if (std::error_code error; fs::exists(history, error)) histories_[id.timeline] = history;
  }
}

void WalListing::AddFolder(const std::string& path, size_t rank, int depth) {
  const std::string wal = DataDirectory::IsOne(path) ? path + "/pg_wal" : path;
  const auto [entry, added] = folders_.try_emplace(wal, Folder{rank, depth, 0});
  if (added) ListFolder(wal, entry->second);
}

void WalListing::ListFolder(const std::string& path, Folder& folder) {
  task_.ThrowIfCancelled();
  folder.modified = SettledModificationTime(path);
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code ignored; !entry->is_directory(ignored)) {
      AddByName(entry->path(), name, folder.rank);
    } else if (folder.depth < kMaxDepth && !HoldsNoWal(name) &&
               (with_spool_ || name != kSpoolFolder)) {
      AddFolder(entry->path(), folder.rank, folder.depth + 1);
    }
  }
  if (!error || error == std::errc::no_such_file_or_directory) return;
  const Error failure = SystemError("list", path, error.value());
  if (folder.depth == 0 || error != std::errc::permission_denied) throw Error(failure);
  task_.Warn(failure.what());
}

void WalListing::Refresh() {
  for (auto& [path, folder] : folders_) {
    if (folder.modified != 0 && folder.modified == SettledModificationTime(path)) continue;
    const std::string prefix = (fs::path(path) / "").string();
    std::erase_if(segments_, [&](const auto& segment) {
      const std::string& file = segment.second.path;
      return file.starts_with(prefix) && file.find('/', prefix.size()) == file.npos;
    });
    ListFolder(path, folder);
  }
}

bool WalListing::AddByName(const std::string& path, std::string_view name, size_t rank) {
  const auto timeline = ParseInteger<Timeline>(name.substr(0, 8), 16);
  if (name.size() < 8 || !timeline) return false;
  const std::string_view suffix = name.substr(8);
  // Backup tools leave labels, status files and checksums under names that begin like a segment's.
  if (Mentions(suffix, {".backup", ".ready", ".done", ".ok", ".error", ".json", ".md5", ".sha"})) {
    return true;
  }
  if (suffix.starts_with(".history")) {
    if (!Mentions(suffix, {".tmp"})) histories_.try_emplace(*timeline, path);
    return true;
  }
  constexpr size_t kLength = SegmentId::kNameLength;
  const auto id = SegmentId::Parse(name.substr(0, kLength));
  if (!id ||
      (name.size() > kLength && std::isxdigit(static_cast<unsigned char>(name[kLength])) != 0))
    return false;
  const bool partial = Mentions(suffix, {".part", ".tmp"});
  segments_.emplace(*id, SegmentPath{path, 0, rank + (partial ? kPartialRank : 0)});
  return true;
}

void WalListing::AddByHeader(const std::string& path, size_t rank) {
  InputFile file(File::Open(path));
  const std::optional<PageHeader> first = ReadLongHeader(file, 0);
  if (!first) throw NotWal(file);
  // The file may hold several segments, as `cat` would join them.
  std::byte probe{};
  for (uint64_t offset = 0; file.ReadAt(offset, std::span(&probe, 1)) == 1;
       offset += first->segment_size) {
    task_.ThrowIfCancelled();
    segments_.emplace(SegmentId::At(first->timeline, first->address + offset, first->segment_size),
                      SegmentPath{path, offset, rank});
  }
}

}  // namespace walahead
