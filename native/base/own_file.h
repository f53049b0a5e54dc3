// The only kind of file that can be synced.
//
// The kernel reports a failed write-back to the first process that syncs the file, and a descriptor
// that is opened later hears nothing of it. A checkpoint that hears nothing succeeds, and the WAL
// that could have mended the page is removed. So a file that a server may own is a plain File.
#pragma once

#include "walahead/base/file.h"

namespace walahead {

class OwnFile : public File {
 public:
  // For a file in a folder that we have made. `known_as` is its name in messages.
  explicit OwnFile(const std::string& path, int flags = O_RDONLY, mode_t mode = 0600,
                   const std::string& known_as = "");

  // Does nothing for a link, which a restore command may have made to anybody's file.
  void Sync() const;

 private:
  bool is_link_;
};

}  // namespace walahead
