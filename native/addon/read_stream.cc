// The read stream over any file. It runs on a job's thread, which cannot call JavaScript, so each
// call brings along the block numbers that the caller's function has given since the last.
#include "walahead/index/read_stream.h"

#include "addon/runtime.h"
#include "addon/stream_options.h"
#include "walahead/index/page_file.h"

namespace walahead::addon {
namespace {

struct Pages {
  std::vector<BlockNumber> blocks;
  std::vector<uint8_t> bytes;
  // How many more block numbers the stream could use for its look-ahead.
  size_t wanted = 0;
};

struct FileStreamOptions {
  std::string path;
  FileStorageOptions storage;
  uint32_t pool_pages;
  ReadStreamOptions stream;
};

class FileStream {
 public:
  explicit FileStream(FileStreamOptions options) : options_(std::move(options)) { Open(); }

  void Feed(const std::vector<BlockNumber>& blocks, BlockRequest::Kind afterwards) {
    fed_.insert(fed_.end(), blocks.begin(), blocks.end());
    afterwards_ = afterwards;
    if (stream_ && (!blocks.empty() || afterwards != BlockRequest::Kind::kPause)) stream_->Resume();
  }

  Pages Read(size_t count) {
    if (!stream_) Open();
    Pages pages;
    try {
      while (pages.blocks.size() < count) {
        const std::optional<ReadStream::Page> page = stream_->Next();
        if (!page) break;
        const auto* bytes = reinterpret_cast<const uint8_t*>(page->bytes.data());
        pages.bytes.insert(pages.bytes.end(), bytes, bytes + kBlockSize);
        pages.blocks.push_back(page->block);
      }
    } catch (const Error&) {
      // The pages before a bad one are delivered, and the next call meets the error again.
      if (pages.blocks.empty()) throw;
    }
    const size_t have = fed_.size() + stream_->queued();
    pages.wanted = stream_->distance() - std::min<size_t>(stream_->distance(), have);
    return pages;
  }

  // The file may have been rewritten, resized or replaced, so the next read opens it anew.
  void Reset() {
    fed_.clear();
    earlier_ = stats();
    ++earlier_.resets;
    stream_.reset();
  }

  const ReadStreamStats& stats() const { return stream_ ? stream_->stats() : earlier_; }

 private:
  void Open() {
    pool_.reset();
    PageFile& file = file_.emplace(options_.path, options_.storage);
    BufferPool& pool = pool_.emplace(file.storage(), std::max(options_.pool_pages, 1U),
                                     StreamFrames(options_.storage.direct));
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
  // The figures up to the last reset.
  ReadStreamStats earlier_;
};

// Each page gets a buffer of its own, so that the caller can keep or transfer it alone.
Napi::Value PagesToJs(Napi::Env env, const Pages& pages) {
  std::span<const uint8_t> rest = pages.bytes;
  const auto next_page = [&](Napi::Env, BlockNumber block) {
    const auto page = std::exchange(rest, rest.subspan(kBlockSize)).first(kBlockSize);
    return JsObject(env).Set("block", block).Set("data", ToTypedArray<uint8_t>(env, page));
  };
  return JsObject(env)
      .Set("pages", ToJsArray(env, pages.blocks, next_page))
      .Set("wanted", pages.wanted);
}

WALAHEAD_BINDING(openStream) {
  const Fields fields(info[0]);
  const auto path = fields.Get<std::string>("path");
  ReadStreamOptions options{.name = path};
  fields.Read("ioConcurrency", options.io_concurrency);
  if (fields.Get<bool>("checksums")) {
    options.verify = [path](PageBytes page, BlockNumber block) {
      VerifyPage(page, {path, block}, true);
    };
  }
  const FileStorageOptions storage = StreamStorageOptions(
      ToEngineKind(fields), fields.Get<bool>("direct"), options.io_concurrency);
  const auto pool_pages = fields.Get<uint32_t>("poolPages");
  return MakeHandle(
      info.Env(),
      std::make_shared<FileStream>(FileStreamOptions{path, storage, pool_pages, options}),
      uint64_t{pool_pages} * kBlockSize + kThreadBytes);
}

WALAHEAD_BINDING(readPages) {
  using Kind = BlockRequest::Kind;
  auto stream = FromHandle<FileStream>(info[0]);
  const auto state = FromJs<std::string>(info[2], "state");
  const auto count = FromJs<uint16_t>(info[3], "count");
  const Kind more = state == "paused" ? Kind::kPause : Kind::kYield;
  stream->Feed(FromJs<std::vector<BlockNumber>>(info[1], "blocks"),
               state == "ended" ? Kind::kEnd : more);
  return StartJob(
      info.Env(), [stream = std::move(stream), count](Task&) { return stream->Read(count); },
      PagesToJs);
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
