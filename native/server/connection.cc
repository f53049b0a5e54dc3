#include "server/connection.h"

#include <poll.h>
#include <sys/un.h>

#include <future>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "server/postmaster.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr std::chrono::milliseconds kCancelCheck(20);
// For a login that is under way. One that is left behind is then most likely only waiting.
constexpr std::chrono::milliseconds kLoginGrace(200);
// libpq would wait for ever, which suits a person at a prompt better than a service.
constexpr char kConnectTimeoutSeconds[] = "5";

bool IsUri(std::string_view dsn) {
  return dsn.starts_with("postgresql://") || dsn.starts_with("postgres://");
}

// libpq and the server quote what they cannot use, and in a mistyped string that can be a piece of
// the password. So a quotation is hidden if it touches the part of `dsn` where a password may be.
std::string WithoutPassword(std::string_view message, const std::string& dsn) {
  size_t from = dsn.find("password");
  size_t to = dsn.size();
  if (const size_t scheme = dsn.find("://"), at = dsn.rfind('@'); at != dsn.npos) {
    const size_t colon = dsn.find(':', scheme == dsn.npos ? 0 : scheme + 1);
    if (colon < at && from == dsn.npos) to = at;
    if (colon < at) from = std::min(from, colon + 1);
  }
  const std::string secret = from < to ? dsn.substr(from, to - from) : "";
  // A quote in the password would end a quotation early.
  if (ContainsAny(secret, {"\""})) return std::string(message.substr(0, message.find('"'))) + "...";

  std::istringstream parts{std::string(message)};
  std::string shown;
  bool is_quoted = false;
  for (std::string part; std::getline(parts, part, '"'); is_quoted = !is_quoted) {
    const size_t at = dsn.find(part, from - std::min(from, part.size() - 1));
    const bool is_secret =
        !secret.empty() && part != "=" && (at < to || ContainsAny(part, {secret}));
    shown += is_quoted ? Concat("\"", is_secret ? "..." : part, "\"") : part;
  }
  return shown;
}

// libpq's messages have several lines, and may lack their full stop.
std::string OnOneLine(const std::string& message) {
  std::istringstream lines(message);
  std::string joined;
  for (std::string line; std::getline(lines >> std::ws, line);)
    joined += Concat(joined.empty() ? "" : " ", line,
                     line.ends_with('.') || line.ends_with('?') ? "" : ".");
  return joined;
}

// `folder` must stay open until the connection is made.
std::string DsnOfServerIn(const std::string& pgdata, Descriptor& folder) {
  const std::optional<PidFile> server = PidFile::Read(pgdata);
  if (!server || server->host.empty())
    throw Error(ErrorCode::kServer, "no server in ", pgdata, " listens for connections.");
  std::string host = server->host;
  // A path may be too long for a socket's address, or have the comma that separates hosts.
  const size_t length = Concat(host, "/.s.PGSQL.", server->port).size();
  if (host.starts_with('/') &&
      (length >= sizeof(sockaddr_un::sun_path) || ContainsAny(host, {","}))) {
    folder = Descriptor(open(host.c_str(), O_PATH | O_CLOEXEC));
    host = Concat("/proc/self/fd/", folder.fd());
  }
  const char* database = getenv("PGDATABASE");
  return Concat("host='", Replaced(Replaced(host, "\\", "\\\\"), "'", "\\'"),
                "' hostaddr='' port=", server->port, " target_session_attrs=any",
                database == nullptr || *database == '\0' ? " dbname=postgres" : "");
}

std::shared_ptr<PGconn> LogIn(const Libpq& libpq, const std::string& dsn) {
  // The string overrides what stands before it, and not what follows.
  const char* const keywords[] = {"connect_timeout", "fallback_application_name", "dbname",
                                  "client_encoding", nullptr};
  const char* const values[] = {getenv("PGCONNECT_TIMEOUT") ? nullptr : kConnectTimeoutSeconds,
                                "walahead", dsn.c_str(), "UTF8", nullptr};
  return {libpq.PQconnectdbParams(keywords, values, /*expand_dbname=*/1), libpq.PQfinish};
}

}  // namespace

