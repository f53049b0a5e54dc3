#include "replay/simulation.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace walahead {
namespace {

// Round figures for one core of a current server; docs/analyze-and-replay.md states them too. They
// decide only how long redo takes when the disk keeps up.
constexpr double kRecordSeconds = 0.5e-6;
constexpr double kWalByteSeconds = 1e-9;
constexpr SystemCosts kSystemCosts{.page = 5e-6, .request = 5e-6, .advice = 1e-6};

DiskModel DiskOf(const Scenario& scenario) {
  DiskModel disk = scenario.disk;
  disk.costs = {kSystemCosts.page * scenario.cpu_scale, kSystemCosts.request * scenario.cpu_scale,
                kSystemCosts.advice * scenario.cpu_scale};
  disk.outside_prefetcher = scenario.policy.starts_with("merged");
  return disk;
}

std::vector<RelationReads> MostWasteful(const std::map<Relation, ReadAccount>& accounts) {
  std::vector<RelationReads> relations;
  for (const auto& [relation, account] : accounts) {
    if (account.wasted().blocks > 0) relations.push_back({relation, account});
  }
  std::ranges::sort(relations, std::greater(), [](const RelationReads& each) {
    const ReadCount wasted = each.account.wasted();
    return std::tuple(wasted.reads, wasted.blocks, each.relation);
  });
  relations.resize(std::min(relations.size(), Prediction::kMaxRelations));
  return relations;
}

}  // namespace

Simulation::Simulation(const Scenario& scenario, const Survey& survey, FileSizes sizes,
                       const WalOpener& open_wal, Task& task, std::vector<Decision>* decisions)
    : survey_(survey),
      cpu_scale_(scenario.cpu_scale),
      reads_along_wal_(Prediction::kStretches),
      disk_(DiskOf(scenario), survey.files(), std::move(sizes),
            {[this] { return BusySeconds(); }, [this] { CountRequest(); }}),
      pool_(disk_, scenario.server.shared_buffers, BufferPool::Frames::kNone),
      redo_(pool_, task) {
  PrefetcherSettings prefetcher = scenario.server.ForPrefetcher(survey.info().version);
  prefetcher.decisions = decisions;
  pool_.Reserve(survey.touched_pages());
  policy_ = NamedPolicy(scenario.policy)({redo_, prefetcher, scenario.planner, open_wal});
}

double Simulation::BusySeconds() const {
  const RedoProgress& done = redo_.progress();
  return cpu_scale_ * (static_cast<double>(done.records) * kRecordSeconds +
                       static_cast<double>(done.wal_bytes) * kWalByteSeconds);
}

void Simulation::CountRequest() {
  const Lsn start = survey_.start();
  const uint64_t stretch_bytes = (survey_.same_range().end - start) / Prediction::kStretches + 1;
  const uint64_t stretch = (std::max(redo_.progress().lsn, start) - start) / stretch_bytes;
  ++reads_along_wal_[std::min<uint64_t>(stretch, Prediction::kStretches - 1)];
}

Prediction Simulation::Finish() {
  policy_->Finish();
  if (redo_.progress().records != survey_.records()) {
    throw Error(ErrorCode::kWalMissing, "the WAL after ",
                FormatLsn(std::max(redo_.progress().lsn, survey_.start())),
                " has gone since it was first read. A running server recycles its segments, so "
                "analyze a shorter range, a copy or a trace.");
  }
  Prediction prediction{.counters = policy_->counters(),
                        .account = {.total = {disk_.xact_reads(), disk_.xact_reads()}},
                        .reads_along_wal = reads_along_wal_,
                        .seconds = disk_.Now(),
                        .wait_seconds = disk_.wait_seconds(),
                        .backlog_seconds = std::max(disk_.drained() - disk_.Now(), 0.0)};
  std::map<Relation, ReadAccount> by_relation;
  const std::vector<ReadAccount>& accounts = disk_.CloseAccounts();
  for (FileId file = 0; file < accounts.size(); ++file) {
    prediction.account += accounts[file];
    by_relation[disk_.files()[file].relation] += accounts[file];
  }
  prediction.relations = MostWasteful(by_relation);
  return prediction;
}

}  // namespace walahead
