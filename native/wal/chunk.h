// A run of WAL pages from one segment, the unit of reading and of parallel decoding.
//
// One scattered read puts the page headers in an array and the payloads end to end in the batch:
//
//   file   | h0 | payload 0 | h1 | payload 1 | h2 | payload 2 |
//   bytes  | payload 0 | payload 1 | payload 2 |
//
// So a record that crosses pages, as nearly every page image does, is contiguous without a copy.
// Only the one record that crosses into the next chunk has to be pieced together, by the reader.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "archive/segment_store.h"
#include "cluster/wal_layout.h"
#include "walahead/wal/record.h"
#include "walahead/wal/source.h"

namespace walahead {

// Small enough to be decoded while it is still in the processor's cache.
inline constexpr uint32_t kChunkPages = 32;
inline constexpr uint32_t kChunkSize = kChunkPages * kWalPageSize;

// Of the chunk that holds `lsn`.
constexpr Lsn ChunkEnd(Lsn lsn) { return AlignDown(lsn, kChunkSize) + kChunkSize; }

// Why the WAL cannot be read further.
struct Fault {
  EndReason reason;
  std::string what;
  bool fetching = false;
  // Set where the file itself is at fault, so that this cannot be the end of the WAL.
  std::optional<Error> unreadable;
};

class Chunk {
 public:
  // Reads the pages from `start` to `end`, which lie in `segment`, and checks their headers.
  Chunk(const SegmentStore& store, OpenSegment& segment, Lsn start, Lsn end,
        std::shared_ptr<RecordBatch> batch);

  Lsn start() const { return start_; }
  Lsn end() const { return end_; }
  const std::string& file() const { return file_; }
  // As in OpenSegment.
  const std::optional<Error>& unreadable() const { return unreadable_; }
  // For a store that reads as a restore does: why the server would not take the file at all.
  const std::optional<Error>& flaw() const { return flaw_; }

  // The pages are valid up to here. If that is before the end, `fault` says why.
  Lsn valid_end() const { return valid_end_; }
  const Fault& fault() const { return fault_; }

  const PageHeader& HeaderOf(Lsn lsn) const { return headers_[(lsn - start_) / kWalPageSize]; }
  const std::byte* BytesAt(Lsn lsn) const { return batch_->bytes.data() + OffsetOf(lsn); }

  // Where the first record begins, going by the page headers. Nothing if none does.
  std::optional<Lsn> FirstRecord() const;

  // Decodes from FirstRecord, without knowing the chunk before. This is what runs in parallel.
  RecordBatch& DecodeAhead(Detail detail);

  // The records that lie wholly in this chunk, from `from` up to a switch or anything unusual.
  // Uses what DecodeAhead did if that fits. Null if there are none, and on every later call.
  std::shared_ptr<RecordBatch> TakeRecords(Lsn from, Lsn previous, Detail detail);

  // Searches every position after `after`, on any valid page, for a record with a right CRC that
  // links to `oldest_link` or later. It tells damage from the end of WAL.
  std::optional<Lsn> FindRecord(Lsn after, Lsn oldest_link) const;

  // The first page after `after` that has a valid header.
  std::optional<Lsn> FindPage(Lsn after) const;

 private:
  static constexpr uint32_t kPayload = kWalPageSize - kShortHeaderSize;

  // A long header's last 16 bytes count as payload here, and are skipped by position.
  size_t OffsetOf(Lsn lsn) const;
  Lsn LsnAt(size_t offset) const;

  size_t Read(OpenSegment& segment);
  std::optional<Fault> CheckPage(const SegmentStore& store, Lsn address) const;
  bool PagesContinue(size_t offset, size_t end_offset) const;
  void Decode(Lsn from, Lsn previous, Detail detail);

  WalFormat format_;
  Lsn start_;
  Lsn end_;
  std::string file_;
  const std::optional<Error> unreadable_;
  std::optional<Error> flaw_;
  std::shared_ptr<RecordBatch> batch_;
  std::array<PageHeader, kChunkPages> headers_;
  // How far the file, and its timeline, reach; and one bit for each valid page before that.
  Lsn read_end_;
  uint64_t valid_pages_ = 0;
  Lsn valid_end_;
  Fault fault_{};
  bool taken_ = false;
};

}  // namespace walahead
