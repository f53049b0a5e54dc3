#include "walahead/storage/file_storage.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/clock.h"
#include "base/own_file.h"
#include "cluster/data_directory.h"
#include "storage/page_cache.h"
#include "walahead/base/error.h"

namespace walahead {
namespace {

// The server extends a file by writing zeros, but only reserves the space for a longer stretch.
constexpr BlockNumber kMaxZeroFillBlocks = 8;
alignas(kBlockSize) const std::byte kZeroBlock[kBlockSize] = {};

// Devices complete requests roughly in order, so once this many of the latest have arrived, the
// earlier ones have too.
constexpr size_t kDrainedPrefetches = 1024;

// Counted over every storage in the process, whose host needs descriptors too.
std::atomic<size_t> open_in_process = 0;

size_t MaxOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 1000);
}

PageId FileStart(PageId page) { return {page.file, page.block - page.block % kBlocksPerFile}; }

uint32_t CheckedBlockSize(const FileStorageOptions& options) {
  const uint32_t size = options.block_size;
  if (size == kBlockSize ||
      (!options.split_files && std::has_single_bit(size) && size >= 512 && size <= 65536))
    return size;
  throw std::out_of_range("the block size must be a power of two from 512 bytes to 64kB");
}

}  // namespace

FileStorage::FileStorage(PathOf path_of, const FileStorageOptions& options, FileTable files)
    : Storage(std::move(files), CheckedBlockSize(options)),
      path_of_(std::move(path_of)),
      options_(options),
      max_open_files_(MaxOpenFiles()),
      engine_(options.direct || options.engine == EngineKind::kPread
                  ? MakePreadEngine(options.pread_threads, options.direct, block_size())
                  : MakeFadviseEngine()) {}

std::string FileStorage::FilePath(PageId page) {
  return ForkFilePath(path_of_(files()[page.file]), options_.split_files ? page.block : 0);
}

uint64_t FileStorage::OffsetOf(BlockNumber block) const {
  return options_.split_files ? OffsetInFile(block) : block * block_size();
}

const std::shared_ptr<File>& FileStorage::Open(PageId page, IfMissing if_missing) {
  const PageId key = FileStart(page);
  if (const auto* open = open_files_.Find(key)) return *open;

  for (; !opening_order_.empty() && open_in_process >= max_open_files_;
       opening_order_.pop_front()) {
    open_files_.Erase(opening_order_.front());
  }
  const int flags = (options_.writable ? O_RDWR : O_RDONLY) | (options_.direct ? O_DIRECT : 0) |
                    (if_missing == IfMissing::kCreate ? O_CREAT : 0);
  std::optional<File> file = if_missing == IfMissing::kSkip
                                 ? File::OpenIfExists(FilePath(page), flags)
                                 : File::Open(FilePath(page), flags);
  static const std::shared_ptr<File> kSkipped;
  if (!file) return kSkipped;
  if (random_access_) posix_fadvise(file->fd(), 0, 0, POSIX_FADV_RANDOM);
  opening_order_.push_back(key);
  ++open_in_process;
  const auto close = [](const File* closed) {
    delete closed;
    --open_in_process;
  };
  return open_files_[key] = std::shared_ptr<File>(new File(std::move(*file)), close);
}

void FileStorage::CloseFiles() {
  for (const PageId key : opening_order_) open_files_.Erase(key);
  opening_order_.clear();
}

template <typename Visit>
void FileStorage::ForEachFile(Extent extent, Visit visit) {
  ForEachFilePart(extent, [&](Extent part) {
    const auto& file = Open({part.file, part.first}, IfMissing::kSkip);
    if (file) visit(FileExtent{file, part, OffsetOf(part.first), block_size()});
  });
}

std::optional<BlockNumber> FileStorage::Size(FileId file) {
  if (options_.split_files) return ForkSize(FilePath({file, 0}));
  const auto& whole = Open({file, 0}, IfMissing::kSkip);
  if (!whole) return std::nullopt;
  return std::min<uint64_t>(AlignUp(whole->Size(), block_size()) / block_size(), kInvalidBlock);
}

void FileStorage::RequireWritable() const {
  if (!options_.writable || !options_.split_files)
    throw Error(ErrorCode::kRefused, "these files are opened read-only");
}

void FileStorage::RemoveFiles(FileId file, uint64_t from_block, BlockNumber size) {
  for (uint64_t first = from_block; first <= size; first += kBlocksPerFile) {
    const PageId start{file, static_cast<BlockNumber>(first)};
    open_files_.Erase(start);
    const std::string path = FilePath(start);
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw SystemError("remove", path);
  }
}

void FileStorage::Resize(FileId file, BlockNumber from, BlockNumber to) {
  RequireWritable();
  if (to > from && to - from <= kMaxZeroFillBlocks) {
    for (BlockNumber block = from; block < to; ++block) {
      Open({file, block}, IfMissing::kCreate)->WriteAt(OffsetInFile(block), kZeroBlock);
    }
    return;
  }
  const BlockNumber last_file = FileStart({file, to}).block;
  if (to < from) {
    engine_->Invalidate({file, to, from - to});
    RemoveFiles(file, uint64_t{last_file} + kBlocksPerFile, from);
  }
  for (BlockNumber first = FileStart({file, from}).block; first < last_file;
       first += kBlocksPerFile) {
    Open({file, first}, IfMissing::kCreate)->Truncate(kBlocksPerFile * kBlockSize);
  }
  Open({file, to}, IfMissing::kCreate)->Truncate(OffsetInFile(to));
}

