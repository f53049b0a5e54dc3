// The read stream over any file. Pages that the kernel has are copied straight to the caller. For
// others a job waits, on a thread that cannot call JavaScript or touch its memory. So the block
// numbers are fed beforehand, and the pages are taken afterwards.
#include "walahead/index/read_stream.h"

#include <filesystem>

#include "addon/runtime.h"
#include "addon/stream_options.h"
#include "walahead/index/page.h"
#include "walahead/index/page_file.h"

namespace walahead::addon {
namespace {

// What a stream counts as until it needs its pool. Much more would start a collection at each open.
constexpr uint64_t kUnreadBytes = uint64_t{2} << 20;

struct FileStreamOptions {
  std::string path;
  FileStorageOptions storage;
  uint32_t pool_pages;
  ReadStreamOptions stream;
};

class FileStream {
 public:
  struct Taken {
    size_t count = 0;
    size_t bytes = 0;
  };

  explicit FileStream(FileStreamOptions options) : options_(std::move(options)) { Open(); }

  void Feed(std::span<const BlockNumber> blocks, BlockRequest::Kind afterwards) {
    fed_.insert(fed_.end(), blocks.begin(), blocks.end());
    afterwards_ = afterwards;
    if (stream_ && (!blocks.empty() || afterwards != BlockRequest::Kind::kPause)) stream_->Resume();
  }

  // Waits for up to `count` pages. False if there is no block left to read.
  bool Read(size_t count) {
    if (!stream_) Open();
    if (ready_.empty()) {
      ready_bytes_.Resize(0);
      taken_bytes_ = 0;
    }
    try {
      while (ready_.size() < count) {
        const std::optional<ReadStream::Page> page = stream_->Next();
        if (!page) break;
        ready_bytes_.Append(page->bytes);
        ready_.push_back({page->block, page->bytes.size()});
      }
    } catch (const Error&) {
      // The pages before a bad one are delivered, and the next call meets the error again.
      if (ready_.empty()) throw;
    }
    return !ready_.empty();
  }

  // Never waits. Nothing follows a partial block.
  Taken Take(std::span<std::byte> into, std::span<BlockNumber> blocks) {
    const size_t block_size = options_.storage.block_size;
    Taken taken;
    while (stream_ && taken.count < blocks.size() && into.size() - taken.bytes >= block_size &&
           taken.bytes % block_size == 0) {
      std::byte* const place = into.data() + taken.bytes;
      if (!ready_.empty()) {
        const auto [block, bytes] = ready_.front();
        std::memcpy(place, ready_bytes_.data() + taken_bytes_, bytes);
        ready_.pop_front();
        taken_bytes_ += bytes;
        taken.bytes += bytes;
        blocks[taken.count++] = block;
        continue;
      }
      using enum ReadStream::Copy;
      const auto copy = fed_.empty() ? kNotCached : stream_->CopyIfCached(fed_.front(), place);
      if (copy == kNotCached) break;
      if (copy == kDone) {
        taken.bytes += block_size;
        blocks[taken.count++] = fed_.front();
      }
      fed_.pop_front();
    }
    return taken;
  }

  // Blocks that it holds beyond those which its look-ahead needs. Negative if it lacks some.
  double surplus() const {
    const auto held = static_cast<double>(fed_.size() + ready_.size());
    return stream_ ? held + static_cast<double>(stream_->queued() + 1) - stream_->distance() : held;
  }

  // The file may have been rewritten, resized or replaced, so the next read opens it anew.
  void Reset() {
    fed_.clear();
    ready_.clear();
    earlier_ = stats();
    ++earlier_.resets;
    stream_.reset();
  }

  uint64_t pool_bytes() const {
    return uint64_t{options_.pool_pages} * options_.storage.block_size;
  }
  const ReadStreamStats& stats() const { return stream_ ? stream_->stats() : earlier_; }

 private:
  struct ReadyPage {
    BlockNumber block;
    size_t bytes;
  };

