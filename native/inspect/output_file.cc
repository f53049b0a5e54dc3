#include "inspect/output_file.h"

#include <unistd.h>

#include <cstdio>
#include <thread>
#include <tuple>

#include "base/stream_output.h"
#include "cluster/segment_name.h"
#include "cluster/write_guard.h"
#include "wal/trace/format.h"
#include "walahead/base/error.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

// How a file of each kind shows that walahead wrote it: by bytes at an offset, or near its start.
struct Signature {
  std::string_view flag;
  std::string_view noun;
  std::string_view bytes;
  std::optional<size_t> offset;
};

// By OutputKind.
constexpr Signature kSignatures[] = {
    {"--output", "trace", {trace::kMagic.data(), trace::kMagic.size()}, 0},
    {"--output", "fio log", "fio version 2 iolog\nwalahead-", 0},
    // The first request is for 8 kB of fork 1.
    {"--output", "oracleGeneral trace", "\1\0\0\0\0\x20\0\0"sv, 8},
    {"--html", "report", "\n<title>walahead: ", {}},
    {"--plot", "plot", "><title>Wasted prefetches, look-up cost", {}},
    {"--metrics-file", "metrics file", "# HELP walahead_verify_", 0},
};

bool HasSignature(const std::string& path, const Signature& signature) {
  const std::string head = ReadSmallFile(path, 512).value_or("");
  const size_t at = head.find(signature.bytes, signature.offset.value_or(0));
  return signature.offset ? at == *signature.offset : at != head.npos && head.starts_with('<');
}

// Backup tools add suffixes.
bool IsNamedLikeWal(const std::string& name) {
  return SegmentId::Parse(name.substr(0, SegmentId::kNameLength)) ||
         (name.find(".history") == 8 && ParseInteger<Timeline>(name.substr(0, 8), 16));
}

// A link on the way to `path` that is neither ours nor root's. Without `in_folders`, only one that
// stands for the file itself.
std::optional<fs::path> ForeignLink(const fs::path& path, bool in_folders, int depth = 0) {
  constexpr int kMostLinks = 40;
  for (fs::path at = path; at.has_relative_path() && depth < kMostLinks; at = at.parent_path()) {
    if (struct stat link{}; lstat(at.c_str(), &link) == 0 && S_ISLNK(link.st_mode)) {
      if (link.st_uid != geteuid() && link.st_uid != 0) return at;
      if (auto found = ForeignLink(at.parent_path() / fs::read_symlink(at), in_folders, depth + 1))
        return found;
    }
    if (!in_folders) break;
  }
  return std::nullopt;
}

bool IsOpenAs(int fd, const struct stat& file) {
  struct stat open{};
  return fstat(fd, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino;
}

// Nothing for a stream.
std::optional<fs::path> CheckedTarget(const OutputRequest& request) {
  const std::string& path = request.path;
  if (path == "-") return std::nullopt;
  const Signature& signature = kSignatures[static_cast<size_t>(request.kind)];
  const auto refuse = [&](const auto&... why) {
    return Error(ErrorCode::kRefused, "will not write ", path, ": ", why..., ". Give ",
                 Spelled(signature.flag), " the name of a new file.");
  };
  struct stat earlier{};
  const bool exists = stat(path.c_str(), &earlier) == 0;
  if (const auto link = ForeignLink(fs::absolute(path), exists))
    throw refuse(link->string(), " is another user's link");
  const mode_t type = earlier.st_mode & S_IFMT;
  if (type == S_IFIFO || type == S_IFCHR || type == S_IFSOCK) return std::nullopt;

  fs::path target = OutsideClusters(path, request.inputs, Spelled(signature.flag));
  if ((exists && type != S_IFREG) || !target.has_filename())
    throw refuse("it is not a regular file");
  const auto is_target = [&](const std::string& input) {
    std::error_code ignored;
    return fs::equivalent(input, target, ignored);
  };
  if (exists && (std::ranges::any_of(request.inputs, is_target) || IsOpenAs(STDIN_FILENO, earlier)))
    throw refuse("it is part of the input");
  if (IsNamedLikeWal(target.filename())) throw refuse("that is the name of a WAL file");
  if (earlier.st_size > 0 && !HasSignature(target, signature))
    throw refuse("it exists, and is no ", signature.noun, " that walahead has written");
  if (access((exists ? target : target.parent_path()).c_str(), W_OK) != 0)
    throw SystemError("write", path);
  return target;
}

// A named pipe cannot be opened until it has a reader.
Descriptor OpenStream(const std::string& path, const Task& task) {
  struct stat stream{};
  if (path == "-" || (stat(path.c_str(), &stream) == 0 && IsOpenAs(STDOUT_FILENO, stream)))
    return Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    task.ThrowIfCancelled();
    const int fd = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0) return Descriptor(fd);
    if (errno != ENXIO || !S_ISFIFO(stream.st_mode)) throw SystemError("write", path);
  }
}

}  // namespace

OutputFile::OutputFile(OutputRequest request)
    : request_(std::move(request)),
      target_(CheckedTarget(request_)),
      folder_(target_ ? target_->parent_path().string() : TemporaryRoot(), ".walahead-output-"),
      draft_(draft_path(), O_RDWR | O_CREAT | O_EXCL, 0666, target_.value_or(draft_path())) {}

void OutputFile::CopyToStream(const Task& task) const {
  const Descriptor stream = OpenStream(request_.path, task);
  std::vector<std::byte> buffer(size_t{1} << 16);
  for (uint64_t offset = 0; offset < draft_.Size(); offset += buffer.size()) {
    if (!WriteToStream(stream.fd(), {buffer.data(), draft_.ReadAt(offset, buffer)}, task)) return;
  }
}

void OutputFile::Commit(const Task& task) const {
  task.ThrowIfCancelled();
  if (!target_) return CopyToStream(task);
  // Some file systems report a full disk only now.
  draft_.Sync();
  // The work may have taken hours.
  CheckedTarget({*target_, request_.kind, request_.inputs});
  if (struct stat earlier{}; lstat(target_->c_str(), &earlier) == 0 && S_ISREG(earlier.st_mode)) {
    // Only root may give a file away, and not every file system keeps modes.
    std::ignore = fchown(draft_.fd(), earlier.st_uid, earlier.st_gid);
    std::ignore = fchmod(draft_.fd(), earlier.st_mode & ACCESSPERMS);
  }
  if (std::rename(draft_path().c_str(), target_->c_str()) != 0)
    throw SystemError("write", target_->string());
}

}  // namespace walahead