// Only libpq's blocking call times each host out and goes on to the next. It cannot be interrupted,
// so it gets a thread that can be left behind.
Connection::Connection(const std::optional<std::string>& dsn, const std::string& pgdata,
                       const Task& task)
    : libpq_(Libpq::Load(pgdata)) {
  Descriptor folder;
  const std::string target = dsn ? *dsn : DsnOfServerIn(pgdata, folder);
  std::packaged_task login(
      [&libpq = libpq_, target, folder = std::move(folder)] { return LogIn(libpq, target); });
  auto logged_in = login.get_future();
  std::thread(std::move(login)).detach();
  while (logged_in.wait_for(kCancelCheck) != std::future_status::ready) {
    if (task.cancelled()) logged_in.wait_for(kLoginGrace);
    task.ThrowIfCancelled();
  }
  connection_ = logged_in.get();
  if (libpq_.PQstatus(connection_.get()) != Libpq::kConnectionOk) {
    throw Error(ErrorCode::kServer, "could not connect: ",
                OnOneLine(WithoutPassword(libpq_.PQerrorMessage(connection_.get()), target)),
                Spelled(" Check --dsn and the PG* variables."));
  }
  libpq_.PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
  libpq_.PQsetnonblocking(connection_.get(), 1);
}

Error Connection::Failure() const {
  return Error(ErrorCode::kServer,
               "a query failed: ", OnOneLine(libpq_.PQerrorMessage(connection_.get())));
}

void Connection::AwaitResult(double deadline, const Task& task) {
  PGconn* connection = connection_.get();
  for (;;) {
    const int unsent = libpq_.PQflush(connection);
    if (unsent == 0 && libpq_.PQisBusy(connection) == 0) return;
    task.ThrowIfCancelled();
    if (MonotonicSeconds() > deadline)
      throw Error(ErrorCode::kServer, "a query failed: the server did not answer in time.");
    pollfd event{libpq_.PQsocket(connection), short(unsent > 0 ? POLLIN | POLLOUT : POLLIN), 0};
    poll(&event, 1, kCancelCheck.count());
    if (unsent < 0 || libpq_.PQconsumeInput(connection) == 0) throw Failure();
  }
}

QueryResult Connection::Query(const std::string& sql, const std::vector<std::string>& parameters,
                              double timeout_seconds, const Task& task) {
  const double deadline = MonotonicSeconds() + timeout_seconds;
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  if (libpq_.PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()),
                               nullptr, values.data(), nullptr, nullptr, 0) == 0) {
    throw Failure();
  }
  const auto next = [&] {
    AwaitResult(deadline, task);
    return std::shared_ptr<PGresult>(libpq_.PQgetResult(connection_.get()), libpq_.PQclear);
  };
  const std::shared_ptr<PGresult> owner = next();
  const PGresult* result = owner.get();

  const int status = libpq_.PQresultStatus(result);
  const char* state = libpq_.PQresultErrorField(result, Libpq::kSqlState);
  const char* message = libpq_.PQresultErrorField(result, Libpq::kPrimaryMessage);
  if (state != nullptr && ContainsAny(state, {"40001", "40P01", "57P04"}))
    throw RecoveryConflict(ErrorCode::kServer, "a query failed: ", OnOneLine(message));
  while (next()) continue;
  if (message != nullptr) throw Error(ErrorCode::kServer, "a query failed: ", OnOneLine(message));
  if (status != Libpq::kTuplesOk && status != Libpq::kCommandOk) throw Failure();

  QueryResult table{.rows = std::vector<QueryResult::Row>(libpq_.PQntuples(result))};
  for (int column = 0; column < libpq_.PQnfields(result); ++column) {
    table.columns.push_back({libpq_.PQfname(result, column), libpq_.PQftype(result, column)});
    for (int row = 0; row < std::ssize(table.rows); ++row) {
      auto& value = table.rows[row].emplace_back();
      if (libpq_.PQgetisnull(result, row, column) == 0)
        value = libpq_.PQgetvalue(result, row, column);
    }
  }
  return table;
}

std::optional<std::string> FaultInDsn(const std::string& dsn) try {
  // Anything else is a database's name.
  if (!IsUri(dsn) && !ContainsAny(dsn, {"="})) return std::nullopt;
  const Libpq& libpq = Libpq::Load("");
  char* message = nullptr;
  libpq.PQconninfoFree(libpq.PQconninfoParse(dsn.c_str(), &message));
  if (message == nullptr) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(message, libpq.PQfreemem);
  return OnOneLine(WithoutPassword(message, dsn));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace walahead
