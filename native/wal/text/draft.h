// A record as far as text has described it, and the step that fills in the rest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wal/record.h"

namespace walahead::text {

struct Draft {
  std::optional<Lsn> lsn;
  std::optional<uint8_t> rmgr;
  std::optional<uint8_t> info;
  std::optional<uint32_t> length;
  uint32_t xid = 0;
  // Of all its images together. A reference's image_length is 0 where that is not known.
  std::optional<uint32_t> image_bytes;
  std::vector<BlockRef> refs;
  // As much of the main data as effects depend on, and the version whose layout that has.
  std::string main_data;
  std::optional<int> version;

  // With no id, it takes the next one.
  BlockRef& AddRef(std::optional<uint8_t> id = {});
};

// Holds each record back until the next begins, since more lines may belong to it.
class Drafts {
 public:
  explicit Drafts(int version) : version_(version) {}

  int version() const { return version_; }

  // Where finished records go.
  void set_batch(RecordBatch& batch) { batch_ = &batch; }

  // Finishes the open record and opens another. With no LSN, it follows directly.
  Draft& Begin(std::optional<Lsn> lsn);

  // As Begin, but gives the open record if that has this LSN.
  Draft& BeginOrContinue(std::optional<Lsn> lsn);

  Draft* open() { return open_ ? &draft_ : nullptr; }

  // `next` is where the following record begins, if that is known.
  void Finish(Lsn next = kMaxLsn);

 private:
  const int version_;
  RecordBatch* batch_ = nullptr;
  Draft draft_;
  bool open_ = false;
  // Where a new cluster's first record is.
  Lsn next_lsn_ = 0x1000028;
};

}  // namespace walahead::text
