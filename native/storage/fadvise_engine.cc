#include <sys/uio.h>

#include <cerrno>
#include <optional>

#include "storage/advice_thread.h"
#include "storage/block_device.h"
#include "storage/page_cache.h"
#include "walahead/base/cores.h"
#include "walahead/storage/read_engine.h"

namespace walahead {
namespace {

class FadviseEngine final : public ReadEngine {
 public:
  void Start(const FileExtent& read) override {
    AdviseWillNeed(*read.file, read.offset, read.bytes(), StepFor(read));
  }

  void StartSoon(const FileExtent& read) override {
    if (!cores_) cores_ = AvailableCores();
    if (*cores_ < 2) return Start(read);
    if (!adviser_) adviser_.emplace();
    adviser_->Add({read.file, read.offset, read.bytes(), StepFor(read)});
  }

  bool Take(PageId /*page*/, std::byte* /*frame*/) override {
    if (adviser_) adviser_->GiveOverdue();
    return false;
  }

  // The kernel reports no completion, but a read of the last byte blocks until it. Unlike mincore,
  // that also works for a user who may only read the file.
  bool Finish(const FileExtent& read, bool wait) override {
    const uint64_t last_block = read.offset + read.bytes() - read.block_size;
    const auto read_byte = [&](uint64_t at) {
      std::byte byte{};
      const iovec into{&byte, 1};
      return preadv2(read.file->fd(), &into, 1, static_cast<off_t>(at), wait ? 0 : RWF_NOWAIT);
    };
    ssize_t got = read_byte(last_block + read.block_size - 1);
    // The file ends within that block.
    if (got == 0) got = read_byte(last_block);
    if (got >= 0 || wait) return true;
    uint8_t cached = 0;
    return errno == EOPNOTSUPP &&
           QueryResidency(*read.file, last_block, read.block_size, {&cached, 1}) && cached != 0;
  }

 private:
  uint64_t StepFor(const FileExtent& read) {
    return read.extent.count == 1 ? read.block_size : AdviceBytes(*read.file);
  }

  // Tablespaces may be on devices with different limits.
  uint64_t AdviceBytes(const File& file) {
    uint64_t& bytes = advice_bytes_[file.Stat().st_dev];
    if (bytes == 0) bytes = BlockDevice(file).advice_bytes();
    return bytes;
  }

  FlatMap<uint64_t, uint64_t> advice_bytes_;
  std::optional<unsigned> cores_;
  std::optional<AdviceThread> adviser_;
};

}  // namespace

bool ReadEngine::Resident(const FileExtent& range, std::span<uint8_t> flags) {
  return QueryResidency(*range.file, range.offset, range.block_size, flags);
}

std::unique_ptr<ReadEngine> MakeFadviseEngine() { return std::make_unique<FadviseEngine>(); }

}  // namespace walahead
