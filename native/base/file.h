// An open file that knows its path, so that every failure can name it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"

namespace walahead {

// Positioned reads and writes may come from several threads at once. Files are never mapped for
// reading: a live server may truncate one, and the SIGBUS would take the host process down.
class File {
 public:
  static File Open(const std::string& path, int flags = O_RDONLY, mode_t mode = 0600);
  static std::optional<File> OpenIfExists(const std::string& path, int flags = O_RDONLY);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int fd() const { return fd_; }
  const std::string& path() const { return path_; }
  struct stat Stat() const;
  uint64_t Size() const { return Stat().st_size; }

  // Both return fewer bytes than asked for only at the end of the file.
  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const;
  // Uses `parts` as working space.
  size_t ReadAt(uint64_t offset, std::span<iovec> parts) const;

  void WriteAt(uint64_t offset, Bytes bytes) const;
  void Truncate(uint64_t size) const;
  void Sync() const;

 private:
  File(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}

  int fd_;
  std::string path_;
};

// The first `limit` bytes of a small file, or nothing if it does not exist.
std::optional<std::string> ReadSmallFile(const std::string& path, size_t limit = 65536);

// A private folder that is removed, with all that it holds, when this object goes.
class TemporaryFolder {
 public:
  TemporaryFolder(const std::string& parent, const std::string& prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace walahead
