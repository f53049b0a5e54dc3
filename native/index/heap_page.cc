#include "index/heap_page.h"

namespace walahead {
namespace {

// In t_infomask. A frozen tuple has both bits of xmin.
constexpr uint16_t kKeyShareLock = 0x0010;
constexpr uint16_t kExclusiveLock = 0x0040;
constexpr uint16_t kLockOnly = 0x0080;
constexpr uint16_t kXminCommitted = 0x0100;
constexpr uint16_t kXminInvalid = 0x0200;
constexpr uint16_t kXmaxCommitted = 0x0400;
constexpr uint16_t kXmaxInvalid = 0x0800;
constexpr uint16_t kXmaxIsMulti = 0x1000;
constexpr uint16_t kMovedByOldVacuum = 0xC000;
// In t_infomask2.
constexpr uint16_t kHotUpdated = 0x4000;
constexpr uint16_t kHeapOnly = 0x8000;

// One version of a row. With no transaction log, what no hint bit settles is still running.
class Version {
 public:
  Version(const std::byte* header, TransactionLog* transactions)
      : header_(header),
        flags2_(Load<uint16_t>(header + 18)),
        flags_(Load<uint16_t>(header + 20)),
        transactions_(transactions) {}

  TransactionId xmin() const { return Load<TransactionId>(header_); }
  uint16_t successor() const { return LoadTid(header_ + 12).offset; }
  bool heap_only() const { return (flags2_ & kHeapOnly) != 0; }
  bool hot_updated() const { return (flags2_ & kHotUpdated) != 0 && !Has(kXmaxInvalid); }
  bool multixact() const { return Has(kXmaxIsMulti); }
  bool unhinted_move() const {
    return Has(kMovedByOldVacuum) && !Has(kXminCommitted | kXminInvalid);
  }

  TransactionId Updater() const {
    const auto xmax = Load<TransactionId>(header_ + 4);
    if (!multixact() || OnlyLocked()) return xmax;
    return transactions_ != nullptr ? transactions_->UpdaterOf(xmax) : 0;
  }

  TransactionFate Insertion() const {
    if (Has(kXminCommitted)) return TransactionFate::kCommitted;
    return Has(kXminInvalid) ? TransactionFate::kAborted : FateOf(xmin());
  }

  TransactionFate Deletion() const {
    if (Has(kXmaxInvalid) || OnlyLocked()) return TransactionFate::kAborted;
    return Has(kXmaxCommitted) && !multixact() ? TransactionFate::kCommitted : FateOf(Updater());
  }

 private:
  bool Has(uint16_t flags) const { return (flags_ & flags) != 0; }

  TransactionFate FateOf(TransactionId xid) const {
    return transactions_ != nullptr ? transactions_->FateOf(xid) : TransactionFate::kRunning;
  }

  // The second form is a lock from before 9.3, which pg_upgrade carries over.
  bool OnlyLocked() const {
    return Has(kLockOnly) || (Has(kExclusiveLock) && !Has(kXmaxIsMulti | kKeyShareLock));
  }

  const std::byte* header_;
  uint16_t flags2_;
  uint16_t flags_;
  TransactionLog* transactions_;
};

Bytes TupleAt(PageBytes page, const PageOrigin& origin, size_t number) {
  const LinePointer pointer(page, number);
  if (pointer.offset < DataPageHeader(page).upper || pointer.length < kHeapTupleHeader ||
      pointer.offset + pointer.length > kBlockSize) {
    throw origin.Damaged("item ", number, " has an invalid line pointer");
  }
  return page.subspan(pointer.offset, pointer.length);
}

}  // namespace

void VerifyHeapPage(PageBytes page, const PageOrigin& origin, bool checksums) {
  VerifyPage(page, origin, checksums);
  const DataPageHeader header(page);
  if (header.upper != 0 && header.special != kBlockSize) {
    throw Error(ErrorCode::kBadInput, origin.path, ", block ", origin.block,
                ": not a heap page. Give the file of the index's table.");
  }
}

std::vector<RowVersion> VersionsOn(PageBytes page, const PageOrigin& origin,
                                   TransactionLog* transactions) {
  std::vector<RowVersion> versions;
  for (unsigned number = 1; number <= DataPageHeader(page).line_pointers(); ++number) {
    if (LinePointer(page, number).state != LinePointer::State::kNormal) continue;
    const Bytes tuple = TupleAt(page, origin, number);
    const Version version(tuple.data(), transactions);
    // The header ends with its own length.
    const size_t header =
        std::min<size_t>(Load<uint8_t>(&tuple[kHeapTupleHeader - 1]), tuple.size());
    versions.push_back({static_cast<uint16_t>(number), tuple.subspan(header), version.Insertion(),
                        version.Deletion(), version.xmin(), version.Updater()});
  }
  return versions;
}

ChainVerdict JudgeChain(PageBytes page, const PageOrigin& origin, uint16_t root,
                        TransactionLog& transactions) {
  const unsigned count = DataPageHeader(page).line_pointers();
  bool dead = true;
  std::optional<TransactionId> updater;
  for (size_t number = root, steps = 0; number >= 1 && number <= count; ++steps) {
    if (steps == count) throw origin.Damaged("the HOT chain from item ", root, " makes a cycle");
    const LinePointer pointer(page, number);
    if (pointer.state == LinePointer::State::kRedirect && steps == 0) {
      number = pointer.offset;
      continue;
    }
    if (pointer.state != LinePointer::State::kNormal) break;
    const Version version(TupleAt(page, origin, number).data(), &transactions);
    // Pruning has given the line pointer to another row.
    if ((steps == 0 && version.heap_only()) || (updater && version.xmin() != *updater)) break;
    if (version.unhinted_move()) {
      throw Error(ErrorCode::kUnsupported, origin.path, ", block ", origin.block, ": item ", number,
                  " was moved by a VACUUM FULL from before PostgreSQL 9.0. Vacuum the table.");
    }

    const TransactionFate insertion = version.Insertion();
    if (insertion == TransactionFate::kCommitted &&
        version.Deletion() != TransactionFate::kCommitted) {
      return {.visible = static_cast<uint16_t>(number)};
    }
    if (insertion == TransactionFate::kAborted) break;
    // The server's scan goes by hint bits here, and a multixact's outcome gets none.
    if (insertion == TransactionFate::kRunning || version.multixact()) dead = false;
    if (!version.hot_updated()) break;
    updater = version.Updater();
    number = version.successor();
  }
  return {.dead = dead};
}

}  // namespace walahead
