// The rows in the file of one system catalog, as the WAL changes them. A record says only where the
// row lies that it deletes, and of a new version only what differs, so both need the page.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "index/heap_page.h"
#include "walahead/wal/record.h"

namespace walahead {

// A row's columns, as they are stored. What is not known of them is zeros, or is left out.
using Columns = std::vector<std::byte>;

class CatalogFile {
 public:
  using Page = std::array<std::byte, kBlockSize>;

  // An insertion has no `before`, and a deletion no `after`.
  struct RowChange {
    std::optional<Columns> before;
    std::optional<Columns> after;
    // Whatever becomes of its transaction, the change stays.
    bool is_in_place = false;
  };

  struct Outcome {
    // Those on the record's page images that are certainly live.
    std::vector<Columns> live_rows;
    std::optional<RowChange> change;
  };

  // `path` is the file as it was before the WAL, or later. Empty if there is none.
  explicit CatalogFile(std::string path = "", bool checksums = false)
      : path_(std::move(path)), checksums_(checksums) {}

  // Nothing for a page that is missing, or torn as in a backup.
  std::optional<Page> ReadPage(BlockNumber block) const;

  // For a record whose first reference is to this file.
  Outcome Apply(const RecordBatch& batch, const Record& record);

 private:
  // By line pointer. Dead ones stay until their place is used again.
  using Rows = std::map<uint16_t, Columns>;

  Rows& RowsBefore(const RecordBatch& batch, const Record& record, const BlockRef& ref,
                   Outcome& outcome);

  std::string path_;
  bool checksums_;
  std::map<BlockNumber, Rows> pages_;
};

}  // namespace walahead
