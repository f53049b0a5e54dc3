// One record, after a byte that picks the version. Its length and CRC are repaired, so that the
// parser behind them is reached.
#include "base/crc32c.h"
#include "fuzzer.h"

void walahead::Fuzz(Bytes input) {
  if (input.size() <= kRecordHeaderSize) return;
  const int version = kReleases[static_cast<size_t>(input[0]) % std::size(kReleases)].version;
  RecordBatch batch;
  batch.bytes.Append(input.subspan(1));
  const std::span record(batch.bytes.data(), batch.bytes.size());
  constexpr size_t kCrcAt = offsetof(RecordHeader, crc);
  Store(record.data(), static_cast<uint32_t>(record.size()));
  Store(&record[kCrcAt], Crc32c(record.subspan(kRecordHeaderSize), record.first(kCrcAt)));

  const WalFormat format{.version = version, .segment_size = kMinSegmentSize};
  if (DecodeRecord(format, Detail::kEffects, record, 8, 8 + record.size(), batch) != nullptr) {
    return Expect(batch.records.empty() && batch.refs.empty());
  }
  UseBatch(batch);
  ExpandImages(batch);
  UseBatch(batch);
}