void FileStorage::Remove(FileId file) {
  RequireWritable();
  engine_->Invalidate({file, 0, kInvalidBlock});
  RemoveFiles(file, 0, Size(file).value_or(0));
}

void FileStorage::Read(PageId page, std::byte* frame) {
  if (partial_blocks_.size() > 0) partial_blocks_.Erase(page);
  if (engine_->Take(page, frame)) return;
  const File& file = *Open(page, IfMissing::kFail);
  const std::span<std::byte> into(frame, block_size());
  const size_t got = ReadEitherWay(file, options_.direct, OffsetOf(page.block), into);
  if (got == into.size()) return;
  if (got == 0 || !options_.partial_last_block) {
    throw Error(ErrorCode::kIo, "could not read block ", page.block, " from ", file.path(),
                ": the file ends before it. Check that nothing else is changing the file.");
  }
  std::ranges::fill(into.subspan(got), std::byte{0});
  partial_blocks_[page] = static_cast<uint32_t>(got);
}

bool FileStorage::ReadIfCached(PageId page, std::byte* frame) {
  // A partial block is left to Read, which keeps its length.
  if (options_.direct || LengthOf(page) < block_size()) return false;
  const auto& file = Open(page, IfMissing::kSkip);
  const iovec into{frame, block_size()};
  const auto at = static_cast<off_t>(OffsetOf(page.block));
  return file && std::cmp_equal(preadv2(file->fd(), &into, 1, at, RWF_NOWAIT), block_size());
}

size_t FileStorage::LengthOf(PageId page) const {
  const uint32_t* length = partial_blocks_.size() > 0 ? partial_blocks_.Find(page) : nullptr;
  return length != nullptr ? *length : block_size();
}

void FileStorage::Write(PageId page, const std::byte* frame) {
  engine_->Invalidate({page.file, page.block, 1});
  Open(page, IfMissing::kFail)->WriteAt(OffsetOf(page.block), {frame, kBlockSize});
}

void FileStorage::Prefetch(Extent extent) {
  ForEachFile(extent, [&](const FileExtent& read) { engine_->Start(read); });
  Remember(extent);
}

void FileStorage::PrefetchSoon(Extent extent) {
  ForEachFile(extent, [&](const FileExtent& read) { engine_->StartSoon(read); });
  Remember(extent);
}

void FileStorage::Remember(Extent prefetched) {
  if (recent_prefetches_.size() == kDrainedPrefetches) recent_prefetches_.pop_front();
  recent_prefetches_.push_back(prefetched);
}

void FileStorage::ExpectScatter(bool scatter) {
  if (options_.random_access || std::exchange(random_access_, scatter) == scatter) return;
  open_files_.ForEach([&](PageId, const std::shared_ptr<File>& file) {
    posix_fadvise(file->fd(), 0, 0, scatter ? POSIX_FADV_RANDOM : POSIX_FADV_NORMAL);
  });
}

bool FileStorage::Finish(Extent extent, bool wait) {
  bool finished = true;
  ForEachFile(extent, [&](const FileExtent& read) { finished &= engine_->Finish(read, wait); });
  return finished;
}

void FileStorage::Drain() {
  for (const Extent extent : recent_prefetches_) Await(extent);
  recent_prefetches_.clear();
}

bool FileStorage::Resident(Extent extent, std::span<uint8_t> flags) {
  std::ranges::fill(flags, 0);
  bool known = true;
  ForEachFile(extent, [&](const FileExtent& range) {
    const auto own = flags.subspan(range.extent.first - extent.first, range.extent.count);
    known &= engine_->Resident(range, own);
    if (!options_.partial_last_block || own.back() != 0) return;
    const uint64_t last = range.offset + range.bytes() - block_size();
    if (const uint64_t size = range.file->Size(); size > last && size < last + block_size())
      QueryResidency(*range.file, last, size - last, own.last(1));
  });
  return known;
}

uint64_t FileStorage::Device(FileId file) {
  const auto& first = Open({file, 0}, IfMissing::kSkip);
  return first ? first->Stat().st_dev : 0;
}

void FileStorage::Release(Extent extent) {
  ForEachFile(extent,
              [](const FileExtent& part) { DropClean(*part.file, part.offset, part.bytes()); });
}

void FileStorage::StartWriting(Extent extent) {
  ForEachFile(extent, [](const FileExtent& part) {
    StartWriteBack(*part.file, part.offset, part.bytes());
  });
}

void FileStorage::Sync() {
  RequireWritable();
  for (FileId file = 0; file < files().size(); ++file) {
    ForEachFile({file, 0, Size(file).value_or(0)},
                [](const FileExtent& part) { OwnFile(part.file->path()).Sync(); });
  }
}

double FileStorage::Now() { return MonotonicSeconds(); }

}  // namespace walahead
