// One SQL connection, made by libpq and so by psql's rules. No message shows a password.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/libpq.h"
#include "walahead/base/task.h"

namespace walahead {

struct QueryResult {
  struct Column {
    std::string name;
    Oid type;
  };
  using Row = std::vector<std::optional<std::string>>;

  std::vector<Column> columns;
  std::vector<Row> rows;
};

// Recovery has cancelled the query or ended the session, which says nothing against the server.
class RecoveryConflict : public Error {
  using Error::Error;
};

// For one thread at a time. Its calls wait, and throw soon after their task is cancelled.
class Connection {
 public:
  static constexpr double kNoTimeout = std::numeric_limits<double>::infinity();

  // `dsn` is what psql's -d takes. Without one, it is the server that runs in `pgdata`.
  Connection(const std::optional<std::string>& dsn, const std::string& pgdata, const Task& task);

  // One statement. After a timeout or a cancellation the connection is of no more use.
  QueryResult Query(const std::string& sql, const std::vector<std::string>& parameters,
                    double timeout_seconds, const Task& task);

 private:
  void AwaitResult(double deadline, const Task& task);
  Error Failure() const;

  const Libpq& libpq_;
  std::shared_ptr<PGconn> connection_;
};

// What libpq finds wrong with a connection string. Nothing if it is well formed, or there is no
// libpq.
std::optional<std::string> FaultInDsn(const std::string& dsn);

}  // namespace walahead
