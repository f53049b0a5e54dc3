#include "replay/scratch.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <filesystem>

#include "base/crc32c.h"
#include "base/own_file.h"
#include "cluster/data_directory.h"
#include "cluster/write_guard.h"
#include "storage/page_cache.h"
#include "walahead/base/page_memory.h"

namespace walahead {
namespace {

constexpr uint32_t kWriteBlocks = 16;

const std::string& CheckedParent(const std::string& parent, const Survey& survey) {
  OutsideClusters(parent, survey.same_range().inputs(), Spelled("--scratch"));
  return parent;
}

// The touched pages that exist, the gaps that a merged read may bridge, and a margin after each run
// that would set off the kernel's readahead. A page read by itself sets off none.
std::vector<Extent> ExtentsToWrite(const Survey& survey, const FileSizes& sizes,
                                   const BlockDevice& device) {
  const uint64_t gap = device.merge_bytes() / kBlockSize;
  // The kernel can be one window ahead of the window that is being read.
  const uint64_t margin = 2 * device.readahead_bytes() / kBlockSize;
  std::vector<Extent> extents;
  for (const Extent& run : survey.touched()) {
    const BlockNumber size = sizes[run.file].value_or(0);
    if (run.first >= size) continue;
    const bool joins = !extents.empty() && extents.back().file == run.file &&
                       run.first <= extents.back().end() + gap;
    const bool sequential =
        run.count > 1 || run.first == 0 || (joins && run.first <= extents.back().end());
    const auto end =
        static_cast<BlockNumber>(std::min<uint64_t>(run.end() + (sequential ? margin : 0), size));
    if (!joins) extents.push_back({run.file, run.first, 0});
    extents.back().count = std::max(end, extents.back().end()) - extents.back().first;
  }
  std::vector<Extent> pieces;
  for (const Extent& extent : extents)
    ForEachFilePart(extent, [&](Extent part) { pieces.push_back(part); });
  return pieces;
}

// Different for every page, and incompressible, so that no file system stores it in less space.
void FillPage(PageId page, std::byte* frame) {
  const uint64_t seed = Hash(page);
  for (size_t at = 0; at < kBlockSize; at += 8) {
    const uint64_t word = Hash(seed + at);
    Store(frame + at, Hash(word ^ (word >> 32)));
  }
}

}  // namespace

Scratch::Scratch(const ScratchOptions& options, const Survey& survey, FileSizes sizes, Task& task)
    : options_(options),
      survey_(survey),
      sizes_(std::move(sizes)),
      task_(task),
      device_(CheckedParent(options.parent, survey)),
      written_(ExtentsToWrite(survey, sizes_, device_)),
      folder_(options.parent, "walahead-scratch-") {
  for (const Extent& extent : written_) written_blocks_ += extent.count;
  uint64_t new_blocks = 0;
  for (const Extent& run : survey.touched()) {
    new_blocks += run.end() - std::clamp(sizes_[run.file].value_or(0), run.first, run.end());
  }
  bytes_ = (written_blocks_ + new_blocks) * kBlockSize;
  CheckSpace();
  task.Note("scratch files of ", FormatBytes(bytes_), " go in ", folder_.path(),
            ", whose disk reads ahead by ", FormatBytes(device_.readahead_bytes()),
            " and takes reads of up to ", FormatBytes(device_.merge_bytes()));
}

void Scratch::CheckSpace() const {
  const auto refuse = [&](const std::string& limit, const std::string& remedy) {
    return Error(ErrorCode::kNoSpace, "replaying ", FormatLsn(survey_.start()), " to ",
                 FormatLsn(survey_.end().lsn), " needs ", FormatBytes(bytes_),
                 " of scratch space in ", options_.parent, ", but ", limit, ". ", remedy,
                 Spelled(", or replay less with --start and --end. `analyze` needs no space."));
  };
  if (bytes_ > options_.max_bytes)
    throw refuse("the limit is " + FormatBytes(options_.max_bytes), Spelled("Raise --max-scratch"));

  struct statfs disk{};
  if (statfs(folder_.path().c_str(), &disk) != 0) throw SystemError("examine", options_.parent);
  // The disk may be a live server's, so some is always left: a twentieth, up to 1 GB.
  const uint64_t free = disk.f_bavail * disk.f_bsize;
  const uint64_t reserve = std::min<uint64_t>(disk.f_blocks * disk.f_bsize / 20, uint64_t{1} << 30);
  if (bytes_ + reserve > free) {
    throw refuse(Concat("that disk has only ", FormatBytes(free), " free, and ",
                        FormatBytes(reserve), " must stay so"),
                 Spelled("Choose another with --scratch"));
  }
  if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC) {
    task_.Warn(
        Concat(options_.parent,
               Spelled(" is on tmpfs, in memory, so reads and times say nothing about a disk. "
                       "Put --scratch on the storage that you want to measure.")));
  }
}

