#include "fetch/fetcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "walahead/base/error.h"

namespace walahead {
namespace {

constexpr double kLookSeconds = 0.25;
constexpr double kMeasureSeconds = 0.02;

}  // namespace

Fetcher::Fetcher(Options options)
    : options_(std::move(options)),
      wakeup_(std::make_shared<Descriptor>(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
  if (wakeup_->fd() < 0) throw SystemError("prepare to fetch into", options_.folder);
}

void Fetcher::Perform(const SupplyAction& action) {
  using Kind = SupplyAction::Kind;
  if (action.kind == Kind::kStart) {
    Start(action);
  } else if (action.kind == Kind::kEnd && running_.contains(action.run)) {
    std::thread(EndProcesses, std::vector{running_.at(action.run).process().id()}, 0).detach();
  } else if (action.kind == Kind::kHold) {
    Hold(action);
  } else if (action.kind == Kind::kDrop) {
    unlink(PathOf(action.name).c_str());
  }
}

void Fetcher::Hold(const SupplyAction& action) const {
  try {
    MoveFile(FileOf(action.run), PathOf(action.name));
  } catch (const Error&) {
    // Taking the file then fails too, and it is fetched again.
  }
}

void Fetcher::Start(const SupplyAction& action) {
  if (action.place == RunPlace::kCaller) callers_run_ = action.run;
  const std::string destination = action.place == RunPlace::kBeside ? options_.beside : "";
  try {
    if (!destination.empty()) unlink(destination.c_str());
    running_.try_emplace(
        action.run, action.name, options_.command,
        FetchProcess::Start(options_.command, action.name,
                            destination.empty() ? options_.folder : options_.beside_folder,
                            destination, options_.permit),
        destination, options_.check, wakeup_);
  } catch (const std::exception& error) {
    unstarted_[action.run] = {.kind = FetchOutcome::Kind::kBroken,
                              .failure = Concat("could not be started (", error.what(), ")")};
    eventfd_write(wakeup_->fd(), 1);
  }
}

void Fetcher::Report(Supply& supply, double now) {
  eventfd_t ignored = 0;
  eventfd_read(wakeup_->fd(), &ignored);
  finished_.clear();
  LookAround(supply, now);
  std::map<RunId, FetchOutcome> outcomes = std::exchange(unstarted_, {});
  for (auto& [id, fetch] : running_) {
    std::optional<FetchOutcome> outcome = fetch.TakeResult();
    if (!outcome) continue;
    outcomes.emplace(id, std::move(*outcome));
    if (fetch.process().HasOtherSegments(fetch.name())) supply.FoundOwnPrefetching();
  }
  for (const auto& [id, outcome] : outcomes) {
    finished_.insert(running_.extract(id));
    if (id == callers_run_) callers_outcome_ = outcome;
    supply.Finished(id, outcome, now);
  }
}

void Fetcher::LookAround(Supply& supply, double now) {
  if (!running_.empty() && now - measured_at_ >= kMeasureSeconds) {
    measured_at_ = now;
    running_.begin()->second.MeasureMemory();
  }
  if (now - looked_at_ < kLookSeconds) return;
  looked_at_ = now;
  for (auto& [id, fetch] : running_) {
    if (fetch.HasProgressed()) supply.Progressed(id, now);
  }
  // A tool that goes on in the background makes its folder anew, after we have removed it.
  for (const FetchProcess& process : FetchProcess::FindAll(options_.folder)) {
    const auto is_its = [&](const auto& each) {
      return each.second.process().folder() == process.folder();
    };
    if (std::ranges::any_of(running_, is_its)) continue;
    if (process.HasOtherSegments("")) supply.FoundOwnPrefetching();
    RemoveTree(process.folder());
  }
}

void Fetcher::Wait(double seconds, int other_fd) const {
  pollfd events[] = {{wakeup_->fd(), POLLIN, 0}, {other_fd, POLLIN, 0}};
  poll(events, std::size(events), static_cast<int>(seconds * 1000));
}

std::vector<ProcessId> Fetcher::processes() const {
  std::vector<ProcessId> processes;
  for (const auto& [id, fetch] : running_) processes.push_back(fetch.process().id());
  return processes;
}

}  // namespace walahead
