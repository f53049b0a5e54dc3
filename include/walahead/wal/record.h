// Decoded WAL, as every later stage sees it: batches of records in flat arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "walahead/base/bytes.h"
#include "walahead/base/codecs.h"
#include "walahead/base/types.h"

namespace walahead {

// A record's block ids run from 0 to this.
inline constexpr uint8_t kMaxBlockId = 32;

// A page that a record names.
struct BlockRef {
  enum Flag : uint8_t {
    kHasImage = 0x01,
    // Redo restores the image. Without this, it is there for wal_consistency_checking.
    kApplyImage = 0x02,
    kWillInit = 0x04,
    // The batch holds the image's bytes. Traces and text carry none.
    kImagePresent = 0x08,
    // Those bytes have been decompressed already, into RecordBatch::expanded_images.
    kImageExpanded = 0x10,
  };

  Relation relation;
  BlockNumber block = 0;
  Fork fork = Fork::kMain;
  uint8_t id = 0;
  uint8_t flags = 0;
  Codec image_codec = Codec::kNone;
  uint16_t data_length = 0;
  // As stored in the WAL: less the hole, and compressed.
  uint16_t image_length = 0;
  uint16_t hole_offset = 0;
  uint16_t hole_length = 0;
  uint32_t image_offset = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

// One thing that redo does to storage. Traces store these numbers.
enum class EffectKind : uint8_t {
  // Reads the page and changes it. A page past the end of the file is left alone.
  kRead = 0,
  // Replaces the page with an image, without reading it. Extends the file if need be.
  kRestore = 1,
  // The same, with an empty page.
  kInit = 2,
  // Reads and changes a visibility-map or free-space page. Extends the file if need be.
  kVisitMap = 3,
  kCreate = 4,
  // Cuts the fork to `block` blocks.
  kTruncate = 5,
  // Cuts only the relation's maps, yet the prefetcher keeps off it from `block` on.
  kGuard = 6,
  // Removes every fork of the relation.
  kDrop = 7,
  // Makes `relation.database` by copying files.
  kCopyDatabase = 8,
  kDropDatabase = 9,
  // The timeline may change here, so the server reads no further until it has replayed this.
  kHold = 10,
};

struct Effect {
  static constexpr uint8_t kNoRef = 0xFF;

  Relation relation;
  BlockNumber block = 0;
  Fork fork = Fork::kMain;
  EffectKind kind = EffectKind::kRead;
  // Which of the record's references asked for this, counted from 0.
  uint8_t ref = kNoRef;

  bool touches_page() const { return kind <= EffectKind::kVisitMap; }
  friend bool operator==(const Effect&, const Effect&) = default;
};

struct Record {
  Lsn lsn = 0;
  // Where the next record may start; the server's replay position once this one is done.
  Lsn end = 0;
  uint32_t length = 0;
  uint32_t xid = 0;
  // What the record occupies in the server's decode buffer.
  uint32_t decoded_size = 0;
  uint32_t first_ref = 0;
  uint32_t first_effect = 0;
  uint32_t effect_count = 0;
  // Where its main data lies in RecordBatch::bytes. A trace has none, and text only what it shows.
  uint32_t main_offset = 0;
  uint32_t main_length = 0;
  uint8_t ref_count = 0;
  uint8_t rmgr = 0;
  uint8_t info = 0;
  // Whether any effect is on something other than a page.
  bool reshapes = false;
};

// The record that ends a checkpoint, at a shutdown (0x00) or online (0x10).
inline bool IsCheckpoint(const Record& record) {
  return record.rmgr == 0 && (record.info & 0xE0) == 0;
}

struct RecordBatch;

// What a consumer makes of one batch by itself, such as its totals or its text. A decoding thread
// can then make it, while the batch is in that thread's cache.
class Digest {
 public:
  Digest() = default;
  Digest(const Digest&) = delete;
  Digest& operator=(const Digest&) = delete;
  virtual ~Digest() = default;

  // Replaces what it held.
  virtual void Make(const RecordBatch& batch) = 0;
};

// Consecutive records. Nothing changes a batch once its source has handed it out.
struct RecordBatch {
  // PostgreSQL's major version.
  int version = 0;
  std::vector<Record> records;
  std::vector<BlockRef> refs;
  // Each record's effects, in the order in which redo has them.
  std::vector<Effect> effects;
  // The WAL itself, less page headers; BlockRef::image_offset points into it.
  ByteBuffer bytes;
  ByteBuffer expanded_images;
  std::unique_ptr<Digest> digest;
  size_t digested_records = 0;

  // Null unless one was made of just these records; the consumer then makes its own.
  template <typename Kind>
  const Kind* DigestAs() const {
    return digested_records == records.size() ? static_cast<const Kind*>(digest.get()) : nullptr;
  }

  std::span<const BlockRef> RefsOf(const Record& record) const {
    return {refs.data() + record.first_ref, record.ref_count};
  }

  std::span<const Effect> EffectsOf(const Record& record) const {
    return {effects.data() + record.first_effect, record.effect_count};
  }

  Bytes MainDataOf(const Record& record) const {
    return {bytes.data() + record.main_offset, record.main_length};
  }

  // Forgets the records, but keeps `bytes` and all capacity.
  void ClearRecords() {
    records.clear();
    refs.clear();
    effects.clear();
    expanded_images.Resize(0);
    digested_records = 0;
  }
};

using BatchPtr = std::shared_ptr<const RecordBatch>;

// Reuses batches, so that a steady stream allocates no arrays. Any thread may take or release one,
// and a batch may outlive its pool.
class BatchPool {
 public:
  std::shared_ptr<RecordBatch> Take();

 private:
  struct Spares {
    std::mutex mutex;
    std::vector<std::unique_ptr<RecordBatch>> batches;
  };

  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

}  // namespace walahead
