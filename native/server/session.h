// The SQL connection to a recovering server: opened in the background, proved to reach the right
// server, and opened again when it breaks. Any role will do.
#pragma once

#include <future>
#include <optional>
#include <string>

#include "base/clock.h"
#include "cluster/control_file.h"
#include "server/config_file.h"
#include "server/connection.h"
#include "server/postmaster.h"
#include "server/wal_stream.h"

namespace walahead {

struct SqlWait {
  // Of the startup process, as "type/event"; empty if it is not waiting. Nothing for a role without
  // pg_read_all_stats.
  std::optional<std::string> event;
  bool is_paused = false;
};

struct SqlAnswer {
  std::optional<Lsn> replayed;
  WalStream stream;
  // Those that recovery and reading ahead depend on, as they are in force.
  Settings settings;
  // These two only if they were asked for.
  std::optional<SqlWait> wait;
  std::optional<pid_t> blocking_pid;
};

class Session {
 public:
  struct Question {
    // The server that is meant, as its data directory describes it.
    ControlFile control;
    PidFile postmaster;
    // Whether process ids mean the same to the server as to us.
    bool shares_pids = false;
    bool wants_wait = false;
    bool wants_blocking_pid = false;
  };

  Session(std::optional<std::string> dsn, std::string pgdata)
      : dsn_(std::move(dsn)), pgdata_(std::move(pgdata)) {}
  ~Session() { task_.Cancel(); }

  // Renews the answer, connecting first if it is time to try. After `patience_seconds` it returns
  // with the old one, and a later call picks up the new.
  void Ask(const Question& question, double patience_seconds);

  // Nothing while there is no connection.
  const std::optional<SqlAnswer>& answer() const { return answer_; }
  // Why the latest attempt to connect failed.
  const std::optional<std::string>& refusal() const { return refusal_; }

 private:
  SqlAnswer Answer(const Question& question);
  std::optional<std::string> WhyNotExpected(const Question& question);
  QueryResult Query(const char* sql);

  const std::optional<std::string> dsn_;
  const std::string pgdata_;
  Task task_;
  // Each refused attempt is a line in the server's log.
  Backoff retry_{0.5, 60};
  std::optional<SqlAnswer> answer_;
  std::optional<std::string> refusal_;

  // These belong to the pending question's thread, while there is one.
  std::optional<Connection> connection_;
  Settings settings_;
  double settings_due_ = 0;
  // Last, since destroying it waits for that thread.
  std::future<SqlAnswer> pending_;
};

}  // namespace walahead
