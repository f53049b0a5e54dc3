#include "replay/forecast.h"

#include <algorithm>
#include <bitset>

#include "base/clock.h"
#include "walahead/storage/file_storage.h"

namespace walahead {
namespace {

constexpr uint64_t kLookBackBytes = uint64_t{256} << 20;
constexpr uint64_t kTailBytes = uint64_t{8} << 20;
// A stretch is this share of its distance from the position, or of a segment.
constexpr uint64_t kStretchesInDistance = 16;
constexpr uint64_t kStretchesInSegment = 64;

// Shares of the budget at which each part of the work must end.
constexpr double kSearchDue = 0.25;
constexpr double kLookBackDue = 0.35;
constexpr double kSegmentDue = 0.55;
constexpr double kSamplingDue = 0.9;

double Ratio(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
}

// What a cluster's files and the page cache hold. The kernel is asked once about each piece.
class RealFiles {
 public:
  explicit RealFiles(const DataDirectory& pgdata)
      : storage_([&pgdata](const RelationFork& fork) { return pgdata.PathOf(fork); }, {}) {}

  std::optional<BlockNumber> Size(const RelationFork& fork) {
    const auto size = storage_.Size(storage_.files().Intern(fork));
    bytes_ += uint64_t{size.value_or(0)} * kBlockSize;
    return size;
  }

  bool Cached(const RelationFork& fork, BlockNumber block) {
    const PageId piece{storage_.files().Intern(fork), block - block % kPieceBlocks};
    if (pieces_.Find(piece) == nullptr) {
      std::array<uint8_t, kPieceBlocks> flags{};
      const bool known = storage_.Resident({piece.file, piece.block, kPieceBlocks}, flags);
      std::bitset<kPieceBlocks>& cached = pieces_[piece];
      for (size_t i = 0; i < flags.size(); ++i) cached[i] = known && flags[i] != 0;
    }
    return (*pieces_.Find(piece))[block % kPieceBlocks];
  }

  // Of the forks whose size was asked for.
  uint64_t bytes() const { return bytes_; }

 private:
  static constexpr BlockNumber kPieceBlocks = 256;

  FileStorage storage_;
  FlatMap<PageId, std::bitset<kPieceBlocks>> pieces_;
  uint64_t bytes_ = 0;
};

SourceOptions Tailing(SourceOptions wal, Lsn start) {
  wal.start = start;
  wal.tail = true;
  return wal;
}

Scenario AllCached(Scenario scenario) {
  scenario.disk.warm = true;
  return scenario;
}

// Far from the position, fewer will do. Those with many reads stay apart from those with few.
std::vector<Stretch> Joined(const std::vector<Stretch>& stretches, Lsn position,
                            uint32_t segment_size) {
  constexpr double kFewReads = 16;
  constexpr double kAlike = 4;
  std::vector<Stretch> joined;
  for (const Stretch& next : stretches) {
    if (!joined.empty() && joined.back().end == next.start) {
      Stretch& last = joined.back();
      const uint64_t distance = std::max(last.start, position) - std::min(last.start, position);
      const uint64_t longest =
          std::max(distance / kStretchesInDistance, segment_size / kStretchesInSegment);
      const double expected = last.work.requests * next.length() / last.length();
      const auto [fewer, more] = std::minmax(expected, next.work.requests);
      if (next.end - last.start <= longest && more <= kAlike * fewer + kFewReads) {
        last = {last.start, next.end, last.work + next.work};
        continue;
      }
    }
    joined.push_back(next);
  }
  return joined;
}

class Forecaster {
 public:
  Forecaster(const ForecastOptions& options, Task& task)
      : options_(options),
        pgdata_(options.wal.pgdata, options.wal.assume_version),
        reader_(Tailing(options.wal, options.position), &pgdata_, task),
        real_(pgdata_),
        server_(
            AllCached(options.scenario),
            {.wal = reader_.info(),
             .hooks = {
                 .real_size = [this](const RelationFork& fork) { return real_.Size(fork); },
                 .really_cached = [this](const RelationFork& fork,
                                         BlockNumber block) { return real_.Cached(fork, block); }}},
            task) {}

