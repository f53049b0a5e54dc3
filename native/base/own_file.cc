#include "base/own_file.h"

#include <unistd.h>

#include "walahead/base/error.h"

namespace walahead {

OwnFile::OwnFile(const std::string& path, int flags, mode_t mode, const std::string& known_as)
    : File(Open(path, flags, mode).KnownAs(known_as.empty() ? path : known_as)) {
  struct stat entry{};
  is_link_ = lstat(path.c_str(), &entry) != 0 || S_ISLNK(entry.st_mode) || entry.st_nlink > 1;
}

void OwnFile::Sync() const {
  if (!is_link_ && fsync(fd()) != 0) throw SystemError("sync", path());
}

}  // namespace walahead
