// A file for the user, which appears whole or not at all.
#pragma once

#include <filesystem>

#include "base/file.h"

namespace walahead {

// It is written in a temporary folder beside `target`, so an earlier file of that name is untouched
// until Commit. The caller has followed any links in `target`.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& target);

  const File& file() const { return file_; }

  // Puts the file in place, with the permissions of the one that it replaces.
  void Commit() const;

 private:
  std::string draft_path() const { return folder_.path() + "/draft"; }

  const TemporaryFolder folder_;
  const File file_;
};

}  // namespace walahead