  Forecast Run() && {
    const Lsn position = options_.position;
    result_.end_of_wal = FindEndOfWal(reader_, position);
    Lsn end = std::min(result_.end_of_wal.lsn, options_.stop.value_or(kMaxLsn));
    const Lsn redo = std::min(pgdata_.redo_point().lsn, position);
    if (options_.target) {
      const Lsn from = std::max(redo, options_.search_from);
      result_.target = FindTarget(reader_, *options_.target, from, end, Due(kSearchDue));
      end = result_.target.found.value_or(end);
    }
    end = std::max(end, position);

    WalSampler sampler(reader_, [this](const BatchPtr& batch) {
      const Work before = Done();
      server_.Feed(batch);
      return Done() - before;
    });
    sampler.SkipTo(std::max(redo, position - std::min(position, kLookBackBytes)));
    sampler.Sample(position, Due(kLookBackDue));
    server_.disk().Cool(options_.dirty_bytes);

    const uint32_t segment_size = reader_.info().segment_size;
    sampler.Sample(std::min(AlignUp(position + 1, segment_size), end), Due(kSegmentDue));
    sampler.Sample(AlignDown(end - std::min(end, kTailBytes), segment_size), Due(kSamplingDue));
    sampler.Sample(end, Due(1));

    std::vector<Stretch> stretches = sampler.TakeStretches();
    const auto read_since = [&](Lsn from) {
      uint64_t bytes = 0;
      for (const Stretch& each : stretches)
        bytes += each.guessed || each.end <= from ? 0 : each.end - each.start;
      return bytes;
    };
    result_.read_share =
        end > position ? std::min(Ratio(read_since(position), end - position), 1.0) : 1;
    Checkpoint(Ratio(end - redo, read_since(0)));
    LimitReads(stretches);
    result_.stretches = Joined(stretches, position, segment_size);
    result_.wasted_share = WastedShare();
    return std::move(result_);
  }

 private:
  double Due(double share) const { return began_ + share * options_.budget_seconds; }

  Work Done() {
    const ModelledDisk& disk = server_.disk();
    return {disk.busy_seconds(), server_.scan_seconds(),
            static_cast<double>(disk.read_so_far().reads),
            static_cast<double>(disk.read_so_far().blocks * kBlockSize)};
  }

  // A sample cannot know which pages the WAL before it will have brought. But where the files fit
  // in the cache, no page is read twice.
  void LimitReads(std::vector<Stretch>& stretches) {
    if (real_.bytes() > options_.scenario.disk.cache_bytes) return;
    double room = std::max(static_cast<double>(real_.bytes()) - Done().bytes, 0.0);
    for (auto& [start, end, work, guessed] : stretches) {
      if (!guessed) continue;
      if (work.bytes > room) {
        work.requests *= room / work.bytes;
        work.bytes = room;
      }
      room -= work.bytes;
    }
  }

  // The real server has replayed `scale` times as much since its last checkpoint, which can have
  // dirtied more pages: up to all of its buffers, or all of the files.
  void Checkpoint(double scale) {
    server_.FinishRedo();
    const auto done = [](const WriteCount& count) {
      return Work{0, 0, static_cast<double>(count.writes),
                  static_cast<double>(count.blocks * kBlockSize)};
    };
    const WriteBack& written = server_.disk().write_back();
    const Work all_before = done(written.all()) + Work{server_.disk().busy_seconds()};
    const Work long_before = done(written.long_runs());
    server_.Open();
    const Work all = done(written.all()) + Work{server_.disk().busy_seconds()} - all_before;
    const Work long_runs = done(written.long_runs()) - long_before;
    const auto most = static_cast<double>(
        std::min(real_.bytes(), uint64_t{server_.pool().capacity()} * kBlockSize));
    const double times = std::max(std::min(scale, most / std::max(all.bytes, 1.0)), 1.0);
    result_.checkpoint = {(all - long_runs) * times, long_runs * times};
  }

  double WastedShare() {
    ReadAccount all;
    for (const ReadAccount& account : server_.disk().CloseAccounts()) all += account;
    const auto wasted = [&](WasteCause cause) {
      return all.wasted_by[static_cast<size_t>(cause)].reads;
    };
    return Ratio(wasted(WasteCause::kImage) + wasted(WasteCause::kInit), all.total.reads);
  }

  const ForecastOptions& options_;
  const double began_ = MonotonicSeconds();
  const DataDirectory pgdata_;
  WalReader reader_;
  RealFiles real_;
  ModelledServer server_;
  Forecast result_;
};

}  // namespace

std::vector<Stretch> Forecast::Between(Lsn from, Lsn to) const {
  std::vector<Stretch> parts;
  for (const Stretch& whole : stretches) {
    Stretch part{std::max(whole.start, from), std::min(whole.end, to)};
    if (part.start >= part.end) continue;
    part.work = whole.work * (part.length() / whole.length());
    parts.push_back(part);
  }
  return parts;
}

Work Forecast::WorkBetween(Lsn from, Lsn to) const {
  Work sum;
  for (const Stretch& part : Between(from, to)) sum = sum + part.work;
  return sum;
}

double Forecast::BytesCovered(Lsn from, Lsn to) const {
  double bytes = 0;
  for (const Stretch& part : Between(from, to)) bytes += part.length();
  return bytes;
}

Forecast MakeForecast(const ForecastOptions& options, Task& task) {
  if (options.scenario.policy.starts_with("merged"))
    throw Error(ErrorCode::kBadInput, "a forecast is for a policy that a server has.");
  return Forecaster(options, task).Run();
}

}  // namespace walahead