  void Open() {
    pool_.reset();
    FileStorageOptions storage = options_.storage;
    std::error_code left_to_open;
    storage.partial_last_block = true;
    storage.split_files = storage.block_size == kBlockSize &&
                          std::filesystem::file_size(options_.path, left_to_open) ==
                              uint64_t{kBlocksPerFile} * kBlockSize;
    PageFile& file = file_.emplace(options_.path, storage);
    BufferPool& pool = pool_.emplace(file.storage(), std::max(options_.pool_pages, 1U),
                                     StreamFrames(storage.direct));
    stream_.emplace(pool, file.id(), [this] { return NextBlock(); }, options_.stream, earlier_);
  }

  BlockRequest NextBlock() {
    if (fed_.empty()) return {afterwards_};
    const BlockNumber block = fed_.front();
    fed_.pop_front();
    return {BlockRequest::Kind::kBlock, block};
  }

  const FileStreamOptions options_;
  std::deque<BlockNumber> fed_;
  BlockRequest::Kind afterwards_ = BlockRequest::Kind::kYield;
  std::optional<PageFile> file_;
  std::optional<BufferPool> pool_;
  std::optional<ReadStream> stream_;
  // What Read has left for Take.
  std::deque<ReadyPage> ready_;
  ByteBuffer ready_bytes_;
  size_t taken_bytes_ = 0;
  // The figures up to the last reset.
  ReadStreamStats earlier_;
};

WALAHEAD_BINDING(openStream) {
  const Fields fields(info[0]);
  const auto path = fields.Get<std::string>("path");
  ReadStreamOptions options{.skips_repeats = fields.Get<bool>("skipRepeats"), .name = path};
  fields.Read("ioConcurrency", options.io_concurrency);
  FileStorageOptions storage = StreamStorageOptions(
      ToEngineKind(fields), fields.Get<bool>("direct"), options.io_concurrency);
  storage.block_size = fields.Get<uint32_t>("blockSize");
  if (fields.Get<bool>("checksums") && storage.block_size == kBlockSize) {
    options.verify = [path](Bytes page, BlockNumber block) {
      VerifyPage(PageBytes(page), {path, block}, true);
    };
  }
  const auto pool_pages = fields.Get<uint32_t>("poolPages");
  return MakeHandle(
      info.Env(),
      std::make_shared<FileStream>(FileStreamOptions{path, storage, pool_pages, options}),
      kUnreadBytes);
}

WALAHEAD_BINDING(feedStream) {
  using Kind = BlockRequest::Kind;
  const auto state = FromJs<std::string>(info[2], "state");
  const Kind more = state == "paused" ? Kind::kPause : Kind::kYield;
  FromHandle<FileStream>(info[0])->Feed(ElementsOf<uint32_t>(info[1], "blocks"),
                                        state == "ended" ? Kind::kEnd : more);
  return info.Env().Undefined();
}

WALAHEAD_BINDING(readPages) {
  auto stream = FromHandle<FileStream>(info[0]);
  const auto count = FromJs<uint16_t>(info[1], "count");
  ResizeHandle(info[0], stream->pool_bytes() + kThreadBytes);
  return StartJob(
      info.Env(), [stream = std::move(stream), count](Task&) { return stream->Read(count); },
      [](Napi::Env, bool has_pages) { return has_pages; });
}

WALAHEAD_BINDING(takePages) {
  const auto stream = FromHandle<FileStream>(info[0]);
  const FileStream::Taken taken =
      stream->Take(std::as_writable_bytes(ElementsOf<uint8_t>(info[1], "into")),
                   ElementsOf<uint32_t>(info[2], "blocks"));
  return JsObject(info.Env())
      .Set("count", taken.count)
      .Set("bytes", taken.bytes)
      .Set("surplus", stream->surplus());
}

WALAHEAD_BINDING(resetStream) {
  FromHandle<FileStream>(info[0])->Reset();
  return info.Env().Undefined();
}

WALAHEAD_BINDING(streamStats) {
  return StreamStatsToJs(info.Env(), FromHandle<FileStream>(info[0])->stats());
}

}  // namespace
}  // namespace walahead::addon
