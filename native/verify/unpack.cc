#include "verify/unpack.h"

#include <regex.h>

#include <filesystem>

#include "archive/tar_reader.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// With no `to`, it is only read.
void CopyPart(InputFile& from, uint64_t offset, uint64_t length, const File* to, Task& task) {
  std::vector<std::byte> buffer(std::min<uint64_t>(length, 1 << 20));
  for (uint64_t done = 0; done < length;) {
    task.ThrowIfCancelled();
    const std::span room =
        std::span(buffer).first(std::min<uint64_t>(buffer.size(), length - done));
    const size_t got = from.ReadAt(offset + done, room);
    if (to != nullptr) to->WriteAt(done, room.first(got));
    done += got;
    if (got == room.size()) continue;
    if (!from.damaged() && !from.cut_short()) return;
    throw Error(ErrorCode::kBadInput, from.path(), ": its ", CodecName(from.codec()),
                " data is damaged or cut short. Copy the file again.");
  }
}

File Create(const std::string& path) {
  fs::create_directories(fs::path(path).parent_path());
  return File::Open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
}

}  // namespace

std::vector<PackedFile> UnpackTar(const std::string& tar, const std::string& folder,
                                  const std::string& wanted, Task& task) {
  regex_t pattern;
  if (regcomp(&pattern, wanted.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    throw Error(ErrorCode::kBadInput, "invalid pattern: ", wanted);
  const std::unique_ptr<regex_t, void (*)(regex_t*)> owner(&pattern, regfree);
  InputFile file(File::Open(tar));
  task.Begin(Concat("reading ", fs::path(tar).filename().string()), File::Open(tar).Size());
  std::vector<PackedFile> files;
  uint64_t end = 0;
  for (TarReader reader(file); const std::optional<TarReader::Member> member = reader.Next();) {
    task.Advance(file.codec() == Codec::kNone ? member->offset : file.compressed_offset());
    end = member->offset + member->length;
    const fs::path path = fs::path(member->path).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..") continue;
    if (member->is_folder) {
      fs::create_directories(folder / path);
    } else if (!member->indirect) {
      files.push_back({path, member->length});
      if (regexec(&pattern, path.c_str(), 0, nullptr, 0) != 0) continue;
      const File copy = Create(folder / path);
      CopyPart(file, member->offset, member->length, &copy, task);
    }
  }
  // The compression's checksum comes last.
  if (file.codec() != Codec::kNone)
    CopyPart(file, AlignUp(end, InputFile::kPeekBytes), UINT64_MAX / 2, nullptr, task);
  return files;
}

void ExpandFile(const std::string& from, const std::string& to, Task& task) {
  InputFile file(File::Open(from));
  const File copy = Create(to);
  CopyPart(file, 0, UINT64_MAX, &copy, task);
}

}  // namespace walahead
