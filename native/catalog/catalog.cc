#include "catalog/catalog.h"

#include <filesystem>

#include "base/cursor.h"
#include "cluster/releases.h"
#include "wal/rmgr.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr Oid kTemplate1 = 1;
constexpr Oid kCatalogSchema = 11;
constexpr Oid kToastSchema = 99;
// In place of a tablespace, for a catalog that is known by its OID.
constexpr Oid kMapped = ~Oid{0};

constexpr Oid OidOf(CatalogId catalog) { return static_cast<Oid>(catalog); }

std::pair<Oid, Oid> FileKey(const CatalogRow& row) {
  return row.file == 0 ? std::pair(kMapped, row.oid) : std::pair(row.tablespace, row.file);
}

std::string Quoted(const std::string& name) {
  const bool is_plain =
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == name.npos &&
      name.find_first_of("0123456789") != 0;
  return is_plain ? name : Concat("\"", Replaced(name, "\"", "\"\""), "\"");
}

}  // namespace

Catalog::Catalog(const SourceOptions& options, Task& task) : task_(task) {
  if (const std::string path = options.cluster(); !path.empty())
    pgdata_.emplace(path, options.assume_version);
}

void Catalog::Begin(int version, Lsn start) {
  has_begun_ = true;
  version_ = version;
  if (pgdata_ && (start > pgdata_->redo_point().lsn || pgdata_->control().version != version)) {
    task_.Note("no name is taken from ", pgdata_->path(), ", since the WAL that is read begins ",
               "after its redo point");
    pgdata_.reset();
  }
  if (pgdata_) transactions_.emplace(pgdata_->path(), "", quiet_task_, version);
}

Catalog::Database& Catalog::FindDatabase(Oid database) {
  const auto [place, is_new] = databases_.try_emplace(database);
  if (is_new) LoadDatabase(database);
  last_oid_ = database;
  return *(last_ = &place->second);
}

// Until it is rewritten, a catalog's file has the number of its OID.
void Catalog::LoadDatabase(Oid database) {
  Database& loaded = databases_.at(database);
  const CatalogId first = database == 0 ? CatalogId::kDatabase : CatalogId::kClass;
  Watch(database, OidOf(first), first);
  if (database != 0) Watch(database, OidOf(CatalogId::kNamespace), CatalogId::kNamespace);
  if (!pgdata_) return;
  try {
    std::set<Oid> tablespaces = pgdata_->Tablespaces();
    tablespaces.insert(kDefaultTablespace);
    for (const Oid tablespace : database == 0 ? std::set{kGlobalTablespace} : tablespaces) {
      const std::filesystem::path folder = pgdata_->PathOf({{tablespace, database}});
      const auto map = ReadSmallFile(folder.parent_path() / "pg_filenode.map");
      if (!map) continue;
      loaded.tablespace = tablespace;
      const std::vector<Watched> originals = std::exchange(loaded.catalogs, {});
      ReadMap(database, std::as_bytes(std::span(*map)));
      // Reading pg_class adds the file of pg_namespace.
      for (size_t i = 0; i < loaded.catalogs.size(); ++i)
        LoadCatalog({tablespace, database, loaded.catalogs[i].file}, loaded.catalogs[i].catalog);
      // The WAL may be older than a rewrite.
      for (const Watched& original : originals) Watch(database, original.file, original.catalog);
      return;
    }
  } catch (const Error& error) {
    task_.ThrowIfCancelled();
    task_.Warn(Concat("some relations are left without a name: ", error.cause()));
  }
}

void Catalog::LoadCatalog(const Relation& file, CatalogId catalog) {
  const std::string path = pgdata_->PathOf({file});
  const CatalogFile rows(path, pgdata_->control().data_checksums);
  std::ranges::find(databases_.at(file.database).catalogs, file.number, &Watched::file)->rows =
      rows;
  std::map<Oid, std::vector<UnsettledRow>> unsettled;
  for (BlockNumber block = 0, size = ForkSize(path).value_or(0); block < size; ++block) {
    task_.ThrowIfCancelled();
    const std::optional<CatalogFile::Page> page = rows.ReadPage(block);
    std::vector<RowVersion> versions;
    try {
      if (page) versions = VersionsOn(*page, {path, block}, &*transactions_);
    } catch (const Error&) {
      // It was copied after pg_xact, or while it was written. Either way the WAL has its image.
    }
    for (const RowVersion& version : versions) {
      using enum TransactionFate;
      if (version.insertion == kAborted || version.deletion == kCommitted) continue;
      const CatalogRow row = ParseRow(catalog, version.columns);
      Remember(file.database, catalog, row, /*replaces=*/version.insertion == kCommitted);
      if (version.insertion == kRunning || version.deletion == kRunning) {
        unsettled[row.oid].push_back({row, version.insertion == kRunning ? version.inserter : 0,
                                      version.deletion == kRunning ? version.deleter : 0});
      }
    }
  }
  for (const auto& [oid, versions] : unsettled) NoteRunning(file.database, catalog, versions);
}

