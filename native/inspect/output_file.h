// A file for the user. It appears whole or not at all, and replaces only an earlier one of its
// kind.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/own_file.h"
#include "walahead/base/task.h"

namespace walahead {

enum class OutputKind { kTrace, kFioLog, kCacheTrace, kReport, kPlot, kMetrics };

struct OutputRequest {
  // "-" is standard output.
  std::string path;
  OutputKind kind;
  // The paths that the output is made from.
  std::vector<std::string> inputs;
};

// It is drafted in a temporary folder, so an earlier file is untouched until Commit.
class OutputFile {
 public:
  // Throws if it may not be written there. Make it before the work, so that none is wasted.
  explicit OutputFile(OutputRequest request);

  const File& file() const { return draft_; }

  // Puts the file in place, with the permissions of the one that it replaces.
  void Commit(const Task& task) const;

 private:
  std::string draft_path() const { return folder_.path() + "/draft"; }
  void CopyToStream(const Task& task) const;

  const OutputRequest request_;
  // With every link followed. Nothing for standard output, a pipe or a terminal.
  const std::optional<std::filesystem::path> target_;
  const TemporaryFolder folder_;
  const OwnFile draft_;
};

}  // namespace walahead
