// One relation fork, or any other file of 8 kB pages, opened read-only by its path.
#pragma once

#include <algorithm>
#include <string>

#include "base/error.h"
#include "storage/file_storage.h"

namespace walahead {

// For a file under a ReadStream. The kernel's readahead stays on: for ascending runs it fills the
// cache in large folios, at well under the cost of advice, and the stream then sees hits.
inline FileStorageOptions StreamStorageOptions(EngineKind engine, bool direct,
                                               uint32_t io_concurrency) {
  constexpr uint32_t kMaxThreads = 64;
  return {
      .engine = engine, .direct = direct, .pread_threads = std::min(io_concurrency, kMaxThreads)};
}

class PageFile {
 public:
  // Pages beyond the first 1 GB are in `path`.1, `path`.2 and so on.
  PageFile(const std::string& path, const FileStorageOptions& options)
      : path_(path),
        storage_([path](const RelationFork&) { return path; }, options),
        id_(storage_.files().Intern({})) {
    if (!S_ISREG(File::Open(path).Stat().st_mode)) {
      throw Error(ErrorCode::kBadInput, path, " is not a regular file. Check the path.");
    }
    blocks_ = storage_.Size(id_).value_or(0);
  }

  const std::string& path() const { return path_; }
  FileStorage& storage() { return storage_; }
  FileId id() const { return id_; }
  // As it was when the file was opened.
  BlockNumber blocks() const { return blocks_; }

 private:
  const std::string path_;
  FileStorage storage_;
  const FileId id_;
  BlockNumber blocks_ = 0;
};

}  // namespace walahead