// Takes what running transactions have done to one row as changes from before the WAL.
void Catalog::NoteRunning(Oid database, CatalogId catalog, std::span<const UnsettledRow> versions) {
  const auto note = [&](TransactionId xid, const auto& before, const auto& after) {
    uncommitted_[xid].push_back({0, database, catalog, before, after});
  };
  const auto first = std::ranges::find(versions, 0, &UnsettledRow::inserter);
  const auto last = std::ranges::find(versions, 0, &UnsettledRow::deleter);
  const auto after = last == versions.end() ? std::nullopt : std::optional(last->row);
  if (first != versions.end()) return note(first->deleter, first->row, after);
  for (const UnsettledRow& version : versions) note(version.inserter, std::nullopt, version.row);
  note(versions.back().inserter, versions.back().row, after);
}

void Catalog::ReadMap(Oid database, Bytes map) {
  Cursor cursor(map);
  for (auto count = cursor.Skip(4).Take<uint32_t>(); count > 0 && !cursor.overran(); --count) {
    const auto [oid, file] = cursor.Take<std::array<Oid, 2>>();
    DatabaseOf(database).mapped[file] = oid;
    if (oid == OidOf(CatalogId::kClass) || oid == OidOf(CatalogId::kDatabase))
      Watch(database, file, CatalogId{oid});
  }
  names_.clear();
}

void Catalog::Watch(Oid database, Oid file, CatalogId catalog) {
  std::vector<Watched>& catalogs = DatabaseOf(database).catalogs;
  if (std::ranges::count(catalogs, file, &Watched::file) == 0)
    catalogs.push_back({file, catalog, CatalogFile()});
}

CatalogRow Catalog::ParseRow(CatalogId catalog, Bytes columns) const {
  Cursor cursor(columns);
  CatalogRow row{.oid = cursor.Take<Oid>(), .name = cursor.TakeName()};
  if (catalog != CatalogId::kClass) return row;
  row.schema = cursor.Take<Oid>();
  // reltype, reloftype, relowner and relam
  row.file = cursor.Skip(4 * sizeof(Oid)).Take<Oid>();
  row.tablespace = cursor.Take<Oid>();
  Cursor later(columns);
  row.persistence = later.Skip(ReleaseOf(version_).persistence_at).Take<char>();
  row.kind = later.Take<char>();
  return row;
}

void Catalog::Remember(Oid database, CatalogId catalog, const CatalogRow& row, bool replaces) {
  if (row.oid == 0) return;
  names_.clear();
  if (catalog != CatalogId::kClass) {
    const auto [place, is_new] = DatabaseOf(database).names.try_emplace(row.oid, row.name);
    if (replaces) place->second = row.name;
  } else if (row.file != 0 || row.oid < kFirstUserOid) {
    auto& files = DatabaseOf(row.tablespace == kGlobalTablespace ? 0 : database).files;
    const auto [place, is_new] = files.try_emplace(FileKey(row), row);
    if (replaces || place->second.is_transient()) place->second = row;
    if (row.oid == OidOf(CatalogId::kNamespace)) Watch(database, row.file, CatalogId::kNamespace);
  }
}

void Catalog::ApplyToCatalog(const RecordBatch& batch, const Record& record) {
  const BlockRef& ref = batch.refs[record.first_ref];
  // A trace has neither images nor data.
  const bool has_data = record.main_length > 0 || ref.has(BlockRef::kImagePresent);
  if (ref.fork != Fork::kMain || !has_data) return;
  const Oid database = ref.relation.database;
  DatabaseOf(database).tablespace = ref.relation.tablespace;
  Watched& watched =
      *std::ranges::find(DatabaseOf(database).catalogs, ref.relation.number, &Watched::file);
  const CatalogId catalog = watched.catalog;
  const auto [live_rows, row_change] = watched.rows.Apply(batch, record);
  for (const Columns& row : live_rows) Remember(database, catalog, ParseRow(catalog, row));
  if (!row_change) return;

  CatalogChange change{record.lsn, database, catalog};
  if (row_change->before) change.before = ParseRow(catalog, *row_change->before);
  if (row_change->after) change.after = ParseRow(catalog, *row_change->after);
  if (row_change->is_in_place) {
    constexpr int32_t kInvalidDatabase = -2;
    Cursor limit(*row_change->after);
    if (catalog == CatalogId::kDatabase &&
        limit.Skip(ReleaseOf(version_).connection_limit_at).Take<int32_t>() == kInvalidDatabase)
      invalidated_.try_emplace(change.oid(), record.lsn);
    return;
  }
  if (change.before) Remember(database, catalog, *change.before, /*replaces=*/false);
  if (change.after) Remember(database, catalog, *change.after, /*replaces=*/!change.before);
  // VACUUM FULL fills a catalog's new file, under this name, before any map leads there.
  for (const CatalogId each : {CatalogId::kClass, CatalogId::kDatabase, CatalogId::kNamespace}) {
    if (!change.before && change.after->schema == kCatalogSchema &&
        change.after->name == Concat("pg_temp_", OidOf(each)))
      Watch(last_created_.database, last_created_.number, each);
  }
  uncommitted_[record.xid].push_back(std::move(change));
}

