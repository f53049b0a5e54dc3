// Index scans and merge joins over real files.
#include "index/index_scan.h"

#include "addon/bindings.h"
#include "addon/runtime.h"
#include "addon/stream_options.h"
#include "base/clock.h"
#include "index/merge_join.h"

namespace walahead::addon {
namespace {

// One batch of rows for JavaScript ends at either limit.
constexpr size_t kBatchRows = 32768;
constexpr size_t kBatchPages = 128;
// Rows between two looks at the task, which take a lock.
constexpr uint64_t kProgressRows = 256;

int64_t ToKey(Napi::Value value, int64_t fallback) {
  if (value.IsUndefined()) return fallback;
  bool exact = false;
  const int64_t key = value.IsBigInt() ? value.As<Napi::BigInt>().Int64Value(&exact) : 0;
  Require(exact, value.Env(), "a key", "a bigint of 64 bits");
  return key;
}

IndexScanOptions ToScanOptions(const Fields& fields) {
  IndexScanOptions options{.index_path = fields.Get<std::string>("index"),
                           .heap_path = fields.Get<std::string>("heap"),
                           .engine = ToEngineKind(fields)};
  fields.Read("poolPages", options.pool_pages);
  fields.Read("ioConcurrency", options.io_concurrency);
  fields.Read("limitHint", options.limit_hint);
  fields.Read("yield", options.yield);

  BtreeOptions& btree = options.btree;
  fields.Read("includeDead", btree.include_dead);
  fields.Read("checksums", btree.checksums);
  fields.Read("direct", btree.direct);
  if (fields.Get<bool>("backward")) btree.direction = Direction::kBackward;
  const auto key_type = fields.Get<std::optional<std::string>>("keyType");
  if (key_type == "int2") btree.key_type = KeyType::kInt2;
  if (key_type == "int4") btree.key_type = KeyType::kInt4;
  if (key_type == "int8") btree.key_type = KeyType::kInt8;
  if (!fields["min"].IsUndefined() || !fields["max"].IsUndefined()) {
    btree.range = {ToKey(fields["min"], KeyRange().min), ToKey(fields["max"], KeyRange().max)};
  }
  return options;
}

struct Figures {
  uint64_t rows;
  uint64_t index_reads;
  ReadStreamStats stream;
  double seconds;
};

Figures FiguresOf(const IndexScan& scan, double started) {
  return {scan.rows(), scan.index().pages_read(), scan.stats(), MonotonicSeconds() - started};
}

Napi::Value FiguresToJs(Napi::Env env, const Figures& figures) {
  return JsObject(env)
      .Set("rows", figures.rows)
      .Set("heapReads", figures.stream.pages_read)
      .Set("indexReads", figures.index_reads)
      .Set("seconds", figures.seconds)
      .Set("prefetch", StreamStatsToJs(env, figures.stream));
}

// IndexRows in lib/core/bindings/index-scan.ts. The last batch also has the figures.
struct RowBatch {
  std::vector<uint32_t> blocks;
  std::vector<uint16_t> offsets;
  std::vector<int64_t> keys;
  std::vector<uint8_t> nulls;
  std::vector<uint8_t> pages;
  std::vector<uint32_t> page_starts;
  std::optional<Figures> figures;
};

Napi::Value RowBatchToJs(Napi::Env env, const RowBatch& batch) {
  JsObject rows(env);
  rows.Set("blocks", ToTypedArray<uint32_t>(env, batch.blocks))
      .Set("offsets", ToTypedArray<uint16_t>(env, batch.offsets));
  if (!batch.keys.empty()) {
    rows.Set("keys", ToTypedArray<int64_t>(env, batch.keys))
        .Set("nulls", ToTypedArray<uint8_t>(env, batch.nulls));
  }
  if (!batch.pages.empty()) {
    rows.Set("pages", ToTypedArray<uint8_t>(env, batch.pages))
        .Set("pageStarts", ToTypedArray<uint32_t>(env, batch.page_starts));
  }
  return JsObject(env)
      .Set("rows", rows)
      .Set("result", batch.figures ? FiguresToJs(env, *batch.figures) : env.Undefined());
}

// A scan that runs as a series of jobs. The first of them opens the files.
class ScanSession {
 public:
  explicit ScanSession(const Fields& fields)
      : options_(ToScanOptions(fields)),
        limit_(fields.Get<std::optional<uint64_t>>("limit").value_or(UINT64_MAX)),
        wants_rows_(fields.Get<bool>("rows")),
        wants_pages_(fields.Get<bool>("pages")) {}