FileStorage::PathOf Scratch::paths() const {
  return [folder = folder_.path()](const RelationFork& fork) {
    const auto& [tablespace, database, number] = fork.relation;
    return Concat(folder, "/", tablespace, "_", database, "_", number, "_", ForkName(fork.fork));
  };
}

void Scratch::Reset() {
  task_.Begin("writing scratch files", written_blocks_);
  FileStorage storage(paths(), {.writable = true}, survey_.files());
  for (FileId file = 0; file < sizes_.size(); ++file) {
    task_.ThrowIfCancelled();
    if (sizes_[file]) {
      storage.Resize(file, storage.Size(file).value_or(0), *sizes_[file]);
    } else {
      storage.Remove(file);
    }
  }
  Fill(storage);
  Settle(storage);
}

void Scratch::Fill(FileStorage& storage) {
  const PageMemory pages(kWriteBlocks);
  uint64_t done = 0;
  for (const Extent& extent : written_) {
    const File file = File::Open(storage.FilePath({extent.file, extent.first}), O_WRONLY);
    for (BlockNumber first = extent.first; first < extent.end();) {
      const uint32_t count = std::min(kWriteBlocks, extent.end() - first);
      for (uint32_t i = 0; i < count; ++i) FillPage({extent.file, first + i}, pages.page(i));
      file.WriteAt(OffsetInFile(first), {pages.page(0), count * kBlockSize});
      first += count;
      task_.Advance(done += count);
    }
  }
}

// No write-back may run into the timed replay, and unless it is to be warm, nothing may be cached.
void Scratch::Settle(FileStorage& storage) {
  std::vector<std::string> paths;
  for (const Extent& extent : written_) {
    std::string path = storage.FilePath({extent.file, extent.first});
    if (paths.empty() || paths.back() != path) paths.push_back(std::move(path));
  }
  // Starting all the writes first lets many small files share the waits.
  for (const std::string& path : paths) StartWriteBack(File::Open(path), 0, 0);
  for (const std::string& path : paths) {
    task_.ThrowIfCancelled();
    const OwnFile file(path);
    file.Sync();
    if (!options_.warm_cache) DropClean(file, 0, 0);
  }
  if (options_.warm_cache || written_.empty()) return;

  const Extent largest = std::ranges::max(written_, {}, &Extent::count);
  std::vector<uint8_t> cached(largest.count);
  if (storage.Resident(largest, cached) && std::ranges::count(cached, 1) > largest.count / 2) {
    unevictable_ = true;
    task_.Warn(Concat("evicting the scratch files in ", options_.parent,
                      " had no effect, so replay reads them from memory and the times say nothing "
                      "about the disk."));
  }
}

uint64_t Scratch::Digest() {
  task_.Begin("checking the pages", survey_.touched_pages());
  FileStorage storage(paths(), {}, survey_.files());
  uint64_t digest = 0;
  const auto add = [&](uint64_t value) { digest = std::rotl(Hash(digest ^ value), 29); };
  FileSizes sizes(sizes_.size());
  for (FileId file = 0; file < sizes.size(); ++file) {
    sizes[file] = storage.Size(file);
    add(sizes[file].value_or(kInvalidBlock));
  }
  const PageMemory page(1);
  uint64_t done = 0;
  for (const Extent& run : survey_.touched()) {
    const BlockNumber end = std::min(run.end(), sizes[run.file].value_or(0));
    for (BlockNumber block = run.first; block < end; ++block) {
      storage.Read({run.file, block}, page.page(0));
      add((uint64_t{block} << 32) | Crc32c({page.page(0), kBlockSize}));
      task_.Advance(++done);
    }
  }
  return digest;
}

}  // namespace walahead
