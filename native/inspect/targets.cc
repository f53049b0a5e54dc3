#include "inspect/targets.h"

#include <set>

#include "base/cursor.h"
#include "catalog/catalog.h"
#include "inspect/row_counts.h"
#include "server/obstacles.h"
#include "wal/landmarks.h"
#include "wal/rmgr.h"

namespace walahead {
namespace {

// What one transaction has done to one row of pg_class.
struct TableHistory {
  // Nothing if it made the table, or dropped it.
  std::optional<CatalogRow> before;
  std::optional<CatalogRow> after;
  bool is_truncated = false;
  bool is_rewritten = false;
};

// TRUNCATE gives a table a new file. A rewrite fills the file of a table that it makes for the
// purpose, and then swaps the two.
std::map<Oid, TableHistory> TableHistories(const std::vector<CatalogChange>& changes) {
  std::map<Oid, TableHistory> tables;
  std::set<Oid> files_of_new_tables;
  for (const CatalogChange& change : changes) {
    if (!change.before) files_of_new_tables.insert(change.after->file);
  }
  for (const CatalogChange& change : changes) {
    if (change.catalog != CatalogId::kClass || change.oid() == 0) continue;
    const auto& [lsn, database, catalog, before, after] = change;
    TableHistory& table = tables.try_emplace(change.oid(), TableHistory{before}).first->second;
    table.after = after;
    if (!before || !after || before->oid == 0 || before->file == after->file) continue;
    const bool keeps_rows =
        files_of_new_tables.contains(after->file) || before->tablespace != after->tablespace;
    (keeps_rows ? table.is_rewritten : table.is_truncated) = true;
  }
  return tables;
}

class TargetFinder {
 public:
  TargetFinder(const TargetOptions& options, Task& task)
      : options_(options), catalog_(options.wal, task) {}

  void Add(const RecordBatch& batch) {
    version_ = batch.version;
    for (const Record& record : batch.records) {
      if (record.rmgr == kRmgrHeap && record.ref_count > 0) {
        CountRow(batch, record);
      } else if (record.ref_count == 0) {
        Consider(batch, record);
      }
      catalog_.Apply(batch, record);
    }
  }

  std::vector<Target> Take() && { return std::move(targets_); }

 private:
  void CountRow(const RecordBatch& batch, const Record& record) {
    // An INSERT ... ON CONFLICT takes its own row back; an UPDATE moves one to another partition.
    constexpr uint8_t kUndoesInsert = 0x08;
    constexpr uint8_t kMovesRow = 0x10;
    const Relation& file = batch.refs[record.first_ref].relation;
    const uint8_t operation = record.info & kOperationMask;
    if (operation == kHeapUpdate || operation == kHeapHotUpdate) {
      counts_.Add(record.xid, file, /*is_update=*/true);
    } else if (operation == kHeapDelete) {
      const auto flags = Cursor(batch.MainDataOf(record)).Skip(kTupleFlagsAt).Take<uint8_t>();
      if ((flags & kUndoesInsert) == 0) counts_.Add(record.xid, file, (flags & kMovesRow) != 0);
    }
  }

  bool IsWanted(std::optional<int64_t> time) const {
    return time && std::cmp_greater_equal(*time, options_.since.value_or(0)) &&
           std::cmp_less_equal(*time, options_.until.value_or(UINT64_MAX));
  }

