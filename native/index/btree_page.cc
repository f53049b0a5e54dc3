#include "walahead/index/btree_page.h"

namespace walahead {
namespace {

constexpr uint32_t kMetaMagic = 0x053162;
// Versions 2 and 3 survive in indexes that pg_upgrade carried over from before PostgreSQL 12.
constexpr uint32_t kOldestBtreeVersion = 2;
constexpr uint32_t kNewestBtreeVersion = 4;

// The special space, at the end of the page, and its flags.
constexpr size_t kSpecial = kBlockSize - 16;
constexpr uint16_t kLeaf = 0x1;
constexpr uint16_t kDeleted = 0x4;
constexpr uint16_t kMeta = 0x8;
constexpr uint16_t kHalfDead = 0x10;

// An index tuple begins with a TID and a word of size and flags. A null bitmap may follow.
constexpr size_t kIndexTupleHeader = 8;
constexpr size_t kTupleHeaderWithNulls = 16;
constexpr uint16_t kSizeMask = 0x1FFF;
constexpr uint16_t kTidIsReused = 0x2000;
constexpr uint16_t kHasNulls = 0x8000;
// In the offset of a reused TID.
constexpr uint16_t kIsPosting = 0x2000;
constexpr uint16_t kCountMask = 0x0FFF;

// One tuple, checked to lie within the page.
class Tuple {
 public:
  Tuple(PageBytes page, const DataPageHeader& header, unsigned number, const PageOrigin& origin)
      : origin_(origin), number_(number) {
    const auto [offset, length, state] = LinePointer(page, number);
    dead_ = state == LinePointer::State::kDead;
    if ((state != LinePointer::State::kNormal && !dead_) || offset < header.upper ||
        length < kIndexTupleHeader || offset + length > kSpecial) {
      throw Damaged("has an invalid line pointer");
    }
    bytes_ = page.subspan(offset, length);
    info_ = Load<uint16_t>(&bytes_[kTidSize]);
    if ((info_ & kSizeMask) != length) throw Damaged("and its line pointer differ in length");
  }

  bool dead() const { return dead_; }
  BlockNumber child() const { return LoadTid(bytes_.data()).block; }

  Key ReadKey(KeyType type) const {
    if (type == KeyType::kOpaque) return std::nullopt;
    const size_t start = (info_ & kHasNulls) != 0 ? kTupleHeaderWithNulls : kIndexTupleHeader;
    if (start > bytes_.size()) throw Damaged("is too short for its null bitmap");
    if (start > kIndexTupleHeader && (Load<uint8_t>(&bytes_[kIndexTupleHeader]) & 1) == 0) {
      return std::nullopt;
    }
    if (start + static_cast<size_t>(type) > bytes_.size()) throw Damaged("is too short for a key");
    if (type == KeyType::kInt2) return Load<int16_t>(&bytes_[start]);
    if (type == KeyType::kInt4) return Load<int32_t>(&bytes_[start]);
    return Load<int64_t>(&bytes_[start]);
  }

  void AppendHeapTids(std::vector<Tid>& tids) const {
    size_t start = 0;
    size_t count = 1;
    if ((info_ & kTidIsReused) != 0) {
      const Tid list = LoadTid(bytes_.data());
      start = list.block;
      count = list.offset & kCountMask;
      if ((list.offset & kIsPosting) == 0 || count == 0 || start < kIndexTupleHeader ||
          start + count * kTidSize > bytes_.size()) {
        throw Damaged("has an invalid posting list");
      }
    }
    if (tids.size() + count > kBlockSize / kTidSize) throw Damaged("overlaps other items");
    for (size_t i = 0; i < count; ++i) {
      tids.push_back(LoadTid(&bytes_[start + i * kTidSize]));
      if (tids.back().offset == 0) throw Damaged("has an invalid heap TID");
    }
  }

 private:
  Error Damaged(const char* what) const { return origin_.Damaged("item ", number_, " ", what); }

  const PageOrigin& origin_;
  unsigned number_;
  bool dead_;
  uint16_t info_;
  Bytes bytes_;
};

void ParseItems(PageBytes bytes, const PageOrigin& origin, KeyType key_type, BtreePage& page) {
  const DataPageHeader header(bytes);
  const unsigned count = header.line_pointers();
  unsigned number = 1;
  if (page.right != kNoPage) {
    if (count == 0) throw origin.Damaged("the page has a right sibling but no high key");
    page.high_key = Tuple(bytes, header, number++, origin).ReadKey(key_type);
  }
  page.items.reserve(count);
  if (page.leaf) page.tids.reserve(count);
  for (; number <= count; ++number) {
    const Tuple tuple(bytes, header, number, origin);
    BtreeItem& item = page.items.emplace_back();
    if (page.leaf || page.items.size() > 1) item.key = tuple.ReadKey(key_type);
    if (page.leaf) {
      item.dead = tuple.dead();
      item.first_tid = static_cast<uint16_t>(page.tids.size());
      tuple.AppendHeapTids(page.tids);
      item.tid_count = static_cast<uint16_t>(page.tids.size() - item.first_tid);
    } else {
      item.child = tuple.child();
    }
  }
  if (!page.leaf && page.items.empty()) throw origin.Damaged("an internal page has no children");
}

}  // namespace

BlockNumber ParseBtreeMetapage(PageBytes page, std::string_view path, bool checksums) {
  if (Load<uint32_t>(&page[24]) != kMetaMagic || DataPageHeader(page).special != kSpecial) {
    throw Error(ErrorCode::kBadInput, path,
                ", block 0: not a B-tree metapage. Give the file that pg_relation_filepath() "
                "names for a B-tree index.");
  }
  VerifyPage(page, {path, 0}, checksums);
  const auto version = Load<uint32_t>(&page[28]);
  if (version < kOldestBtreeVersion || version > kNewestBtreeVersion) {
    throw Error(ErrorCode::kUnsupported, path, ", block 0: B-tree version ", version,
                " is not supported. Use an index of a released PostgreSQL.");
  }
  // The fast root, which skips any levels of a single page that deletions have left on top.
  return Load<uint32_t>(&page[40]);
}

BtreePage ParseBtreePage(PageBytes bytes, const PageOrigin& origin, KeyType key_type,
                         bool checksums) {
  VerifyPage(bytes, origin, checksums);
  const auto flags = Load<uint16_t>(&bytes[kSpecial + 12]);
  if (DataPageHeader(bytes).special != kSpecial || (flags & kMeta) != 0) {
    throw origin.Damaged("a link leads here, but this is not a page of the tree");
  }
  BtreePage page{.left = Load<uint32_t>(&bytes[kSpecial]),
                 .right = Load<uint32_t>(&bytes[kSpecial + 4]),
                 .level = Load<uint32_t>(&bytes[kSpecial + 8]),
                 .leaf = (flags & kLeaf) != 0,
                 .deleted = (flags & kDeleted) != 0,
                 .half_dead = (flags & kHalfDead) != 0};
  if (!page.deleted && page.leaf != (page.level == 0)) {
    throw origin.Damaged("the page is torn or corrupt: its level and its flags disagree");
  }
  if (!page.deleted && !page.half_dead) {
    ParseItems(bytes, origin, key_type, page);
  } else if (page.right == kNoPage) {
    throw origin.Damaged("the last page of a level is marked as deleted");
  }
  return page;
}

}  // namespace walahead
