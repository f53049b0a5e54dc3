#include "inspect/output_target.h"

#include "cluster/write_guard.h"
#include "wal/trace/reader.h"

namespace walahead {

namespace fs = std::filesystem;

fs::path CheckedTarget(const std::string& output, const SourceOptions& options) {
  const auto refuse = [&](const auto&... why) {
    return Error(ErrorCode::kRefused, "will not write ", output, ": ", why...,
                 ". Choose another --output.");
  };
  std::error_code error;
  fs::path target = OutsideClusters(output, options.inputs(), "--output");
  const bool exists = fs::exists(target, error);
  if ((exists && !fs::is_regular_file(target, error)) || !target.has_filename()) {
    throw refuse("it is not a regular file");
  }
  for (const std::string& path : options.paths) {
    if (!exists || !IsWithin(target, path)) continue;
    // An earlier trace that lies among the segments is not input.
    if (!fs::is_directory(path, error) || !IsTrace(FileInput(target))) {
      throw refuse("it is part of the input");
    }
  }
  return target;
}

}  // namespace walahead