  void Consider(const RecordBatch& batch, const Record& record) {
    if (const auto end = TransactionEndOf(batch, record)) {
      const bool is_wanted = end->committed && IsWanted(end->time);
      const auto counts = counts_.Take(*end, is_wanted ? options_.min_rows : UINT64_MAX);
      const auto dropped_database = dropped_databases_.extract(end->xid);
      // Nearly all transactions leave here.
      if (!is_wanted || (counts.empty() && end->database == 0 && !dropped_database)) return;
      commit_ = {
          .xid = end->xid, .is_prepared = end->prepared, .time = *end->time, .lsn = record.lsn};
      if (dropped_database) AddDroppedDatabase(*end, dropped_database.mapped());
      AddTableChanges(*end);
      AddRowChanges("delete", counts, /*is_update=*/false);
      AddRowChanges("update", counts, /*is_update=*/true);
    } else if (const auto point = RestorePointOf(batch, record)) {
      // A restore stops at the first that has the name.
      const bool is_first = restore_points_.insert(point->name).second;
      if (!IsWanted(point->time)) return;
      targets_.push_back({.kind = "restore-point",
                          .time = *point->time,
                          .lsn = record.lsn,
                          .name = point->name,
                          .stop_before = is_first ? std::nullopt : std::optional(record.lsn)});
    } else if (record.reshapes && record.xid != 0) {
      // Moving a database drops its old folder too, but outside any transaction.
      const Effect& effect = batch.EffectsOf(record)[0];
      if (effect.kind == EffectKind::kDropDatabase)
        dropped_databases_.try_emplace(record.xid, effect.relation.database, record.lsn);
    }
  }

  Target& AddTarget(std::string_view kind, Oid database, std::vector<TargetRelation> relations) {
    Target& target = targets_.emplace_back(commit_);
    target.kind = kind;
    target.database = catalog_.DatabaseName(database);
    target.relations = std::move(relations);
    return target;
  }

  TargetRelation Describe(const Relation& file, const CatalogRow* row) {
    TargetRelation relation;
    if (file.number != 0) relation.path = RelationPath({file}, version_);
    if (row == nullptr) return relation;
    relation.name = catalog_.NameOf(file.database, *row);
    relation.table = row->name;
    relation.is_unlogged = row->persistence == 'u';
    return relation;
  }

  // The database is lost well before the commit, and stopping in between does not bring it back.
  void AddDroppedDatabase(const TransactionEnd& end, std::pair<Oid, Lsn> drop) {
    auto [database, lsn] = drop;
    for (const CatalogChange& change : catalog_.ChangesOf(end)) lsn = std::min(lsn, change.lsn);
    AddTarget("drop-database", database, {}).stop_before =
        catalog_.InvalidatedAt(database).value_or(lsn);
  }

  void AddTableChanges(const TransactionEnd& end) {
    const std::vector<CatalogChange> changes = catalog_.ChangesOf(end);
    std::map<std::string_view, std::vector<TargetRelation>> by_kind;
    std::set<Oid> known_files;
    for (const auto& [oid, table] : TableHistories(changes)) {
      if (!table.before || !table.before->is_user_table()) continue;
      if (table.after && !table.is_truncated && !table.is_rewritten) continue;
      by_kind[!table.after         ? "drop"
              : table.is_truncated ? "truncate"
                                   : "rewrite"]
          .push_back(Describe(catalog_.FileOf(end.database, *table.before), &*table.before));
    }
    if (const std::string_view kind = KindOfUnknownChange(changes); !kind.empty()) {
      for (const CatalogChange& change : changes) {
        if (change.before && change.before->oid != 0) known_files.insert(change.before->file);
      }
      for (const Relation& file : end.dropped) {
        const CatalogRow* row = catalog_.RowOf(file);
        if (!known_files.contains(file.number) && (row == nullptr || row->is_user_table()))
          by_kind[kind].push_back(Describe(file, row));
      }
    }
    for (auto& [kind, relations] : by_kind) AddTarget(kind, end.database, std::move(relations));
  }

  // With no backup and no image of its page, a row of pg_class shows only what was changed in it.
  // Empty if the changes explain all files that have gone.
  static std::string_view KindOfUnknownChange(const std::vector<CatalogChange>& changes) {
    bool is_seen = false;
    bool deletes = false;
    std::string_view new_file;
    for (const auto& [lsn, database, catalog, before, after] : changes) {
      if (catalog != CatalogId::kClass) continue;
      is_seen = true;
      if (!before && after->is_transient()) new_file = "rewrite";
      if (!before || before->oid != 0) continue;
      deletes |= !after;
      if (after && after->kind == 'r' && new_file.empty()) new_file = "truncate";
    }
    if (!is_seen || (deletes && !new_file.empty())) return "unknown";
    return deletes ? "drop" : new_file;
  }

