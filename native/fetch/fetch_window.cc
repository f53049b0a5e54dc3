#include "fetch/fetch_window.h"

#include <algorithm>

namespace walahead {
namespace {

// A file that is missing from the middle of an archive is not asked for without end.
constexpr unsigned kMaxFailures = 3;

}  // namespace

void FetchWindow::MoveTo(const std::string& name, NameAhead ahead, size_t reach) {
  names_ = {name};
  ahead_ = std::move(ahead);
  reach_ = reach;
}

const std::string& FetchWindow::NameAt(size_t distance) {
  while (names_.size() <= distance) names_.push_back(ahead_(names_.size()));
  return names_[distance];
}

FetchWindow::Entry* FetchWindow::Find(const std::string& name) {
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : &entry->second;
}

size_t FetchWindow::Limit(size_t size) {
  const size_t limit = std::min(size, reach_);
  for (size_t distance = 0; distance < limit; ++distance) {
    const Entry* entry = Find(NameAt(distance));
    if (entry != nullptr && entry->outcome.has_target) return distance;
  }
  return limit;
}

size_t FetchWindow::LastHeld(size_t limit) {
  for (; limit > 0; --limit) {
    const Entry* entry = Find(NameAt(limit));
    if (entry != nullptr && entry->state == State::kHeld) break;
  }
  return limit;
}

std::vector<std::string> FetchWindow::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

std::vector<std::string> FetchWindow::Outside(size_t size) {
  if (names_.empty()) return {};
  const size_t limit = Limit(size);
  NameAt(limit);
  // Names rise with their distance, even across a timeline switch.
  const auto end = names_.begin() + static_cast<ptrdiff_t>(limit) + 1;
  std::vector<std::string> outside = names();
  std::erase_if(outside,
                [&](const auto& name) { return binary_search(names_.begin(), end, name); });
  return outside;
}

void FetchWindow::ForgetFailures() {
  std::erase_if(entries_, [](const auto& each) { return each.second.state == State::kFailed; });
}

size_t FetchWindow::held() const {
  return std::ranges::count(entries_, State::kHeld,
                            [](const auto& each) { return each.second.state; });
}

std::optional<std::string> FetchWindow::NextToFetch(size_t size) {
  const size_t limit = Limit(size);
  const size_t last_held = LastHeld(limit);
  for (size_t distance = 0; distance <= limit && limit > 0; ++distance) {
    const Entry* entry = Find(NameAt(distance));
    // The reader's own is for the reader to fetch.
    if (entry == nullptr && distance > 0) return NameAt(distance);
    if (entry == nullptr || entry->state != State::kFailed) continue;
    if (distance >= last_held) break;
    if (distance > 0 && entry->failures < kMaxFailures) return NameAt(distance);
  }
  return std::nullopt;
}

std::optional<size_t> FetchWindow::PossibleEnd(size_t size) {
  const size_t limit = Limit(size);
  for (size_t distance = LastHeld(limit); distance <= limit && limit > 0; ++distance) {
    const Entry* entry = Find(NameAt(distance));
    if (entry != nullptr && entry->state == State::kFailed) return distance;
    if (distance > 0 && (entry == nullptr || entry->state == State::kRunning)) break;
  }
  return std::nullopt;
}

std::vector<std::string> FetchWindow::HeldRun() {
  std::vector<std::string> run;
  for (const Entry* entry = nullptr; run.size() < reach_ &&
                                     (entry = Find(NameAt(run.size() + 1))) != nullptr &&
                                     entry->state == State::kHeld;) {
    run.push_back(NameAt(run.size() + 1));
  }
  return run;
}

}  // namespace walahead
