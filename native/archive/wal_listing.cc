#include "archive/wal_listing.h"

#include <dirent.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <filesystem>

#include "archive/tar_reader.h"
#include "base/clock.h"
#include "cluster/data_directory.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// Deep enough for the root of any backup tool's repository, and a bound on symbolic-link loops.
constexpr int kMaxDepth = 6;
// Listing a folder again takes at most a hundredth of the time, unless it is quick.
constexpr double kRestPerSecond = 100;
constexpr double kQuickSeconds = 0.005;
constexpr size_t kTimelineDigits = 8;

bool Mentions(std::string_view suffix, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return suffix.find(word) != suffix.npos; });
}

// pgBackRest puts a checksum before the suffix of the compression.
bool IsArchiversSuffix(std::string_view suffix) {
  constexpr size_t kChecksumLength = 41;
  if (suffix.starts_with('-') && suffix.size() >= kChecksumLength)
    suffix.remove_prefix(kChecksumLength);
  return std::ranges::count(std::array{"", ".gz", ".zst", ".zstd", ".lz4", ".bz2", ".xz", ".lzma",
                                       ".br", ".snappy"},
                            suffix) > 0;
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

bool IsFolder(const std::string& path, const dirent& entry) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace

WalListing::WalListing(const std::vector<std::string>& paths, std::optional<Tail> tail, Task& task,
                       bool as_restore)
    : tail_(tail),
      as_restore_(as_restore),
      first_position_(tail ? tail->first.Name().substr(kTimelineDigits) : ""),
      task_(task) {
  for (size_t rank = 0; rank < paths.size(); ++rank) {
    const std::string& path = paths[rank];
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw SystemError("open", path, error.value());
    if (fs::is_directory(status)) {
      AddFolder(path, rank, 0, false);
      AddBackupIn(path, rank);
    } else if (const std::string name = fs::path(path).filename();
               name != "backup_manifest" && !AddByName(name, {{path}, rank})) {
      AddByContent(path, rank);
    }
  }
  // Segments that are given one by one have their history beside them.
  for (const auto& [id, segment] : segments_) {
    if (!folders_.empty() || id.timeline == 1 || histories_.contains(id.timeline)) continue;
    const fs::path history = fs::path(segment.path).replace_filename(HistoryFileName(id.timeline));
    if (std::error_code error; fs::exists(history, error)) histories_[id.timeline] = {history};
  }
}

std::vector<Timeline> WalListing::Timelines() const {
  std::vector<Timeline> timelines;
  for (auto first = segments_.begin(); first != segments_.end();
       first = segments_.upper_bound({first->first.timeline, ~0U, ~0U})) {
    timelines.push_back(first->first.timeline);
  }
  return timelines;
}

void WalListing::AddFolder(const std::string& path, size_t rank, int depth,
                           bool in_data_directory) {
  if (folders_.contains(path)) return;
  if (!DataDirectory::IsOne(path)) {
    ListFolder(path, folders_.emplace(path, Folder{rank, depth, in_data_directory}).first->second);
  } else if (depth == 0 || !as_restore_) {
    AddFolder(path + "/pg_wal", rank, depth, true);
  }
}

// The old part of an archive can be nearly all of it, so this looks at no more than the name.
bool WalListing::IsTooOld(std::string_view name) const {
  const size_t digits = std::min(name.find_first_not_of("0123456789ABCDEF"), name.size());
  // Backup tools name a folder by the first 16 digits of its segments.
  if (!tail_ || (digits != SegmentId::kNameLength && (digits != 16 || name.size() != 16)))
    return false;
  const std::string_view position = name.substr(kTimelineDigits, digits - kTimelineDigits);
  return position < std::string_view(first_position_).substr(0, position.size());
}

void WalListing::ListFolder(const std::string& path, Folder& folder) {
  task_.ThrowIfCancelled();
  const double began = ThreadSeconds();
  folder.modified = SettledModificationTime(path);
  for (const auto segment : std::exchange(folder.segments, {})) segments_.erase(segment);
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(path.c_str()), closedir);
  std::vector<std::string> subfolders;
  const auto next = [&] {
    errno = 0;
    return readdir(entries.get());
  };
  while (const dirent* entry = entries ? next() : nullptr) {
    const std::string_view name = entry->d_name;
    if (IsTooOld(name)) continue;
    std::string file = Concat(path, path.ends_with('/') ? "" : "/", name);
    if (!IsFolder(file, *entry)) {
      AddByName(name, {{std::move(file)}, folder.rank, false, folder.in_data_directory}, &folder);
    } else if (folder.depth < kMaxDepth && !HoldsNoWal(name) && (tail_ || name != kSpoolFolder)) {
      subfolders.push_back(std::move(file));
    }
  }
  if (const int error = errno; error != 0 && error != ENOENT) {
    const Error failure = SystemError("list", path, error);
    if (folder.depth == 0 || error != EACCES) throw Error(failure);
    task_.Warn(failure.what());
  }
  const double seconds = ThreadSeconds() - began;
  const bool rests = tail_ && !folder.in_data_directory && seconds > kQuickSeconds;
  folder.rests_until = rests ? MonotonicSeconds() + seconds * kRestPerSecond : 0;
  if (as_restore_ && !folder.segments.empty()) return;
  for (const std::string& subfolder : subfolders)
    AddFolder(subfolder, folder.rank, folder.depth + 1, folder.in_data_directory);
}

