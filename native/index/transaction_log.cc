#include "walahead/index/transaction_log.h"

#include <utility>

#include "cluster/data_directory.h"
#include "cluster/releases.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr uint32_t kPagesPerFile = 32;
// 32 MB of each log, which in pg_xact is 134 million transactions.
constexpr size_t kMaxCachedPages = 4096;

// Below this are "invalid", "bootstrap" and "frozen".
constexpr TransactionId kFirstNormalXid = 3;
constexpr uint32_t kOutcomesPerPage = kBlockSize * 4;
constexpr unsigned kCommitted = 1;
constexpr unsigned kAborted = 2;

// Members lie in groups: four bytes for their lock modes, then four transactions.
constexpr uint32_t kGroupMembers = 4;
constexpr size_t kGroupBytes = kGroupMembers * (1 + sizeof(TransactionId));
constexpr uint32_t kMembersPerPage = kBlockSize / kGroupBytes * kGroupMembers;
// The modes below this one only lock.
constexpr uint8_t kFirstUpdateMode = 4;

}  // namespace

TransactionLog::TransactionLog(const std::optional<std::string>& pgdata, std::string heap_path,
                               Task& task, std::optional<int> assume_version)
    : heap_path_(std::move(heap_path)),
      task_(task),
      pgdata_(pgdata ? pgdata : DataDirectory::Above(heap_path_)) {
  if (!pgdata_) return;
  has_wide_multixacts_ =
      ReleaseOf(ReadControlFile(*pgdata_, assume_version).version).has_wide_multixacts;
  if (has_wide_multixacts_) members_.name_digits = 15;
  task.Note("rows without hint bits are judged by the transaction logs in ", *pgdata_);
}

Error TransactionLog::NotOnDisk(const std::string& what) const {
  return Error(ErrorCode::kBadInput, heap_path_, " has a row whose visibility depends on ", what,
               ", which is not in ", pgdata_.value_or(""),
               ". Check that this is the table's cluster, and checkpoint a running server.");
}

const TransactionLog::Page& TransactionLog::PageOf(Log& log, uint64_t number) {
  if (const auto found = log.pages.find(number); found != log.pages.end()) return found->second;
  if (!pgdata_) {
    throw Error(
        ErrorCode::kRefused, heap_path_, " has a row whose visibility only ", log.folder,
        Spelled(" can tell, and lies in no data directory. Give --pgdata, or --no-visibility to "
                "take every row that the index holds."));
  }
  const std::string name = Concat(log.folder, "/", Hex(number / kPagesPerFile, log.name_digits));
  const std::optional<File> file = File::OpenIfExists(*pgdata_ + "/" + name);
  Page page;
  if (!file || file->ReadAt(number % kPagesPerFile * kBlockSize, std::span(page)) != kBlockSize) {
    throw NotOnDisk(Concat("page ", number % kPagesPerFile, " of ", name));
  }
  if (log.pages.size() == kMaxCachedPages) log.pages.clear();
  return log.pages[number] = page;
}

TransactionFate TransactionLog::FateOf(TransactionId xid) {
  if (xid < kFirstNormalXid)
    return xid == 0 ? TransactionFate::kAborted : TransactionFate::kCommitted;
  const std::byte four = PageOf(outcomes_, xid / kOutcomesPerPage)[xid % kOutcomesPerPage / 4];
  const unsigned bits = (std::to_integer<unsigned>(four) >> (xid % 4 * 2)) & 3;
  if (bits == kCommitted) return TransactionFate::kCommitted;
  if (bits == kAborted) return TransactionFate::kAborted;
  if (!std::exchange(warned_, true)) {
    task_.Warn(Concat(heap_path_, ": transaction ", xid,
                      " has no outcome in pg_xact, so its changes are not seen. If it has "
                      "committed, checkpoint the server and scan again."));
  }
  return TransactionFate::kRunning;
}

// Where the members end is not always on disk, and need not be known: the updater is before that.
TransactionId TransactionLog::UpdaterOf(uint32_t multixact) {
  const size_t width = has_wide_multixacts_ ? sizeof(uint64_t) : sizeof(uint32_t);
  const uint64_t at = multixact * width;
  const std::byte* offset = &PageOf(offsets_, at / kBlockSize)[at % kBlockSize];
  const uint64_t last = has_wide_multixacts_ ? UINT64_MAX : UINT32_MAX;
  // Place 0 is never used, also when the places wrap around.
  for (uint64_t member = has_wide_multixacts_ ? Load<uint64_t>(offset) : Load<uint32_t>(offset);
       member != 0; member = member == last ? 1 : member + 1) {
    task_.ThrowIfCancelled();
    const Page& page = PageOf(members_, member / kMembersPerPage);
    const std::byte* group = &page[member % kMembersPerPage / kGroupMembers * kGroupBytes];
    const size_t place = member % kGroupMembers;
    const auto xid = Load<TransactionId>(group + kGroupMembers + place * sizeof(TransactionId));
    if (xid == 0) break;
    if (Load<uint8_t>(group + place) >= kFirstUpdateMode) return xid;
  }
  throw NotOnDisk(Concat("multixact ", multixact));
}

}  // namespace walahead