  const std::shared_ptr<Task>& task() const { return task_; }

  RowBatch Continue() {
    if (!scan_) {
      started_ = MonotonicSeconds();
      scan_.emplace(options_, *task_);
      task_->Note("opened the index ", options_.index_path, ", of ", scan_->index().blocks(),
                  " pages, and the table ", options_.heap_path, "; up to ", options_.io_concurrency,
                  " reads will be started ahead");
      task_->Begin("scanning", scan_->index().blocks());
    }
    RowBatch batch;
    while (batch.blocks.size() < kBatchRows && batch.pages.size() < kBatchPages * kBlockSize) {
      if (scan_->rows() % kProgressRows == 0) task_->Advance(scan_->index().pages_read());
      const IndexScan::Row* row =
          scan_->rows() < limit_ ? scan_->Next(options_.btree.direction) : nullptr;
      if (row == nullptr) {
        batch.figures = FiguresOf(*scan_, started_);
        break;
      }
      CheckLinePointer(*row);
      if (wants_rows_) Append(*row, batch);
    }
    return batch;
  }

 private:
  // No error, since it is the normal state of a running server's files.
  void CheckLinePointer(const IndexScan::Row& row) {
    const unsigned present = DataPageHeader(PageBytes(row.page, kBlockSize)).line_pointers();
    if (row.tid.offset <= present || std::exchange(warned_, true)) return;
    task_->Warn(Concat(options_.heap_path, ", block ", row.tid.block, ": the index points at item ",
                       row.tid.offset, ", but the page has ", present,
                       ". Check that this is the index's table, and checkpoint a running server."));
  }

  void Append(const IndexScan::Row& row, RowBatch& batch) const {
    if (wants_pages_) {
      if (batch.blocks.empty() || batch.blocks.back() != row.tid.block) {
        const auto* page = reinterpret_cast<const uint8_t*>(row.page);
        batch.pages.insert(batch.pages.end(), page, page + kBlockSize);
      }
      batch.page_starts.push_back(batch.pages.size() - kBlockSize);
    }
    batch.blocks.push_back(row.tid.block);
    batch.offsets.push_back(row.tid.offset);
    if (options_.btree.key_type != KeyType::kOpaque) {
      batch.keys.push_back(row.key.value_or(0));
      batch.nulls.push_back(row.key ? 0 : 1);
    }
  }

  const IndexScanOptions options_;
  const uint64_t limit_;
  const bool wants_rows_;
  const bool wants_pages_;
  const std::shared_ptr<Task> task_ = std::make_shared<Task>();
  std::optional<IndexScan> scan_;
  double started_ = 0;
  bool warned_ = false;
};

Napi::Value OpenScan(const Napi::CallbackInfo& info) {
  return MakeHandle(info.Env(), std::make_shared<ScanSession>(Fields(info[0])));
}

Napi::Value ContinueScan(const Napi::CallbackInfo& info) {
  auto session = FromHandle<ScanSession>(info[0]);
  const std::shared_ptr<Task> task = session->task();
  return StartJob(
      info.Env(), [session = std::move(session)](Task&) { return session->Continue(); },
      RowBatchToJs, task);
}

struct JoinFigures {
  uint64_t rows;
  Figures outer;
  Figures inner;
};

Napi::Value StartMergeJoin(const Napi::CallbackInfo& info) {
  const auto join = [outer_options = ToScanOptions(Fields(info[0])),
                     inner_options = ToScanOptions(Fields(info[1]))](Task& task) {
    const double started = MonotonicSeconds();
    IndexScan outer(outer_options, task);
    IndexScan inner(inner_options, task);
    uint64_t rows = 0;
    MergeJoin(outer, inner, [&](const IndexScan::Row&, const IndexScan::Row&) {
      task.ThrowIfCancelled();
      ++rows;
    });
    return JoinFigures{rows, FiguresOf(outer, started), FiguresOf(inner, started)};
  };
  return StartJob(info.Env(), join, [](Napi::Env env, const JoinFigures& figures) {
    return JsObject(env)
        .Set("rows", figures.rows)
        .Set("seconds", figures.inner.seconds)
        .Set("outer", FiguresToJs(env, figures.outer))
        .Set("inner", FiguresToJs(env, figures.inner));
  });
}

}  // namespace

void ExportIndexScan(Napi::Object exports) {
  Export(exports, "openScan", OpenScan);
  Export(exports, "continueScan", ContinueScan);
  Export(exports, "mergeJoin", StartMergeJoin);
}

}  // namespace walahead::addon
