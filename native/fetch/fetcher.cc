#include "fetch/fetcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "cluster/segment_name.h"

namespace walahead {
namespace {

// A file that is missing from the middle of an archive is not asked for without end.
constexpr unsigned kMaxFailures = 3;

}  // namespace

Fetcher::Fetcher(Options options)
    : options_(std::move(options)),
      wakeup_(std::make_shared<Descriptor>(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
  if (wakeup_->fd() < 0) throw SystemError("prepare to fetch into", options_.folder);
}

Fetcher::Entry Fetcher::operator[](const std::string& name) const {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? Entry() : entry->second;
}

size_t Fetcher::ready() const {
  return std::ranges::count(entries_, State::kFetched,
                            [](const auto& each) { return each.second.state; });
}

void Fetcher::Pursue(std::span<const std::string> window, unsigned jobs) {
  size_t fetched_end = window.size();
  while (fetched_end > 0 && (*this)[window[fetched_end - 1]].state != State::kFetched)
    --fetched_end;

  for (size_t i = 0; i < window.size(); ++i) {
    const std::string& name = window[i];
    Entry& entry = entries_[name];
    if (entry.state == State::kFetched) continue;
    if (entry.state == State::kRunning) {
      if (i > 0 || entry.doubled || !Quiet(name, times_.late_seconds())) continue;
    } else if (entry.state == State::kFailed) {
      const bool later_fetched = i < fetched_end;
      if (!WorthRetrying(entry, later_fetched)) {
        if (later_fetched) continue;
        return;
      }
      if (later_fetched) times_.Refused(std::exchange(entry.company, 0));
    }
    if (!HasRoom(jobs, i == 0 ? &name : nullptr)) return;
    entry.doubled = entry.state == State::kRunning;
    Start(name);
  }
}

// At the true end of an archive a second try is a waste, so it takes some evidence.
bool Fetcher::WorthRetrying(const Entry& entry, bool later_fetched) const {
  if (later_fetched) return entry.failures < kMaxFailures;
  return entry.failures == 1 && entry.company > 1 && times_.has_refused();
}

// Late fetches do not count against `jobs`, so one that hangs holds up no other.
bool Fetcher::HasRoom(unsigned jobs, const std::string* needed_now) {
  unsigned all = 0;
  unsigned busy = 0;
  for (Run& run : runs_) {
    all += run.counts;
    busy += run.counts && !run.fetch.process().QuietFor(times_.late_seconds());
  }
  if (all < options_.max_jobs) return busy + 1 <= times_.tolerated() && (needed_now || busy < jobs);
  if (needed_now) EndHung(*needed_now);
  return false;
}

void Fetcher::Start(const std::string& name, const std::optional<RestoreCommand>& other) {
  FetchProcess process =
      FetchProcess::Start(other.value_or(options_.command), name, options_.folder,
                          times_.hung_seconds(), options_.permit);
  runs_.emplace_back(name, std::move(process), *this, !other && SegmentId::Parse(name));
  for (Run& run : runs_) run.most_company = std::max<unsigned>(run.most_company, running());
  entries_[name].state = State::kRunning;
}

void Fetcher::Collect() {
  eventfd_t ignored = 0;
  eventfd_read(wakeup_->fd(), &ignored);
  std::erase_if(runs_, [this](Run& run) {
    std::optional<FetchOutcome> result = run.fetch.TakeResult();
    if (result) Record(run, std::move(*result));
    return result.has_value();
  });
}

void Fetcher::Record(const Run& run, FetchOutcome result) {
  const std::string& name = run.fetch.name();
  if (run.counts && result.kind == FetchOutcome::Kind::kFetched) {
    ++fetched_;
    times_.Fetched(result.seconds, run.company_at_start);
  } else if (run.counts) {
    ++failed_;
  }

  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.state == State::kFetched) return;
  Entry& entry = found->second;
  if (run.fetch.process().was_ended() && result.kind != FetchOutcome::Kind::kFetched) {
    if (entry.state == State::kRunning) entries_.erase(found);
    return;
  }
  if (result.kind == FetchOutcome::Kind::kFetched &&
      rename(run.fetch.path().c_str(), PathOf(name).c_str()) != 0) {
    result = {FetchOutcome::Kind::kUnusable,
              Concat("gave a file, but we ", SystemError("keep", name).what())};
  }
  if (result.kind == FetchOutcome::Kind::kFetched) {
    if (entry.state == State::kRunning && entry.failures > 0) times_.Refused(entry.company);
    entry.state = State::kFetched;
  } else {
    ++entry.failures;
    entry.failed_at = MonotonicSeconds();
    entry.company = run.most_company;
    entry.failed_alone = run.most_company == 1;
    // Its twin may yet succeed, but nobody is to wait for that.
    entry.state = State::kFailed;
  }
  entry.result = std::move(result);
}

void Fetcher::EndHung(const std::string& spared) {
  for (Run& run : runs_) {
    FetchProcess& process = run.fetch.process();
    if (run.fetch.name() != spared && process.QuietFor(times_.hung_seconds())) process.End();
  }
}

bool Fetcher::Settle() {
  EndHung("");
  return runs_.empty();
}

void Fetcher::Abandon() {
  std::vector<FetchProcess> processes;
  for (const Run& run : runs_) processes.push_back(run.fetch.process());
  runs_.clear();
  try {
    if (!processes.empty()) std::thread(AwaitAll, std::move(processes)).detach();
  } catch (const std::system_error&) {
    // They are then left entirely to themselves.
  }
}

bool Fetcher::Quiet(const std::string& name, double seconds) {
  return (*this)[name].state == State::kRunning && std::ranges::all_of(runs_, [&](Run& run) {
           return run.fetch.name() != name || run.fetch.process().QuietFor(seconds);
         });
}

void Fetcher::Forget(const std::string& name) {
  if (entries_.erase(name) > 0) unlink(PathOf(name).c_str());
}

void Fetcher::ForgetIf(const std::function<bool(const std::string&, const Entry&)>& unwanted) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (unwanted(name, entry)) names.push_back(name);
  }
  for (const std::string& name : names) Forget(name);
}

void Fetcher::Wait(double seconds, int other_fd) const {
  pollfd events[] = {{wakeup_->fd(), POLLIN, 0}, {other_fd, POLLIN, 0}};
  poll(events, std::size(events), static_cast<int>(seconds * 1000));
}

}  // namespace walahead
