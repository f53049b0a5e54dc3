// One file that should hold a segment: opening it, and saying what it is if it does not.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/input_file.h"
#include "cluster/wal_layout.h"
#include "walahead/base/error.h"

namespace walahead {

// Where some bytes lie: a whole file, or a part of one that holds several.
struct FilePart {
  std::string path;
  uint64_t offset = 0;
  uint64_t length = UINT64_MAX;
  // Its name within a tar file.
  std::string member;

  std::string Name() const { return member.empty() ? path : Concat(path, " (", member, ")"); }
};

// The header of a segment's first page, if one of any version stands at `offset`.
std::optional<PageHeader> ReadLongHeader(InputFile& file, uint64_t offset);

// With a segment's header, or with the zeros of one that has not been written.
bool BeginsAsSegment(InputFile& file);

// Null if there is no such file. Brotli is tried where the file is not WAL as it stands.
std::shared_ptr<InputFile> OpenWalFile(const std::string& path);

// For a file that has no segment's header at `offset`. Nothing if it may be WAL all the same, such
// as a segment that has not been written yet.
std::optional<Error> Foreign(InputFile& file, uint64_t offset, std::string_view name);

Error DamagedFile(std::string_view name, std::string_view problem);

// The error for a file that does not begin like a segment of a supported version.
Error NotWal(InputFile& file);

// How many bytes of the segment that begins at `start` this copy holds without a gap. `quick` looks
// at only a few pages of a plain file, and may miss a hole.
uint64_t WrittenBytes(InputFile& file, const FilePart& part, Lsn start, uint32_t segment_size,
                      bool quick);

}  // namespace walahead
