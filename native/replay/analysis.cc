#include "walahead/replay/analysis.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>

#include "replay/simulation.h"

namespace walahead {
namespace {

// An analysis may run on a database host, which has better uses for the rest of its cores.
constexpr size_t kMaxThreads = 4;

class KeptSource final : public RecordSource {
 public:
  KeptSource(std::span<const BatchPtr> batches, const Survey& survey)
      : batches_(batches), survey_(survey) {}

  const SourceInfo& info() const override { return survey_.info(); }
  BatchPtr Next() override { return next_ < batches_.size() ? batches_[next_++] : nullptr; }
  const EndOfWal& end() const override { return survey_.end(); }

 private:
  const std::span<const BatchPtr> batches_;
  const Survey& survey_;
  size_t next_ = 0;
};

SourceOptions WithDecodeThreads(SourceOptions wal) {
  wal.threads = DefaultDecodeThreads();
  return wal;
}

}  // namespace

void Analysis::Kept::Add(const RecordBatch& batch) {
  const uint64_t bytes = std::span(batch.records).size_bytes() +
                         std::span(batch.refs).size_bytes() + std::span(batch.effects).size_bytes();
  if (bytes > room) {
    room = 0;
    batches.clear();
    return;
  }
  room -= bytes;
  auto copy = std::make_shared<RecordBatch>();
  copy->version = batch.version;
  copy->records = batch.records;
  for (Record& record : copy->records) record.main_offset = record.main_length = 0;
  copy->refs = batch.refs;
  copy->effects = batch.effects;
  for (BlockRef& ref : copy->refs)
    ref.flags &= ~(BlockRef::kImagePresent | BlockRef::kImageExpanded);
  batches.push_back(std::move(copy));
}

Analysis::Analysis(SourceOptions wal, Task& task, uint64_t max_kept_bytes,
                   const std::function<void(const RecordBatch&)>& observe)
    : task_(task),
      kept_{max_kept_bytes},
      survey_(WithDecodeThreads(std::move(wal)), task,
              [&](const RecordBatch& batch) {
                kept_.Add(batch);
                if (observe) observe(batch);
              }),
      sizes_{survey_.Sizes(SizeGuess::kStart), survey_.Sizes(SizeGuess::kGrown)} {}

std::unique_ptr<RecordSource> Analysis::OpenWal() const {
  if (!kept_.batches.empty()) return std::make_unique<KeptSource>(kept_.batches, survey_);
  SourceOptions wal = survey_.same_range();
  wal.detail = Detail::kEffects;
  wal.threads = 0;
  return OpenSource(wal, task_);
}

std::unique_ptr<Simulation> Analysis::Simulate(const Scenario& scenario,
                                               std::vector<Decision>* decisions) const {
  return std::make_unique<Simulation>(
      scenario, survey_, sizes_[static_cast<size_t>(scenario.size_guess)],
      [this] { return OpenWal(); }, task_, decisions);
}

void Analysis::RunTogether(std::span<const Scenario> scenarios, std::span<Prediction> predictions,
                           const std::function<void(uint64_t)>& on_records) const {
  std::vector<std::unique_ptr<Simulation>> simulations;
  for (const Scenario& scenario : scenarios) simulations.push_back(Simulate(scenario));
  const std::unique_ptr<RecordSource> source = OpenWal();
  while (const BatchPtr batch = source->Next()) {
    for (const auto& simulation : simulations) simulation->Feed(batch);
    on_records(batch->records.size() * simulations.size());
  }
  for (size_t i = 0; i < simulations.size(); ++i) predictions[i] = simulations[i]->Finish();
}

std::vector<Prediction> Analysis::Predict(std::span<const Scenario> scenarios) const {
  std::vector<Prediction> predictions(scenarios.size());
  if (scenarios.empty()) return predictions;
  const size_t threads = std::min({size_t{AvailableCores()}, kMaxThreads, scenarios.size()});
  // Alone, a scenario has the processor's caches to itself; together, they share a decoding.
  const size_t group = kept_.batches.empty() ? (scenarios.size() + threads - 1) / threads : 1;

  task_.Begin("modelling recovery", survey_.records() * scenarios.size());
  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> done = 0;
  const auto work = [&] {
    for (size_t first = 0; (first = next.fetch_add(group)) < scenarios.size();) {
      const size_t count = std::min(group, scenarios.size() - first);
      RunTogether(scenarios.subspan(first, count), std::span(predictions).subspan(first, count),
                  [&](uint64_t records) { task_.Advance(done += records); });
    }
  };
  // These wait for their threads when they are destroyed, so an exception leaves none behind.
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  return predictions;
}

std::vector<Decision> DecisionReader::Next() {
  while (decisions_.empty() && simulation_) {
    if (const BatchPtr batch = source_->Next()) {
      simulation_->Feed(batch);
    } else {
      std::exchange(simulation_, nullptr)->Finish();
    }
  }
  return std::exchange(decisions_, {});
}

}  // namespace walahead
