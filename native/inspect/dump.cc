#include "inspect/dump.h"

#include <utility>

namespace walahead {
namespace {

// Enough that the system calls cost little, and little enough to stay in the cache.
constexpr size_t kWriteBytes = size_t{64} << 10;

class BatchText final : public Digest {
 public:
  explicit BatchText(DumpWriter writer) : writer_(std::move(writer)) {}

  void Make(const RecordBatch& batch) override {
    text_.Resize(0);
    writer_.Append(batch, batch.records, nullptr, text_);
  }

  Bytes text() const { return {text_.data(), text_.size()}; }

 private:
  DumpWriter writer_;
  ByteBuffer text_;
};

Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace

std::optional<DumpResult> Dump(Selection selection, DumpFormat format,
                               const std::function<bool(Bytes)>& write, Task& task) {
  DumpWriter writer(format, selection);
  // Names change from one record to the next, so no other thread can put them in.
  if (!selection.names)
    selection.wal.make_digest = [writer] { return std::make_unique<BatchText>(writer); };
  RecordStream stream(selection, task);
  ByteBuffer text;
  const auto append = [&](const RecordBatch& batch, std::span<const Record> records) {
    const auto* ahead = batch.DigestAs<BatchText>();
    if (ahead != nullptr && records.size() == batch.records.size()) {
      text.Append(ahead->text());
    } else {
      writer.Append(batch, records, stream.names(), text);
    }
    return text.size() < kWriteBytes;
  };

  bool more = stream.Read(append);
  if (!write(AsBytes(writer.Opening()))) return std::nullopt;
  // No batch knows that it is the first, so the first record has a separator like any other.
  for (size_t skip = writer.Separator().size(); more; skip = 0) {
    if (!write(Bytes(text.data(), text.size()).subspan(skip))) return std::nullopt;
    text.Resize(0);
    more = stream.Read(append);
  }
  if (!write(AsBytes(writer.Closing()))) return std::nullopt;
  return DumpResult{stream.version(), stream.start(), stream.end()};
}

}  // namespace walahead
