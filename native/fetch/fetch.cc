#include "fetch/fetch.h"

#include <sys/eventfd.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace walahead {
namespace {

using Kind = FetchOutcome::Kind;

// The end of the output, where the cause mostly stands, as one line.
std::string Said(const std::string& log_path) {
  constexpr size_t kShownBytes = 2000;
  const auto log = File::OpenIfExists(log_path);
  if (!log) return "";
  const uint64_t size = log->Size();
  std::string tail(std::min<uint64_t>(size, kShownBytes), ' ');
  log->ReadAt(size - tail.size(), std::as_writable_bytes(std::span(tail)));
  std::string said;
  for (const char c : tail) {
    const bool blank = static_cast<unsigned char>(c) <= ' ';
    if (!blank || !(said.empty() || said.ends_with(' '))) said += blank ? ' ' : c;
  }
  said.erase(said.find_last_not_of(". ") + 1);
  return said.empty() ? "" : Concat(" (", size > kShownBytes ? "..." : "", said, ")");
}

// What a killed shell had started may go on, and is a running fetch all the same.
void AwaitGroup(const FetchProcess& process) {
  const double deadline = MonotonicSeconds() + process.patience_seconds();
  while (kill(-process.id().pid, 0) == 0 && MonotonicSeconds() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

FetchOutcome Judge(int status, const std::string& name, const std::string& path,
                   const FetchCheck& check) {
  if (WIFSIGNALED(status))
    return {Kind::kBroken, Concat("was killed by signal ", WTERMSIG(status))};
  if (const int code = WEXITSTATUS(status); code != 0) {
    return {code > kHighestOrdinaryStatus ? Kind::kBroken : Kind::kAbsent,
            Concat("exited with status ", code)};
  }
  const auto file = File::OpenIfExists(path);
  if (!file) return {Kind::kAbsent, "exited with status 0 but wrote no file"};
  if (file->Size() == 0) return {Kind::kUnusable, "exited with status 0 but left an empty file"};
  if (const auto fault = check ? check(name, path) : std::nullopt)
    return {Kind::kUnusable, "gave a file that " + *fault};
  return {Kind::kFetched};
}

FetchOutcome Await(const FetchProcess& process, const std::string& name, const std::string& path,
                   const FetchCheck& check) {
  const double began = MonotonicSeconds();
  try {
    int status = 0;
    while (waitpid(process.id().pid, &status, 0) < 0) {
      if (errno != EINTR) throw SystemError("wait for", "it");
    }
    const double seconds = MonotonicSeconds() - began;
    if (WIFSIGNALED(status)) AwaitGroup(process);
    FetchOutcome result = Judge(status, name, path, check);
    if (result.kind != Kind::kFetched) result.failure += Said(process.log_path());
    result.seconds = seconds;
    return result;
  } catch (const std::exception& error) {
    return {Kind::kBroken, Concat("failed (", error.what(), ")"), MonotonicSeconds() - began};
  }
}

}  // namespace

Fetch::Fetch(std::string name, FetchProcess process, FetchCheck check,
             std::shared_ptr<const Descriptor> wakeup)
    : name_(std::move(name)), process_(std::move(process)) {
  std::promise<FetchOutcome> promise;
  result_ = promise.get_future();
  // It has copies of all that it uses, since a command that hangs must not hold up our end.
  std::thread([process = process_, name = name_, path = path(), check = std::move(check),
               wakeup = std::move(wakeup), promise = std::move(promise)]() mutable {
    promise.set_value(Await(process, name, path, check));
    eventfd_write(wakeup->fd(), 1);
  }).detach();
}

Fetch::~Fetch() {
  if (!process_.id().alive()) RemoveTree(process_.folder());
}

std::optional<FetchOutcome> Fetch::TakeResult() {
  if (result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return std::nullopt;
  return result_.get();
}

}  // namespace walahead
