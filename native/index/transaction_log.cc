#include "walahead/index/transaction_log.h"

#include <filesystem>
#include <utility>

#include "cluster/data_directory.h"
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

constexpr uint32_t kOffsetsPerPage = kBlockSize / sizeof(uint32_t);
// Members lie in groups: four bytes for their lock modes, then four transactions.
constexpr uint32_t kGroupMembers = 4;
constexpr size_t kGroupBytes = kGroupMembers * (1 + sizeof(TransactionId));
constexpr uint32_t kMembersPerPage = kBlockSize / kGroupBytes * kGroupMembers;
// The modes below this one only lock.
constexpr uint8_t kFirstUpdateMode = 4;

// The deepest is pg_tblspc/<tablespace>/<version>/<database>/<file>. Links are not resolved, since
// that one leads out of the data directory.
std::optional<std::string> DataDirectoryAbove(const std::string& file) {
  std::filesystem::path folder = std::filesystem::absolute(file).lexically_normal();
  for (int depth = 0; depth < 5; ++depth) {
    folder = folder.parent_path();
    if (DataDirectory::IsOne(folder)) return folder;
  }
  return std::nullopt;
}

}  // namespace

TransactionLog::TransactionLog(const std::optional<std::string>& pgdata, std::string heap_path,
                               Task& task)
    : heap_path_(std::move(heap_path)),
      task_(task),
      pgdata_(pgdata ? pgdata : DataDirectoryAbove(heap_path_)) {
  if (!pgdata_) return;
  // Refuses a version whose logs may have another layout.
  ReadControlFile(*pgdata_);
  task.Note("rows without hint bits are judged by the transaction logs in ", *pgdata_);
}

Error TransactionLog::NotOnDisk(const std::string& what) const {
  return Error(ErrorCode::kBadInput, heap_path_, " has a row whose visibility depends on ", what,
               ", which is not in ", pgdata_.value_or(""),
               ". Check that this is the table's cluster, and checkpoint a running server.");
}

const TransactionLog::Page& TransactionLog::PageOf(Log& log, uint32_t number) {
  if (const auto found = log.pages.find(number); found != log.pages.end()) return found->second;
  if (!pgdata_) {
    throw Error(ErrorCode::kRefused, heap_path_, " has a row whose visibility only ", log.folder,
                " can tell, and lies in no data directory. Give --pgdata, or --no-visibility to "
                "take every row that the index holds.");
  }
  const std::string name = Concat(log.folder, "/", Hex(number / kPagesPerFile, 4));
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
  const Page& offsets = PageOf(offsets_, multixact / kOffsetsPerPage);
  auto member = Load<uint32_t>(&offsets[multixact % kOffsetsPerPage * sizeof(uint32_t)]);
  // Place 0 is never used, also when the places wrap around.
  for (; member != 0; member += member == UINT32_MAX ? 2 : 1) {
    task_.ThrowIfCancelled();
    const Page& page = PageOf(members_, member / kMembersPerPage);
    const std::byte* group = &page[member % kMembersPerPage / kGroupMembers * kGroupBytes];
    const uint32_t place = member % kGroupMembers;
    const auto xid = Load<TransactionId>(group + kGroupMembers + place * sizeof(TransactionId));
    if (xid == 0) break;
    if (Load<uint8_t>(group + place) >= kFirstUpdateMode) return xid;
  }
  throw NotOnDisk(Concat("multixact ", multixact));
}

}  // namespace walahead
