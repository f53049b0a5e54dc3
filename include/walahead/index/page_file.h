// One relation fork, or any other file of pages, opened read-only by its path.
#pragma once

#include <algorithm>
#include <string>

#include "walahead/base/error.h"
#include "walahead/storage/buffer_pool.h"
#include "walahead/storage/file_storage.h"

namespace walahead {

// For a file under a ReadStream. The kernel's readahead starts on: for ascending runs it fills the
// cache in large folios, at well under the cost of advice, and the stream then sees hits.
inline FileStorageOptions StreamStorageOptions(EngineKind engine, bool direct,
                                               uint32_t io_concurrency) {
  constexpr uint32_t kMaxThreads = 64;
  return {
      .engine = engine, .direct = direct, .pread_threads = std::min(io_concurrency, kMaxThreads)};
}

// Past the kernel's cache, a page that is wanted again would cost a second trip to the device.
inline BufferPool::Frames StreamFrames(bool direct) {
  return direct ? BufferPool::Frames::kReal : BufferPool::Frames::kOnReuse;
}

class PageFile {
 public:
  // A file of exactly 1 GB continues in `path`.1, `path`.2 and so on. A larger one is whole.
  PageFile(const std::string& path, const FileStorageOptions& options)
      : path_(path),
        storage_([path](const RelationFork&) { return path; }, WithLayoutOf(path, options)),
        id_(storage_.files().Intern({})),
        blocks_(storage_.Size(id_).value_or(0)) {}

  const std::string& path() const { return path_; }
  FileStorage& storage() { return storage_; }
  FileId id() const { return id_; }
  // As it was when the file was opened.
  BlockNumber blocks() const { return blocks_; }

 private:
  static FileStorageOptions WithLayoutOf(const std::string& path, FileStorageOptions options) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const struct stat status = File::Open(path, O_RDONLY | O_NONBLOCK).Stat();
    if (!S_ISREG(status.st_mode)) {
      throw Error(ErrorCode::kBadInput, path, " is not a regular file. Check the path.");
    }
    options.split_files &=
        static_cast<uint64_t>(status.st_size) <= uint64_t{kBlocksPerFile} * kBlockSize;
    return options;
  }

  const std::string path_;
  FileStorage storage_;
  const FileId id_;
  const BlockNumber blocks_;
};

}  // namespace walahead
