// Index scans and joins over real files.
#include "walahead/index/index_scan.h"

#include "addon/runtime.h"
#include "addon/stream_options.h"
#include "base/clock.h"
#include "walahead/index/index_join.h"

namespace walahead::addon {
namespace {

// One batch of rows for JavaScript ends at either limit.
constexpr size_t kBatchRows = 32768;
constexpr size_t kBatchPages = 128;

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
  fields.Read("warmIndex", options.index_is_warm);
  fields.Read("indexOnly", options.index_only);
  fields.Read("visibility", options.judge_visibility);
  fields.Read("pgdata", options.pgdata);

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

struct JoinRequest {
  IndexScanOptions inner;
  JoinOptions options;
};

std::optional<JoinRequest> ToJoinRequest(Napi::Value value) {
  if (value.IsUndefined()) return std::nullopt;
  const Fields fields(value);
  JoinRequest join{.inner = ToScanOptions(Fields(fields["inner"]))};
  join.inner.revisits = true;
  const auto method = fields.Get<std::string>("method");
  if (method == "nested-loop") join.options.method = JoinMethod::kNestedLoop;
  if (method == "anti") join.options.method = JoinMethod::kAnti;
  fields.Read("innerUnique", join.options.inner_unique);
  fields.Read("innerLimit", join.options.inner_limit);
  return join;
}

// IndexRows in lib/core/bindings/index-scan.ts.
struct Rows {
  std::vector<uint32_t> blocks;
  std::vector<uint16_t> offsets;
  std::vector<int64_t> keys;
  std::vector<uint8_t> nulls;
  std::vector<uint8_t> pages;
  std::vector<uint32_t> page_starts;

  bool full() const {
    return blocks.size() >= kBatchRows || pages.size() >= kBatchPages * kBlockSize;
  }
};

Napi::Value RowsToJs(Napi::Env env, const Rows& rows) {
  JsObject object(env);
  object.Set("blocks", ToTypedArray<uint32_t>(env, rows.blocks))
      .Set("offsets", ToTypedArray<uint16_t>(env, rows.offsets));
  if (!rows.keys.empty()) {
    object.Set("keys", ToTypedArray<int64_t>(env, rows.keys))
        .Set("nulls", ToTypedArray<uint8_t>(env, rows.nulls));
  }
  if (!rows.pages.empty()) {
    object.Set("pages", ToTypedArray<uint8_t>(env, rows.pages))
        .Set("pageStarts", ToTypedArray<uint32_t>(env, rows.page_starts));
  }
  return object;
}

struct Figures {
  uint64_t rows;
  double seconds;
  IndexScanStats outer;
  std::optional<IndexScanStats> inner;
};

Napi::Value ScanStatsToJs(Napi::Env env, const IndexScanStats& stats, double seconds) {
  return JsObject(env)
      .Set("rows", stats.rows)
      .Set("heapFetches", stats.heap_fetches)
      .Set("heapReads", stats.heap.pages_read)
      .Set("heapHits", stats.heap.hits)
      .Set("indexReads", stats.index.pages_read)
      .Set("indexHits", stats.index.hits)
      .Set("visibilityMapReads", stats.map_pages_read)
      .Set("seconds", seconds)
      .Set("ioWaitSeconds", stats.wait_seconds)
      .Set("prefetch", StreamStatsToJs(env, stats.heap));
}

// A ScanResult or a JoinResult.
Napi::Value FiguresToJs(Napi::Env env, const Figures& figures) {
  const Napi::Value outer = ScanStatsToJs(env, figures.outer, figures.seconds);
  if (!figures.inner) return outer;
  return JsObject(env)
      .Set("rows", figures.rows)
      .Set("restores", figures.inner->restores)
      .Set("rescans", figures.inner->rescans)
      .Set("seconds", figures.seconds)
      .Set("ioWaitSeconds", figures.outer.wait_seconds + figures.inner->wait_seconds)
      .Set("outer", outer)
      .Set("inner", ScanStatsToJs(env, *figures.inner, figures.seconds));
}

// What one job gives. A scan by itself is the outer side. The last batch also has the figures.
struct RowBatch {
  Rows outer;
  Rows inner;
  std::optional<Figures> figures;
};

Napi::Value RowBatchToJs(Napi::Env env, const RowBatch& batch) {
  return JsObject(env)
      .Set("outer", RowsToJs(env, batch.outer))
      .Set("inner", batch.inner.blocks.empty() ? env.Undefined() : RowsToJs(env, batch.inner))
      .Set("result", batch.figures ? FiguresToJs(env, *batch.figures) : env.Undefined());
}

// A scan or a join that runs as a series of jobs. The first of them opens the files.
class ScanSession {
 public:
  explicit ScanSession(const Fields& fields)
      : options_(ToScanOptions(fields)),
        join_request_(ToJoinRequest(fields["join"])),
        limit_(fields.Get<std::optional<uint64_t>>("limit").value_or(UINT64_MAX)),
        wants_rows_(fields.Get<bool>("rows")),
        wants_pages_(fields.Get<bool>("pages")) {}

