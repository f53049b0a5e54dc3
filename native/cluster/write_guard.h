// Keeps what walahead writes for its user (traces, reports, scratch files) out of clusters.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace walahead {

// Whether `path` is `folder` or lies under it, however either is reached.
bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& folder);

// Returns `path` with every link followed. Throws if that is inside any data directory, or in the
// WAL folder or a tablespace of a data directory among `inputs`. `flag` is what the user named it
// with.
std::filesystem::path OutsideClusters(const std::string& path,
                                      const std::vector<std::string>& inputs,
                                      std::string_view flag);

}  // namespace walahead
