// The real WAL in test/fixtures, for native tests.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/input_file.h"
#include "walahead/wal/source.h"

namespace walahead {

inline std::string FixtureFolder(int version) { return Concat(WALAHEAD_FIXTURES "/", version); }

inline SourceOptions Fixture(int version) { return {.paths = {FixtureFolder(version) + "/wal"}}; }

// Writes out a compressed file of a fixture, none of which is larger than its 1 MB segments.
inline void Unpack(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::vector<std::byte> bytes(size_t{1} << 20);
  bytes.resize(InputFile(File::Open(from)).ReadAt(0, bytes));
  std::filesystem::create_directories(to.parent_path());
  File::Open(to, O_WRONLY | O_CREAT).WriteAt(0, bytes);
}

}  // namespace walahead