// No other table is updated in place, so this finds a file from before the WAL that is read.
void Catalog::Discover(const RecordBatch& batch, const Record& record) {
  const Relation& file = batch.refs[record.first_ref].relation;
  Watch(file.database, file.number, file.database == 0 ? CatalogId::kDatabase : CatalogId::kClass);
  ApplyToCatalog(batch, record);
}

void Catalog::ApplyToNoPage(const RecordBatch& batch, const Record& record) {
  // Nearly all commits leave here: one that has changed a catalog has this flag.
  if (record.rmgr == kRmgrTransaction && (record.info & kInfoFlag) == 0 && uncommitted_.empty())
    return;
  Cursor data(batch.MainDataOf(record));
  if (const auto end = TransactionEndOf(batch, record)) {
    EndTransaction(*end);
  } else if (const auto change = FileChangeOf(batch, record); change && !change->blocks) {
    last_created_ = change->file.relation;
  } else if (record.rmgr == kRmgrRelMap) {
    const auto [database, tablespace, bytes] = data.Take<std::array<Oid, 3>>();
    ReadMap(database, data.rest());
  } else if (record.reshapes && batch.EffectsOf(record)[0].kind == EffectKind::kCopyDatabase) {
    const auto [copy, tablespace, source] = data.Take<std::array<Oid, 3>>();
    const Database original = DatabaseOf(source);
    if (source != 0) DatabaseOf(copy) = original;
    names_.clear();
  }
}

std::vector<CatalogChange> Catalog::ChangesOf(const TransactionEnd& end) {
  // It may have begun before the WAL that is read, and then only the files show its changes.
  if (end.database != 0) DatabaseOf(end.database);
  std::vector<CatalogChange> changes;
  if (uncommitted_.empty()) return changes;
  const auto add = [&](uint32_t xid) {
    if (const auto found = uncommitted_.find(xid); found != uncommitted_.end())
      std::ranges::copy(found->second, back_inserter(changes));
  };
  add(end.xid);
  std::ranges::for_each(end.subxids, add);
  std::ranges::stable_sort(changes, {}, &CatalogChange::lsn);
  return changes;
}

void Catalog::EndTransaction(const TransactionEnd& end) {
  const std::vector<CatalogChange> changes = ChangesOf(end);
  if (changes.empty()) return;
  uncommitted_.erase(end.xid);
  for (const uint32_t xid : end.subxids) uncommitted_.erase(xid);
  if (!end.committed) return;
  // Only a row's last state counts: a rewrite passes the old file to a table that it then drops.
  std::map<std::tuple<Oid, CatalogId, Oid>, const CatalogChange*> last;
  for (const CatalogChange& change : changes)
    last[{change.database, change.catalog, change.oid()}] = &change;
  for (const auto& [row, change] : last) {
    if (change->after) Remember(change->database, change->catalog, *change->after);
  }
}

const CatalogRow* Catalog::RowOf(const Relation& file) {
  // Every database's pg_class lists the shared catalogs.
  if (file.database == 0) DatabaseOf(kTemplate1);
  const Database& database = DatabaseOf(file.database);
  const auto mapped = database.mapped.find(file.number);
  const Oid oid = mapped != database.mapped.end() ? mapped->second : file.number;
  for (const std::pair<Oid, Oid>& key :
       {std::pair(file.tablespace, file.number), {0, file.number}, {kMapped, oid}}) {
    if (const auto found = database.files.find(key); found != database.files.end())
      return &found->second;
  }
  return nullptr;
}

const std::optional<std::string>& Catalog::NameOf(const Relation& file) {
  if (const auto found = names_.find(file); found != names_.end()) return found->second;
  const CatalogRow* row = RowOf(file);
  std::optional<std::string> name = row != nullptr ? NameOf(file.database, *row) : std::nullopt;
  return names_[file] = std::move(name);
}

std::optional<std::string> Catalog::NameOf(Oid database, const CatalogRow& row) {
  const std::map<Oid, std::string>& schemas = DatabaseOf(database).names;
  std::string schema = row.schema == kCatalogSchema ? "pg_catalog"
                       : row.schema == kToastSchema ? "pg_toast"
                                                    : "";
  if (database != 0 && schemas.contains(row.schema)) schema = schemas.at(row.schema);
  if (schema.empty() || row.oid == 0) return std::nullopt;
  return Concat(Quoted(schema), ".", Quoted(row.name));
}

Relation Catalog::FileOf(Oid database, const CatalogRow& row) {
  return {row.tablespace != 0 ? row.tablespace : DatabaseOf(database).tablespace, database,
          row.file};
}

std::optional<std::string> Catalog::DatabaseName(Oid database) {
  const std::map<Oid, std::string>& names = DatabaseOf(0).names;
  return names.contains(database) ? std::optional(names.at(database)) : std::nullopt;
}

std::optional<Lsn> Catalog::InvalidatedAt(Oid database) const {
  return invalidated_.contains(database) ? std::optional(invalidated_.at(database)) : std::nullopt;
}

}  // namespace walahead