  // One statement on a partitioned table changes many files, so they count together.
  void AddRowChanges(std::string_view kind, const std::vector<RowCounts::Count>& counts,
                     bool is_update) {
    std::vector<TargetRelation> relations;
    uint64_t rows = 0;
    Oid database = 0;
    for (const RowCounts::Count& count : counts) {
      const CatalogRow* row = catalog_.RowOf(count.file);
      const bool is_users =
          row != nullptr ? row->is_user_table() : count.file.number >= kFirstUserOid;
      if (count.is_update != is_update || !is_users) continue;
      relations.emplace_back(Describe(count.file, row)).rows = count.rows;
      rows += count.rows;
      database = count.file.database;
    }
    if (rows < options_.min_rows) return;
    std::ranges::stable_sort(relations, std::greater(), &TargetRelation::rows);
    AddTarget(kind, database, std::move(relations)).rows = rows;
  }

  const TargetOptions& options_;
  Catalog catalog_;
  int version_ = 0;
  RowCounts counts_;
  // By xid: the database, and where its files went.
  std::map<uint32_t, std::pair<Oid, Lsn>> dropped_databases_;
  std::set<std::string> restore_points_;
  // What the targets of the commit at hand have in common.
  Target commit_;
  std::vector<Target> targets_;
};

void CheckBackup(const DataDirectory& pgdata, const Landmarks& wal, std::span<Target> targets,
                 Task& task) {
  if (!pgdata.is_backup()) return;
  if (pgdata.is_incremental()) {
    task.Warn(Concat(pgdata.path(), " is an incremental backup, so it lacks most names and cannot ",
                     "be restored as it is. Give the result of pg_combinebackup."));
  }
  const std::optional<Lsn> end = Consistency(pgdata, /*reads_wal=*/false).In(wal);
  // With no end in the WAL that is read, that may have begun after it.
  const Lsn consistent = end.value_or(wal.start > pgdata.redo_point().lsn ? 0 : kMaxLsn);
  for (Target& target : targets)
    target.is_within_backup = target.stop_before.value_or(target.lsn) < consistent;
}

}  // namespace

TargetList FindTargets(TargetOptions options, Task& task) {
  // A transaction does its work before it commits, and few last this long.
  constexpr uint64_t kLongestMicroseconds = uint64_t{24} * 3600 * 1'000'000;
  SourceOptions& wal = options.wal;
  wal.detail = Detail::kReferences;
  wal.threads = DefaultDecodeThreads();
  wal.needs_data = wal.looks_back = wal.allows_empty_range = wal.is_sample = true;
  if (options.since > kLongestMicroseconds) wal.since = *options.since - kLongestMicroseconds;
  // A cluster's own target is where an earlier attempt stopped.
  wal.target = options.until ? std::optional(RecoveryTarget{.time = options.until}) : std::nullopt;
  const auto landmarks = wal.landmarks = std::make_shared<Landmarks>();

  const std::unique_ptr<RecordSource> source = OpenSource(wal, task);
  TargetFinder finder(options, task);
  ForEachBatch(*source, task, "reading WAL", [&](const BatchPtr& batch) { finder.Add(*batch); });
  const Histories& histories = landmarks->histories;
  const bool has_later = !histories.empty() && histories.begin()->first > landmarks->timeline;
  std::vector<Target> targets = std::move(finder).Take();
  if (const std::string cluster = wal.cluster(); !cluster.empty())
    CheckBackup(DataDirectory(cluster, wal.assume_version), *landmarks, targets, task);
  return {source->info().version, source->info().start, source->end(),
          has_later ? std::optional(landmarks->timeline) : std::nullopt, std::move(targets)};
}

}  // namespace walahead
