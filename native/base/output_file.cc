#include "base/output_file.h"

#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "base/error.h"

namespace walahead {

OutputFile::OutputFile(const std::filesystem::path& target)
    : folder_(target.parent_path(), ".walahead-output-"),
      file_(File::Open(draft_path(), O_RDWR | O_CREAT | O_EXCL, 0666).KnownAs(target)) {}

void OutputFile::Commit() const {
  const std::string& target = file_.path();
  if (struct stat earlier{}; stat(target.c_str(), &earlier) == 0) {
    // Only root may give a file away, and not every file system keeps modes.
    std::ignore = fchown(file_.fd(), earlier.st_uid, earlier.st_gid);
    std::ignore = fchmod(file_.fd(), earlier.st_mode & ACCESSPERMS);
  }
  // Some file systems report a full disk only now.
  file_.Sync();
  if (std::rename(draft_path().c_str(), target.c_str()) != 0) throw SystemError("write", target);
}

}  // namespace walahead
