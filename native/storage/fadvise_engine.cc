#include <sys/uio.h>

#include <cerrno>

#include "storage/page_cache.h"
#include "storage/read_engine.h"

namespace walahead {
namespace {

class FadviseEngine final : public ReadEngine {
 public:
  explicit FadviseEngine(uint64_t advice_bytes) : advice_bytes_(advice_bytes) {}

  void Start(const FileExtent& read) override {
    AdviseWillNeed(*read.file, read.offset(), read.bytes(), advice_bytes_);
  }

  // The kernel reports no completion, but a read of the last byte blocks until it. Unlike mincore,
  // that also works for a user who may only read the file. On a file system without RWF_NOWAIT,
  // only waiting tells.
  bool Finish(const FileExtent& read, bool wait) override {
    std::byte last{};
    const iovec into{&last, 1};
    const auto at = static_cast<off_t>(read.offset() + read.bytes() - 1);
    return preadv2(read.file->fd(), &into, 1, at, wait ? 0 : RWF_NOWAIT) >= 0 || wait;
  }

 private:
  const uint64_t advice_bytes_;
};

}  // namespace

bool ReadEngine::Resident(const FileExtent& range, std::span<uint8_t> flags) {
  return QueryResidency(*range.file, range.offset(), kBlockSize, flags);
}

std::unique_ptr<ReadEngine> MakeFadviseEngine(uint64_t advice_bytes) {
  return std::make_unique<FadviseEngine>(advice_bytes);
}

}  // namespace walahead
