// Where a file that is made from WAL may go.
#pragma once

#include <filesystem>
#include <string>

#include "wal/source.h"

namespace walahead {

// The file that would really be replaced, with every link followed. Throws if it is in a cluster,
// is part of the input, or is no regular file.
std::filesystem::path CheckedTarget(const std::string& output, const SourceOptions& options);

}  // namespace walahead
