#include "inspect/dump.h"

#include <utility>

namespace walahead {
namespace {

class BatchText final : public Digest {
 public:
  explicit BatchText(DumpWriter writer) : writer_(std::move(writer)) {}

  void Make(const RecordBatch& batch) override {
    text_.Resize(0);
    writer_.Append(batch, batch.records, text_);
  }

  Bytes text() const { return {text_.data(), text_.size()}; }

 private:
  DumpWriter writer_;
  ByteBuffer text_;
};

SourceOptions WithText(SourceOptions options, const RecordFilter& filter, DumpFormat format) {
  options.make_digest = [filter, format](int version) {
    return std::make_unique<BatchText>(DumpWriter(format, version, filter));
  };
  return options;
}

Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace

Dump::Dump(const SourceOptions& options, const RecordFilter& filter, std::optional<uint64_t> limit,
           DumpFormat format, Task& task)
    : records_(WithText(options, filter, format), filter, limit, task),
      writer_(format, records_.version(), filter) {}

bool Dump::Next(ByteBuffer& text, size_t bytes) {
  text.Resize(0);
  const bool first = !std::exchange(opened_, true);
  if (first) text.Append(AsBytes(writer_.Opening()));
  const size_t opening = text.size();
  const bool any = records_.Read([&](const RecordBatch& batch, std::span<const Record> records) {
    const auto* ahead = batch.DigestAs<BatchText>();
    if (ahead != nullptr && records.size() == batch.records.size()) {
      text.Append(ahead->text());
    } else {
      writer_.Append(batch, records, text);
    }
    return text.size() < bytes;
  });
  if (first && any) {
    // No batch knows that it is the first, so its first record has a separator like any other.
    const size_t separator = writer_.Separator().size();
    std::shift_left(text.data() + opening, text.data() + text.size(),
                    static_cast<ptrdiff_t>(separator));
    text.Resize(text.size() - separator);
  }
  if (!any && !std::exchange(closed_, true)) text.Append(AsBytes(writer_.Closing()));
  return text.size() > 0;
}

}  // namespace walahead
