// What the fuzzers share. Each defines Fuzz; refusing the input with an Error is a right answer.
#pragma once

#include <array>
#include <cstdlib>

#include "wal/record_decoder.h"
#include "walahead/base/error.h"
#include "walahead/wal/source.h"

namespace walahead {

void Fuzz(Bytes input);

inline void Expect(bool holds) {
  if (!holds) std::abort();
}

// Uses a batch as later stages do, and checks what they rely on.
inline void UseBatch(const RecordBatch& batch) {
  std::array<std::byte, kBlockSize> page;
  for (const Record& record : batch.records) {
    Expect(record.ref_count <= kMaxBlockId + 1);
    Expect(size_t{record.first_ref} + record.ref_count <= batch.refs.size());
    Expect(size_t{record.first_effect} + record.effect_count <= batch.effects.size());
    for (const BlockRef& ref : batch.RefsOf(record)) {
      Expect(ref.fork <= Fork::kInit && ref.block != kInvalidBlock);
      if (ref.has(BlockRef::kImagePresent)) RestoreImage(batch, ref, page.data());
    }
    for (const Effect& effect : batch.EffectsOf(record)) {
      Expect(effect.kind <= EffectKind::kHold && effect.fork <= Fork::kInit);
      Expect(effect.ref == Effect::kNoRef || effect.ref < record.ref_count);
      Expect(effect.touches_page() ? effect.block != kInvalidBlock : record.reshapes);
    }
  }
}

inline void Drain(RecordSource& source) {
  Lsn previous = 0;
  while (const BatchPtr batch = source.Next()) {
    Expect(!batch->records.empty());
    for (const Record& record : batch->records) {
      Expect(record.lsn >= previous && record.end > record.lsn);
      previous = record.lsn;
    }
    UseBatch(*batch);
  }
}

}  // namespace walahead

// NOLINTNEXTLINE(misc-definitions-in-headers): each program includes this file once.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    walahead::Fuzz(std::as_bytes(std::span(data, size)));
  } catch (const walahead::Error&) {
    return 0;
  }
  return 0;
}
