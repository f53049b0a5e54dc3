#include "walahead/replay/survey.h"

#include <algorithm>
#include <set>

#include "walahead/storage/page_set.h"

namespace walahead {

class Survey::Collector {
 public:
  explicit Collector(Survey& survey) : survey_(survey) {}

  const PageSet& pages() const { return pages_; }

  void Add(const RecordBatch& batch) {
    for (const Record& record : batch.records) {
      for (const Effect& effect : batch.EffectsOf(record)) {
        if (effect.touches_page()) {
          Touch({effect.relation, effect.fork}, effect.block, effect.kind == EffectKind::kInit);
        } else {
          Reshape(effect);
        }
      }
      // The server prefetches even a page that its redo then ignores.
      if (record.effect_count >= record.ref_count) continue;
      for (const BlockRef& ref : batch.RefsOf(record))
        Touch({ref.relation, ref.fork}, ref.block, false);
    }
  }

 private:
  FileId Intern(const RelationFork& fork) {
    const FileId file = survey_.files_.Intern(fork);
    if (file == survey_.evidence_.size()) [[unlikely]] {
      survey_.evidence_.push_back({.copied = copied_databases_.contains(fork.relation.database)});
    }
    return file;
  }

  void Touch(const RelationFork& fork, BlockNumber block, bool initialises) {
    const FileId file = Intern(fork);
    if (!pages_.Insert({file, block})) return;
    Evidence& evidence = survey_.evidence_[file];
    evidence.touched = std::max(evidence.touched, block + 1);
    if (!initialises && block < evidence.remade_from)
      evidence.existing = std::max(evidence.existing, block + 1);
  }

  void Reshape(const Effect& effect) {
    if (effect.kind == EffectKind::kCopyDatabase)
      copied_databases_.insert(effect.relation.database);
    if (effect.kind != EffectKind::kCreate && effect.kind != EffectKind::kTruncate) return;
    Evidence& evidence = survey_.evidence_[Intern({effect.relation, effect.fork})];
    evidence.remade_from = std::min(evidence.remade_from, effect.block);
    if (effect.kind == EffectKind::kCreate && evidence.touched == 0) evidence.created = true;
  }

  Survey& survey_;
  PageSet pages_;
  std::set<Oid> copied_databases_;
};

Survey::Survey(SourceOptions options, Task& task,
               const std::function<void(const RecordBatch&)>& observe)
    : options_(std::move(options)) {
  SourceOptions first_pass = options_;
  options_.landmarks = nullptr;
  first_pass.detail = Detail::kEffects;
  const std::unique_ptr<RecordSource> source = OpenSource(first_pass, task);
  Collector collector(*this);
  ForEachBatch(*source, task, "reading the WAL", [&](const BatchPtr& batch) {
    if (records_ == 0) options_.start = batch->records.front().lsn;
    options_.end = batch->records.back().end;
    records_ += batch->records.size();
    collector.Add(*batch);
    if (observe) observe(*batch);
  });
  if (records_ == 0) {
    throw Error(ErrorCode::kNotFound,
                Spelled("there is no record in the range. Check --start and --end."));
  }
  info_ = source->info();
  end_ = source->end();
  touched_ = collector.pages().Extents();
  touched_pages_ = collector.pages().size();
}

void Survey::RequireAllRead(uint64_t records, Lsn last) const {
  if (records == records_) return;
  throw Error(ErrorCode::kWalMissing, "the WAL after ", FormatLsn(std::max(last, start())),
              " has gone since it was first read. A running server recycles its segments, so "
              "use a shorter range, a copy or a trace.");
}

// A map is made when it is first needed, so it was there only if its relation had pages.
BlockNumber Survey::SizeAtStart(FileId file) const {
  const auto main = files_.Find({files_[file].relation, Fork::kMain});
  return main && evidence_[*main].existing == 0 ? 0 : evidence_[file].existing;
}

FileSizes Survey::Sizes(SizeGuess guess) const {
  FileSizes sizes(files_.size());
  for (FileId file = 0; file < files_.size(); ++file) {
    const Evidence& evidence = evidence_[file];
    if (sizes_known()) {
      sizes[file] = info_.sizes(files_[file]);
      if (!sizes[file] && evidence.copied && !evidence.created) sizes[file] = SizeAtStart(file);
    } else if (guess == SizeGuess::kGrown) {
      sizes[file] = evidence.touched;
    } else if (!evidence.created) {
      sizes[file] = SizeAtStart(file);
    }
  }
  return sizes;
}

}  // namespace walahead
