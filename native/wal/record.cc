#include "walahead/wal/record.h"

namespace walahead {
namespace {

// A batch that has held a huge record gives its memory back.
constexpr size_t kMaxSpareBytes = size_t{2} << 20;

}  // namespace

std::shared_ptr<RecordBatch> BatchPool::Take() {
  std::unique_ptr<RecordBatch> batch;
  {
    const std::lock_guard lock(spares_->mutex);
    if (!spares_->batches.empty()) {
      batch = std::move(spares_->batches.back());
      spares_->batches.pop_back();
    }
  }
  if (!batch) batch = std::make_unique<RecordBatch>();
  batch->ClearRecords();
  batch->bytes.Resize(0);
  return {batch.release(), [spares = spares_](RecordBatch* released) {
            std::unique_ptr<RecordBatch> spare(released);
            if (spare->bytes.capacity() > kMaxSpareBytes) return;
            const std::lock_guard lock(spares->mutex);
            spares->batches.push_back(std::move(spare));
          }};
}

}  // namespace walahead
