#include "server/session.h"

#include "base/process.h"

namespace walahead {
namespace {

constexpr double kQueryTimeoutSeconds = 5;
// Settings change slowly, and cost more to ask for than the position.
constexpr double kSqlSettingsSeconds = 2;

constexpr char kIdentityQuery[] = R"(
  select system_identifier, floor(extract(epoch from pg_postmaster_start_time()))::bigint,
         current_setting('port'), pg_backend_pid(), pg_is_in_recovery()
    from pg_control_system())";

constexpr char kPositionQuery[] = R"(
  select pg_last_wal_replay_lsn(), pg_last_wal_receive_lsn(),
         pid is not null and coalesce(status, 'streaming') = 'streaming', latest_end_lsn,
         (1000 * extract(epoch from clock_timestamp() - last_msg_receipt_time))::bigint
    from (select) as one left join pg_stat_wal_receiver on true)";

constexpr char kSettingsQuery[] = R"(
  select name, current_setting(name, true) from unnest(array[
    'max_connections', 'max_worker_processes', 'max_wal_senders', 'max_prepared_transactions',
    'max_locks_per_transaction', 'shared_buffers', 'recovery_prefetch', 'maintenance_io_concurrency',
    'wal_decode_buffer_size', 'debug_io_direct', 'fsync', 'recovery_min_apply_delay']) as name)";

constexpr char kWaitQuery[] = R"(
  select (select concat_ws('/', wait_event_type, wait_event) from pg_stat_activity
           where backend_type = 'startup'),
         case when pg_is_in_recovery() then pg_is_wal_replay_paused() end)";

// Any role may see locks and snapshots. Where replay waits for no lock, it waits for the oldest
// snapshot, or for a pin that such a query most likely holds.
constexpr char kBlockerQuery[] = R"(
  select coalesce(
    (select held.pid from pg_locks wanted join pg_locks held using (database, relation)
      where not wanted.granted and wanted.mode = 'AccessExclusiveLock' and held.granted limit 1),
    (select pid from pg_stat_activity where backend_xmin is not null and pid <> pg_backend_pid()
      order by age(backend_xmin) desc, xact_start limit 1)))";

template <size_t kColumns>
std::array<std::optional<std::string>, kColumns> OnlyRow(const QueryResult& result) {
  if (result.rows.size() != 1 || result.columns.size() != kColumns)
    throw Error(ErrorCode::kServer, "the server's answer is not one that PostgreSQL gives.");
  std::array<std::optional<std::string>, kColumns> row;
  std::ranges::copy(result.rows[0], row.begin());
  return row;
}

int64_t IntegerIn(const std::optional<std::string>& value) {
  return ParseInteger<int64_t>(value.value_or("")).value_or(0);
}

}  // namespace

void Session::Ask(const Question& question, double patience_seconds) {
  if (answer_) answer_->wait.reset();
  if (!pending_.valid()) {
    if (!retry_.is_over()) return;
    pending_ = std::async(std::launch::async, [this, question] { return Answer(question); });
  }
  const std::chrono::duration<double> patience(patience_seconds);
  if (pending_.wait_for(patience) != std::future_status::ready) return;
  try {
    answer_ = pending_.get();
    refusal_.reset();
    retry_.Reset();
    return;
  } catch (const RecoveryConflict&) {
    retry_.Reset();
  } catch (const Error& error) {
    if (!answer_) refusal_ = error.what();
    retry_.Fail();
  }
  connection_.reset();
  answer_.reset();
}

QueryResult Session::Query(const char* sql) {
  return connection_->Query(sql, {}, kQueryTimeoutSeconds, task_);
}

// Its primary and its siblings share its system identifier.
std::optional<std::string> Session::WhyNotExpected(const Question& question) {
  const auto [system_id, started_at, port, backend, in_recovery] =
      OnlyRow<5>(Query(kIdentityQuery));
  const PidFile& postmaster = question.postmaster;
  if (static_cast<uint64_t>(IntegerIn(system_id)) != question.control.system_id)
    return "it has another system identifier";
  if (in_recovery != "t" && question.control.state == ClusterState::kArchiveRecovery)
    return "it is a primary";
  const auto process = StatOf(static_cast<pid_t>(IntegerIn(backend)));
  if (question.shares_pids && (!process || process->parent != postmaster.pid))
    return Concat("its processes are not children of postmaster ", postmaster.pid);
  if (IntegerIn(port) != postmaster.port) return Concat("it listens on port ", IntegerIn(port));
  // A postmaster notes its start time after it has made its pid file, and before it is ready. The
  // file may be on a machine with another clock, so this is only for want of process ids.
  const int64_t started = IntegerIn(started_at);
  if (!question.shares_pids && (started < postmaster.started_at ||
                                static_cast<double>(started) > postmaster.written_at + 1)) {
    return "it was started at another time";
  }
  return std::nullopt;
}

SqlAnswer Session::Answer(const Question& question) {
  if (!connection_) {
    connection_.emplace(dsn_, pgdata_, task_);
    settings_due_ = 0;
    if (const auto why = WhyNotExpected(question)) {
      throw Error(ErrorCode::kMixedClusters,
                  Spelled("the server that answered is not the one in --pgdata: "), *why,
                  Spelled(". Point --dsn at the recovering server itself, or leave it out."));
    }
  }
  if (MonotonicSeconds() >= settings_due_) {
    for (const QueryResult::Row& row : Query(kSettingsQuery).rows) {
      if (row.size() == 2 && row[0] && row[1]) settings_[*row[0]] = {*row[1], "the server"};
    }
    settings_due_ = MonotonicSeconds() + kSqlSettingsSeconds;
  }

  const auto [replayed, received, is_streaming, primary, silent_ms] =
      OnlyRow<5>(Query(kPositionQuery));
  SqlAnswer answer{ParseLsn(replayed.value_or("")),
                   {is_streaming == "t", ParseLsn(received.value_or(""))},
                   settings_};
  if (const Lsn end = ParseLsn(primary.value_or("")).value_or(0))
    answer.stream.primary = {end, WallSeconds() - static_cast<double>(IntegerIn(silent_ms)) / 1000};
  if (question.wants_wait) {
    const auto [event, is_paused] = OnlyRow<2>(Query(kWaitQuery));
    answer.wait = {event, is_paused == "t"};
  }
  if (question.wants_blocking_pid)
    answer.blocking_pid = ParseInteger<pid_t>(OnlyRow<1>(Query(kBlockerQuery))[0].value_or(""));
  return answer;
}

}  // namespace walahead
