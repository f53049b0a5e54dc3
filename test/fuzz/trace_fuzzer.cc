// A trace. Checksums would stop nearly every mutation, so the input is also tried as the count and
// the expanded columns of a frame, which is wrapped in a valid file: as records, and as sizes.
#include <zlib.h>

#include <vector>

#include "fuzzer.h"
#include "wal/trace/format.h"
#include "wal/trace/reader.h"

namespace walahead {
namespace {

std::vector<std::byte> Wrap(uint16_t count, Bytes columns, bool as_sizes) {
  constexpr size_t kHeaders = sizeof(trace::FileHeader) + sizeof(trace::FrameHeader);
  uLongf stored = compressBound(columns.size());
  std::vector<std::byte> file(kHeaders + stored);
  compress2(reinterpret_cast<Bytef*>(&file[kHeaders]), &stored,
            reinterpret_cast<const Bytef*>(columns.data()), columns.size(), Z_NO_COMPRESSION);
  file.resize(kHeaders + stored);

  trace::FrameHeader frame{sizeof(trace::FileHeader), count, static_cast<uint32_t>(stored),
                           static_cast<uint32_t>(columns.size()), Crc32c(Bytes(file).last(stored))};
  frame.crc = trace::HeaderCrc(frame);
  trace::FileHeader header{.postgres_version = kNewestVersion,
                           .end = kMaxLsn / 2,
                           .records = as_sizes ? 0U : count,
                           .sizes_offset = as_sizes ? frame.offset : file.size(),
                           .file_length = file.size(),
                           .flags = trace::FileHeader::kHasSizes};
  header.crc = trace::HeaderCrc(header);
  Store(file.data(), header);
  Store(&file[frame.offset], frame);
  return file;
}

}  // namespace

void Fuzz(Bytes input) {
  if (input.size() < 3) return;
  std::vector<std::byte> wrapped;
  if (!IsTrace(MemoryInput("trace", input))) {
    wrapped = Wrap(Load<uint16_t>(&input[1]), input.subspan(3), input[0] != std::byte{0});
    input = wrapped;
  }
  Task task;
  Drain(*OpenTrace(MemoryInput("trace", input), {}, task));
}

}  // namespace walahead
