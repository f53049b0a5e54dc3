// The names of relations, with no server: pg_class, pg_namespace and pg_database as a data
// directory has them, brought along with its WAL. Without one, it knows what the WAL itself shows
// of them.
//
// A change counts when its transaction commits. A file keeps its name after it has been dropped or
// replaced, and has one as soon as it is made.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/catalog_file.h"
#include "cluster/data_directory.h"
#include "wal/rmgr.h"
#include "walahead/wal/meaning.h"
#include "walahead/wal/source.h"

namespace walahead {

// Each is its catalog's OID.
enum class CatalogId : Oid { kClass = 1259, kDatabase = 1262, kNamespace = 2615 };

// Below this, initdb has made it.
inline constexpr Oid kFirstUserOid = 16384;

// All three catalogs begin with an OID and a name.
struct CatalogRow {
  // 0 if the row is not known.
  Oid oid = 0;
  std::string name;
  // Of pg_class. The tablespace is 0 for the database's own, and the file for one that is mapped or
  // has none.
  Oid schema = 0;
  Oid file = 0;
  Oid tablespace = 0;
  char persistence = 0;
  char kind = 0;

  // A table, a partitioned one or a materialized view, which a backup can hold.
  bool is_user_table() const {
    return (kind == 'r' || kind == 'p' || kind == 'm') && persistence != 't' &&
           oid >= kFirstUserOid;
  }
  // The table whose file a rewrite fills.
  bool is_transient() const { return name.starts_with("pg_temp_"); }
};

struct CatalogChange {
  Lsn lsn;
  Oid database;
  CatalogId catalog;
  std::optional<CatalogRow> before;
  std::optional<CatalogRow> after;

  Oid oid() const { return before && before->oid != 0 ? before->oid : after ? after->oid : 0; }
};

class Catalog {
 public:
  // The cluster in the options is used only if the WAL that is read leaves out none of its changes.
  Catalog(const SourceOptions& options, Task& task);

  // It must be given every record, in order.
  void Apply(const RecordBatch& batch, const Record& record) {
    if (!has_begun_) [[unlikely]]
      Begin(batch.version, record.lsn);
    if (record.ref_count == 0) return ApplyToNoPage(batch, record);
    const BlockRef& ref = batch.refs[record.first_ref];
    for (const Watched& each : DatabaseOf(ref.relation.database).catalogs) {
      if (each.file == ref.relation.number) [[unlikely]]
        return ApplyToCatalog(batch, record);
    }
    if (record.rmgr == kRmgrHeap && (record.info & kOperationMask) == kHeapInPlace) [[unlikely]]
      Discover(batch, record);
  }

  void Apply(const RecordBatch& batch) {
    for (const Record& record : batch.records) Apply(batch, record);
  }

  // Those of a transaction whose end is about to be applied, in order.
  std::vector<CatalogChange> ChangesOf(const TransactionEnd& end);

  // Null if it is not known.
  const CatalogRow* RowOf(const Relation& file);
  // "schema.table", quoted as SQL needs it.
  const std::optional<std::string>& NameOf(const Relation& file);
  std::optional<std::string> NameOf(Oid database, const CatalogRow& row);
  Relation FileOf(Oid database, const CatalogRow& row);

  std::optional<std::string> DatabaseName(Oid database);
  // Where DROP DATABASE marked it as invalid, which no rollback undoes.
  std::optional<Lsn> InvalidatedAt(Oid database) const;

 private:
  struct Watched {
    Oid file;
    CatalogId catalog;
    CatalogFile rows;
  };

  // Each xid is 0 unless that transaction is running.
  struct UnsettledRow {
    CatalogRow row;
    TransactionId inserter;
    TransactionId deleter;
  };

  // The shared catalogs count as database 0.
  struct Database {
    Oid tablespace = kDefaultTablespace;
    // A catalog that has been rewritten has several.
    std::vector<Watched> catalogs;
    // By FileKey.
    std::map<std::pair<Oid, Oid>, CatalogRow> files;
    // The OIDs of the catalogs that pg_filenode.map leads to these files.
    std::map<Oid, Oid> mapped;
    // Of its schemas; in database 0, of the databases.
    std::map<Oid, std::string> names;
  };

  Database& DatabaseOf(Oid database) {
    return last_ != nullptr && last_oid_ == database ? *last_ : FindDatabase(database);
  }

  void Begin(int version, Lsn start);
  Database& FindDatabase(Oid database);
  void LoadDatabase(Oid database);
  void LoadCatalog(const Relation& file, CatalogId catalog);
  void NoteRunning(Oid database, CatalogId catalog, std::span<const UnsettledRow> versions);
  void ReadMap(Oid database, Bytes map);
  void Watch(Oid database, Oid file, CatalogId catalog);
  CatalogRow ParseRow(CatalogId catalog, Bytes columns) const;
  void Remember(Oid database, CatalogId catalog, const CatalogRow& row, bool replaces = true);

  void ApplyToCatalog(const RecordBatch& batch, const Record& record);
  void Discover(const RecordBatch& batch, const Record& record);
  void ApplyToNoPage(const RecordBatch& batch, const Record& record);
  void EndTransaction(const TransactionEnd& end);

  Task& task_;
  std::optional<DataDirectory> pgdata_;
  bool has_begun_ = false;
  int version_ = 0;
  // A transaction that is still running is no news here, so the log's warnings go nowhere.
  Task quiet_task_;
  std::optional<TransactionLog> transactions_;

  std::map<Oid, Database> databases_;
  Database* last_ = nullptr;
  Oid last_oid_ = 0;
  std::unordered_map<uint32_t, std::vector<CatalogChange>> uncommitted_;
  Relation last_created_;
  std::map<Oid, Lsn> invalidated_;
  std::map<Relation, std::optional<std::string>> names_;
};

}  // namespace walahead
