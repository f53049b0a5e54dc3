#include "replay/simulation.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace walahead {
namespace {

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
                       ModelledServer::WalOpener open_wal, Task& task,
                       std::vector<Decision>* decisions)
    : survey_(survey),
      reads_along_wal_(Prediction::kStretches),
      server_(scenario,
              {survey.info(),
               survey.files(),
               std::move(sizes),
               {.on_read = [this](Extent) { CountRead(); }},
               std::move(open_wal),
               decisions},
              task) {
  server_.pool().Reserve(survey.touched_pages());
}

void Simulation::CountRead() {
  const Lsn start = survey_.start();
  const uint64_t stretch_bytes = (survey_.same_range().end - start) / Prediction::kStretches + 1;
  const uint64_t stretch = (std::max(server_.progress().lsn, start) - start) / stretch_bytes;
  ++reads_along_wal_[std::min<uint64_t>(stretch, Prediction::kStretches - 1)];
}

Prediction Simulation::Finish() {
  server_.FinishRedo();
  survey_.RequireAllRead(server_.progress().records, server_.progress().lsn);
  ModelledDisk& disk = server_.disk();
  Prediction prediction{.counters = server_.counters(),
                        .account = {.total = {disk.xact_reads(), disk.xact_reads()}},
                        .reads_along_wal = reads_along_wal_,
                        .seconds = disk.Now() - disk.waits().other,
                        .wait_seconds = disk.waits().reads + disk.waits().writes,
                        .backlog_seconds = std::max(disk.drained() - disk.Now(), 0.0),
                        .scan_seconds = server_.scan_seconds()};
  server_.Open();
  prediction.fetch_seconds = disk.waits().other;
  prediction.checkpoint_seconds = disk.Now() - prediction.fetch_seconds - prediction.seconds;
  prediction.writes = disk.write_back().all().writes;
  prediction.written_blocks = disk.write_back().all().blocks;

  std::map<Relation, ReadAccount> by_relation;
  const std::vector<ReadAccount>& accounts = disk.CloseAccounts();
  for (FileId file = 0; file < accounts.size(); ++file) {
    prediction.account += accounts[file];
    by_relation[disk.files()[file].relation] += accounts[file];
  }
  prediction.relations = MostWasteful(by_relation);
  return prediction;
}

}  // namespace walahead
