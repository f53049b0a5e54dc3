// The one step from a record to what its redo does to storage.
#pragma once

#include <cstdint>
#include <span>

#include "walahead/base/bytes.h"
#include "walahead/wal/record.h"

namespace walahead {

// Appends the effects of `record`, whose references and main data are in `batch` already, and sets
// its first_effect, effect_count and reshapes. With no main data, as from some text, these are the
// effects that the references and the record's type imply.
void AddEffects(Record& record, RecordBatch& batch);

// What a record occupies in the server's decode buffer, from version 15 on.
inline uint32_t DecodedSize(std::span<const BlockRef> refs, uint32_t main_data_length) {
  constexpr uint64_t kRecordBytes = 88;
  constexpr uint64_t kBytesPerBlockId = 64;
  uint64_t size = kRecordBytes + (refs.empty() ? 0 : kBytesPerBlockId * (refs.back().id + 1));
  for (const BlockRef& ref : refs) {
    size += ref.image_length;
    if (ref.data_length > 0) size = AlignUp(size, 8) + ref.data_length;
  }
  return static_cast<uint32_t>(AlignUp(AlignUp(size, 8) + main_data_length, 8));
}

}  // namespace walahead
