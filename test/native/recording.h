// A recovery as the monitor saw it, as text: a line for each look, and then when it opened.
// scripts/make-recordings.ts makes those in test/fixtures/recoveries.
#pragma once

#include <iostream>

#include "status/progress.h"

namespace walahead {

struct Look {
  ServerSnapshot server;
  RecoverySettings settings;
  Sample sample;
  // Set at the look that made it.
  std::optional<Forecast> forecast;
};

// Both directions go through Transfer, so that they cannot differ.
struct Writer {
  void operator()(const auto&... values) { (Put(values), ...); }
  template <typename Value>
  void Put(const Value& value) {
    out << static_cast<std::conditional_t<std::is_enum_v<Value>, int, double>>(value) << ' ';
  }
  bool Has(auto& optional) { return Put(optional.has_value()), optional.has_value(); }
  void Count(auto& list) { Put(list.size()); }

  std::ostream& out;
};

struct Parser {
  void operator()(auto&... values) { (Take(values), ...); }
  template <typename Value>
  void Take(Value& value) {
    const double number = Number();
    value = static_cast<Value>(
        static_cast<std::conditional_t<std::is_enum_v<Value>, int, double>>(number));
  }
  bool Has(auto& optional) { return Number() != 0 && (optional.emplace(), true); }
  void Count(auto& list) { list.resize(static_cast<size_t>(Number())); }

  double Number() {
    double number = 0;
    in >> number;
    return number;
  }

  std::istream& in;
};

inline void Transfer(auto io, Look& look) {
  auto& [server, settings, sample, forecast] = look;
  ReplayActivity& activity = server.activity;
  io(server.at, server.state, server.phase, server.source, server.position, server.redo,
     server.control.segment_size, settings.prefetches, settings.io_concurrency, settings.syncs);
  io(sample.at, sample.cause, sample.is_in_disk_wait, sample.position, sample.cpu_seconds,
     sample.io.reads, sample.io.read_bytes, sample.io.writes, sample.io.write_bytes);
  io.Has(settings.restore_command);
  if (io.Has(activity.cause)) io(*activity.cause);
  if (io.Has(activity.control_written_at)) io(*activity.control_written_at);
  if (auto& restored = activity.restored; io.Has(restored)) {
    io(restored->latest, restored->at);
    if (auto& pace = restored->pace; io.Has(pace)) io(pace->from, pace->to, pace->seconds);
  }
  if (!io.Has(forecast)) return;
  const auto work = [&io](Work& each) {
    io(each.cpu_seconds, each.scan_seconds, each.requests, each.bytes);
  };
  io(forecast->end_of_wal.lsn);
  for (Work& part : forecast->checkpoint) work(part);
  io.Count(forecast->stretches);
  for (Stretch& stretch : forecast->stretches) {
    io(stretch.start, stretch.end);
    work(stretch.work);
  }
}

}  // namespace walahead
