#include "walahead/base/file.h"

#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <tuple>

#include "walahead/base/error.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

template <typename Call>
auto RetryIfInterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// O_NONBLOCK does nothing to a regular file, but keeps a stray FIFO from hanging the open.
int OpenDescriptor(const std::string& path, int flags, mode_t mode) {
  return RetryIfInterrupted(
      [&] { return open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode); });
}

// It is named after its folder, so a folder that someone has renamed in order to keep it has none.
fs::path LockPath(const fs::path& folder) {
  return folder / Concat(".", folder.filename().string(), ".lock");
}

// The lock file goes last, so that a removal that is cut short is taken up again.
void RemoveTemporary(const fs::path& folder, Descriptor lock) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path() != LockPath(folder)) RemoveTree(entry->path());
  }
  // NFS would keep an open file under another name, and the folder with it.
  lock = Descriptor();
  unlink(LockPath(folder).c_str());
  RemoveTree(folder);
}

// Removes this user's temporary folders in `parent` whose owners have died.
void RemoveAbandoned(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const fs::path& folder = entry->path();
    if (folder.filename().string().find("walahead-") == std::string::npos) continue;
    struct stat status{};
    if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid()) {
      continue;
    }
    Descriptor lock(OpenDescriptor(LockPath(folder), O_RDWR | O_NOFOLLOW, 0));
    // An empty lock file is one that its owner has yet to lock.
    if (lock.fd() >= 0 && fstat(lock.fd(), &status) == 0 && status.st_size > 0 &&
        flock(lock.fd(), LOCK_EX | LOCK_NB) == 0) {
      RemoveTemporary(folder, std::move(lock));
    }
  }
}

}  // namespace

File File::Open(const std::string& path, int flags, mode_t mode) {
  const int fd = OpenDescriptor(path, flags, mode);
  if (fd < 0) throw SystemError("open", path);
  return {fd, path};
}

std::optional<File> File::OpenIfExists(const std::string& path, int flags) {
  const int fd = OpenDescriptor(path, flags, 0);
  if (fd >= 0) return File(fd, path);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw SystemError("open", path);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

struct stat File::Stat() const {
  struct stat status{};
  if (fstat(fd(), &status) != 0) throw SystemError("examine", path_);
  return status;
}

size_t File::ReadAt(uint64_t offset, std::span<std::byte> out) const {
  iovec whole{out.data(), out.size()};
  return ReadAt(offset, std::span(&whole, 1));
}

size_t File::ReadAt(uint64_t offset, std::span<iovec> parts) const {
  size_t total = 0;
  while (!parts.empty()) {
    const ssize_t got = RetryIfInterrupted([&] {
      return preadv(fd(), parts.data(), static_cast<int>(parts.size()),
                    static_cast<off_t>(offset + total));
    });
    if (got < 0) throw SystemError("read", path_);
    if (got == 0) break;
    total += got;
    size_t left = got;
    for (; !parts.empty() && left >= parts[0].iov_len; parts = parts.subspan(1)) {
      left -= parts[0].iov_len;
    }
    if (left > 0) {
      parts[0] = {static_cast<std::byte*>(parts[0].iov_base) + left, parts[0].iov_len - left};
    }
  }
  return total;
}

void File::WriteAt(uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = RetryIfInterrupted(
        [&] { return pwrite(fd(), bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
    if (written <= 0) throw SystemError("write", path_, written == 0 ? ENOSPC : errno);
    offset += written;
    bytes = bytes.subspan(written);
  }
}

void File::Truncate(uint64_t size) const {
  if (RetryIfInterrupted([&] { return ftruncate(fd(), static_cast<off_t>(size)); }) != 0) {
    throw SystemError("resize", path_);
  }
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::optional<std::string> ReadSmallFile(const std::string& path, size_t limit) {
  const auto file = File::OpenIfExists(path);
  if (!file) return std::nullopt;
  std::string text(limit, '\0');
  text.resize(file->ReadAt(0, std::as_writable_bytes(std::span(text))));
  return text;
}

std::optional<struct stat> StatIfPossible(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

std::string ReadKernelFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::optional<uint64_t> NumberIn(const std::string& path, std::string_view name) {
  std::istringstream words(ReadKernelFile(path));
  std::string word;
  while (!name.empty() && words >> word && word != name) continue;
  return words >> word ? ParseInteger<uint64_t>(word) : std::nullopt;
}

void MoveFile(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return;
  std::error_code error;
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  unlink(error ? to.c_str() : from.c_str());
  if (error) throw SystemError("move", from, error.value());
}

void RemoveTree(const std::string& path) {
  // rmdir needs no descriptor, so an empty folder goes even when the process has none to spare.
  if (rmdir(path.c_str()) == 0) return;
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::string TemporaryRoot() {
  const char* root = std::getenv("TMPDIR");
  return root != nullptr && *root != '\0' ? root : "/tmp";
}

TemporaryFolder::TemporaryFolder(const std::string& parent, const std::string& prefix)
    : path_(fs::absolute(parent) / (prefix + "XXXXXX")) {
  RemoveAbandoned(parent);
  if (mkdtemp(path_.data()) == nullptr) throw SystemError("make a folder in", parent);
  lock_ = Descriptor(OpenDescriptor(LockPath(path_), O_RDWR | O_CREAT | O_EXCL, 0600));
  if (lock_.fd() < 0) {
    const int error_number = errno;
    RemoveTree(path_);
    throw SystemError("make a folder in", parent, error_number);
  }
  // On a file system without locks the file stays empty, and nobody else removes the folder.
  if (flock(lock_.fd(), LOCK_EX | LOCK_NB) == 0) std::ignore = ftruncate(lock_.fd(), 1);
}

TemporaryFolder::~TemporaryFolder() { RemoveTemporary(path_, std::move(lock_)); }

}  // namespace walahead