// pg_basebackup streams the WAL to a tar file of its own, or else puts it in the one with the data.
void WalListing::AddBackupIn(const std::string& folder, size_t rank) {
  for (const char* name : {"pg_wal.tar", "base.tar"}) {
    for (const char* suffix : {"", ".gz", ".lz4", ".zst", ".bz2", ".xz"}) {
      const std::string path = Concat(folder, "/", name, suffix);
      if (std::error_code error; fs::exists(path, error)) return AddByContent(path, rank);
    }
    if (!segments_.empty()) return;
  }
}

void WalListing::Refresh() {
  for (auto& [path, folder] : folders_) {
    if (MonotonicSeconds() < folder.rests_until) continue;
    if (folder.modified == 0 || folder.modified != SettledModificationTime(path))
      ListFolder(path, folder);
  }
}

bool WalListing::AddByName(std::string_view name, SegmentPath place, Folder* folder) {
  const auto timeline = ParseInteger<Timeline>(name.substr(0, kTimelineDigits), 16);
  if (name.size() < kTimelineDigits || !timeline) return false;
  const std::string_view suffix = name.substr(kTimelineDigits);
  // Backup tools leave labels, status files and checksums under names that begin like a segment's.
  if (Mentions(suffix, {".backup", ".ready", ".done", ".ok", ".error", ".json", ".md5", ".sha",
                        ".summary"})) {
    return true;
  }
  const auto is_passed_over = [&](std::string_view after_name) {
    if (!as_restore_ || IsArchiversSuffix(after_name)) return false;
    task_.Warn(Concat("passing over ", place.Name(), ", since a restore asks for no such name."));
    return true;
  };
  if (constexpr std::string_view kHistory = ".history"; suffix.starts_with(kHistory)) {
    if (!Mentions(suffix, {".tmp"}) && !is_passed_over(suffix.substr(kHistory.size())))
      histories_.try_emplace(*timeline, place);
    return true;
  }
  constexpr size_t kLength = SegmentId::kNameLength;
  const auto id = SegmentId::Parse(name.substr(0, kLength));
  if (!id ||
      (name.size() > kLength && std::isxdigit(static_cast<unsigned char>(name[kLength])) != 0))
    return false;
  if (is_passed_over(name.substr(kLength))) return true;
  place.partial = Mentions(suffix, {".part", ".tmp"});
  const auto added = segments_.emplace(*id, std::move(place));
  if (folder != nullptr) folder->segments.push_back(added);
  return true;
}

void WalListing::RequireRoom(const std::string& path, size_t count) const {
  task_.ThrowIfCancelled();
  if (count <= kMaxSegmentsInFile) return;
  throw Error(ErrorCode::kBadInput, path, " holds more than the limit of ", kMaxSegmentsInFile,
              " segments in one file. Unpack it, and give the folder.");
}

void WalListing::AddTar(InputFile& file, size_t rank) {
  const size_t before = segments_.size() + histories_.size();
  size_t steps_back = 0;
  std::string previous;
  for (TarReader tar(file); const std::optional<TarReader::Member> member = tar.Next();) {
    if (member->is_folder) continue;
    // No name of ours is longer than a file system allows.
    const std::string name = member->path.substr(member->path.rfind('/') + 1, NAME_MAX);
    const auto id = SegmentId::Parse(name);
    if (member->indirect) {
      if (!id || segments_.contains(*id)) continue;
      throw Error(ErrorCode::kUnsupported, file.path(), " holds ", name,
                  " as a link or a sparse file. Unpack it, and give the folder.");
    }
    AddByName(name, {{file.path(), member->offset, member->length, name}, rank});
    RequireRoom(file.path(), segments_.size() + histories_.size() - before);
    if (!id) continue;
    steps_back += name < std::exchange(previous, name) ? 1 : 0;
  }
  constexpr size_t kManySteps = 16;
  if (file.codec() != Codec::kNone && steps_back > kManySteps) {
    task_.Warn(Concat(file.path(), " holds its segments out of order, and is expanded again for ",
                      "many of them. Unpacking it first is quicker."));
  }
  has_stream_ |= file.codec() != Codec::kNone;
}

void WalListing::AddByContent(const std::string& path, size_t rank) {
  const std::shared_ptr<InputFile> file = OpenWalFile(path);
  if (!file) throw SystemError("open", path, ENOENT);
  const std::optional<PageHeader> first = ReadLongHeader(*file, 0);
  if (!first && IsTar(*file)) return AddTar(*file, rank);
  if (!first) throw NotWal(*file);
  // The file may hold several segments, as `cat` would join them.
  const uint32_t size = first->segment_size;
  std::byte probe{};
  for (uint64_t offset = 0; file->ReadAt(offset, std::span(&probe, 1)) == 1; offset += size) {
    RequireRoom(path, offset / size + 1);
    segments_.emplace(SegmentId::At(first->timeline, first->address + offset, size),
                      SegmentPath{{path, offset, size}, rank});
    has_stream_ |= offset > 0 && file->codec() != Codec::kNone;
  }
}

}  // namespace walahead