  const std::shared_ptr<Task>& task() const { return task_; }

  RowBatch Continue() {
    if (!outer_) Open();
    RowBatch batch;
    while (!batch.outer.full() && !batch.inner.full()) {
      task_->ThrowIfCancelled();
      const IndexJoin::Pair pair = rows_ < limit_ ? NextPair() : IndexJoin::Pair{};
      if (pair.outer == nullptr) {
        batch.figures = {rows_, MonotonicSeconds() - started_, outer_->stats(),
                         inner_ ? std::optional(inner_->stats()) : std::nullopt};
        break;
      }
      ++rows_;
      if (!wants_rows_) continue;
      Append(*pair.outer, batch.outer);
      if (pair.inner != nullptr) Append(*pair.inner, batch.inner);
    }
    return batch;
  }

 private:
  void Open() {
    started_ = MonotonicSeconds();
    auto outer = std::make_unique<IndexScan>(options_, *task_);
    if (join_request_) {
      inner_ = std::make_unique<IndexScan>(join_request_->inner, *task_);
      join_ = IndexJoin::Make(*outer, *inner_, join_request_->options);
    }
    outer_ = std::move(outer);
  }

  IndexJoin::Pair NextPair() {
    return join_ ? join_->Next() : IndexJoin::Pair{outer_->Next(options_.btree.direction)};
  }

  void Append(const IndexScan::Row& row, Rows& rows) const {
    if (wants_pages_ && row.page != nullptr) {
      if (rows.blocks.empty() || rows.blocks.back() != row.tid.block) {
        const auto* page = reinterpret_cast<const uint8_t*>(row.page);
        rows.pages.insert(rows.pages.end(), page, page + kBlockSize);
      }
      rows.page_starts.push_back(rows.pages.size() - kBlockSize);
    }
    rows.blocks.push_back(row.tid.block);
    rows.offsets.push_back(row.tid.offset);
    if (options_.btree.key_type != KeyType::kOpaque) {
      rows.keys.push_back(row.key.value_or(0));
      rows.nulls.push_back(row.key ? 0 : 1);
    }
  }

  const IndexScanOptions options_;
  const std::optional<JoinRequest> join_request_;
  const uint64_t limit_;
  const bool wants_rows_;
  const bool wants_pages_;
  const std::shared_ptr<Task> task_ = std::make_shared<Task>();
  std::unique_ptr<IndexScan> outer_;
  std::unique_ptr<IndexScan> inner_;
  std::unique_ptr<IndexJoin> join_;
  uint64_t rows_ = 0;
  double started_ = 0;
};

WALAHEAD_BINDING(openScan) {
  return MakeHandle(info.Env(), std::make_shared<ScanSession>(Fields(info[0])));
}

WALAHEAD_BINDING(continueScan) {
  auto session = FromHandle<ScanSession>(info[0]);
  const std::shared_ptr<Task> task = session->task();
  return StartJob(
      info.Env(), [session = std::move(session)](Task&) { return session->Continue(); },
      RowBatchToJs, task);
}

}  // namespace
}  // namespace walahead::addon
