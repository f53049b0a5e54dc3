// An open file that knows its path, so that every failure can name it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "walahead/base/bytes.h"

namespace walahead {

// Closes a file, a socket or an event when it goes.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int fd() const { return fd_; }
  // The caller closes it from now on.
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

// Positioned reads and writes may come from several threads at once. Files are never mapped for
// reading: a live server may truncate one, and the SIGBUS would take the host process down.
// Only an OwnFile can be synced.
class File {
 public:
  static File Open(const std::string& path, int flags = O_RDONLY, mode_t mode = 0600);
  static std::optional<File> OpenIfExists(const std::string& path, int flags = O_RDONLY);

  // The same file, which messages call `path`.
  File KnownAs(std::string path) && { return {descriptor_.Release(), std::move(path)}; }

  int fd() const { return descriptor_.fd(); }
  const std::string& path() const { return path_; }
  struct stat Stat() const;
  uint64_t Size() const { return Stat().st_size; }

  // Both return fewer bytes than asked for only at the end of the file.
  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const;
  // Uses `parts` as working space.
  size_t ReadAt(uint64_t offset, std::span<iovec> parts) const;

  void WriteAt(uint64_t offset, Bytes bytes) const;
  void Truncate(uint64_t size) const;

 private:
  File(int fd, std::string path) : descriptor_(fd), path_(std::move(path)) {}

  Descriptor descriptor_;
  std::string path_;
};

bool Exists(const std::string& path);

// Follows links. Nothing if the file is not there, or is hidden from us.
std::optional<struct stat> StatIfPossible(const std::string& path);

// The names in a folder, as far as it can be read.
std::vector<std::string> NamesIn(const std::string& folder);

// The first `limit` bytes of a small file, or nothing if it does not exist.
std::optional<std::string> ReadSmallFile(const std::string& path, size_t limit = 65536);

// A file under /proc or /sys. Empty if it is missing or hidden, or its subject has just gone.
std::string ReadKernelFile(const std::string& path);

// The number after the word `name` in such a file, or with no name the first. "max" is no number.
std::optional<uint64_t> NumberIn(const std::string& path, std::string_view name = "");

// A rename, or a copy where that is not possible.
void MoveFile(const std::string& from, const std::string& to);

// Removes a file or a tree, as far as that can be done.
void RemoveTree(const std::string& path);

// $TMPDIR, or /tmp.
std::string TemporaryRoot();

// A private folder that is removed, with all that it holds, when this object goes.
//
// After kill -9, the next one to be made in the same parent removes it. A lock on a hidden file
// inside shows that its owner lives. Unlike a process id, that means the same in every container
// and to every host that mounts the folder.
class TemporaryFolder {
 public:
  // `prefix` has "walahead-" in it.
  TemporaryFolder(const std::string& parent, const std::string& prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace walahead
