#include "replay/forecast.h"

#include <algorithm>
#include <bitset>

#include "base/clock.h"
#include "storage/file_storage.h"

namespace walahead {
namespace {

constexpr uint64_t kLookBackBytes = uint64_t{256} << 20;
constexpr uint64_t kParts = 32;
// A stretch is this share of its distance from the position, or of a segment.
constexpr uint64_t kStretchesInDistance = 16;
constexpr uint64_t kStretchesInSegment = 64;

// Shares of the budget: when the search for the target and the look-back must end, up to when the
// WAL is read without a gap, and when the remaining parts are no longer even sampled.
constexpr double kSearchDue = 0.3;
constexpr double kLookBackDue = 0.45;
constexpr double kSamplingStarts = 0.65;
constexpr double kOverdue = 1.3;

Work operator-(const Work& a, const Work& b) {
  return {a.cpu_seconds - b.cpu_seconds, a.scan_seconds - b.scan_seconds, a.requests - b.requests,
          a.bytes - b.bytes};
}

Work operator*(const Work& work, double factor) {
  return {work.cpu_seconds * factor, work.scan_seconds * factor, work.requests * factor,
          work.bytes * factor};
}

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
    if (options_.target) {
      result_.target = FindTarget(reader_, *options_.target,
                                  std::max(position, options_.search_from), end, Due(kSearchDue));
      end = result_.target.found.value_or(end);
    }
    end = std::max(end, position);

    const Lsn redo = std::min(pgdata_.redo_point().lsn, position);
    SkipTo(std::max(redo, position - std::min(position, kLookBackBytes)));
    const uint64_t looked_back = Replay(position, Due(kLookBackDue));
    server_.disk().Cool(options_.dirty_bytes);

    const uint64_t read = ReplayTheRest(end);
    result_.read_share = end > position ? std::min(Ratio(read, end - position), 1.0) : 1;
    LimitReads();
    Checkpoint(Ratio(end - redo, looked_back + read));
    result_.lured_share = LuredShare();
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

  void SkipTo(Lsn lsn) {
    reader_.SkipTo(lsn);
    at_ = lsn;
  }

  // Goes on to `end`, or for one batch and then until `deadline`. Returns how far it got.
  uint64_t Replay(Lsn end, double deadline) {
    const Lsn first = at_;
    Lsn start = at_;
    Work before = Done();
    for (bool goes_on = at_ < end; goes_on;) {
      const BatchPtr batch = reader_.Next();
      if (batch) {
        server_.Feed(batch);
        at_ = batch->records.back().end;
      }
      goes_on = batch && at_ < end && MonotonicSeconds() < deadline;
      const uint64_t distance =
          std::max(start, options_.position) - std::min(start, options_.position);
      const uint64_t length = std::max(distance / kStretchesInDistance,
                                       reader_.info().segment_size / kStretchesInSegment);
      if (at_ == start || (goes_on && at_ - start < length * 3 / 4)) continue;
      const Work now = Done();
      result_.stretches.push_back(
          {std::exchange(start, at_), at_, now - std::exchange(before, now)});
    }
    return at_ - first;
  }

  // Returns how much of it was read.
  uint64_t ReplayTheRest(Lsn end) {
    if (at_ < options_.position) SkipTo(options_.position);
    // A compressed segment is cheap to enter only at its start.
    const uint32_t segment_size = reader_.info().segment_size;
    const Lsn first = AlignDown(options_.position, segment_size);
    const uint64_t part_bytes = AlignUp((end - first) / kParts + 1, segment_size);
    uint64_t read = at_ - options_.position;
    Work per_byte;
    for (Lsn part = first; part < end; part += part_bytes) {
      const Lsn part_end = std::min(part + part_bytes, end);
      if (part == first || MonotonicSeconds() < Due(kOverdue)) {
        const double progress = Ratio(part_end - first, end - first);
        const Work before = Done();
        const uint64_t got =
            Replay(part_end, Due(kSamplingStarts + (1 - kSamplingStarts) * progress));
        if (got > 0) per_byte = (Done() - before) * Ratio(1, got);
        read += got;
      }
      if (at_ >= part_end) continue;
      guessed_.push_back(result_.stretches.size());
      result_.stretches.push_back({at_, part_end, per_byte * static_cast<double>(part_end - at_)});
      SkipTo(part_end);
    }
    return read;
  }

  // A sample cannot know which pages the WAL before it will have brought. But where the files fit
  // in the cache, no page is read twice.
  void LimitReads() {
    if (real_.bytes() > options_.scenario.disk.cache_bytes) return;
    double room = std::max(static_cast<double>(real_.bytes()) - Done().bytes, 0.0);
    for (const size_t index : guessed_) {
      Work& work = result_.stretches[index].work;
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
    const WriteBack& written = server_.disk().write_back();
    const auto done = [&] {
      return Work{server_.disk().busy_seconds(), 0, static_cast<double>(written.writes()),
                  static_cast<double>(written.written_blocks() * kBlockSize)};
    };
    const Work before = done();
    server_.Open();
    const Work work = done() - before;
    const auto most = static_cast<double>(
        std::min(real_.bytes(), uint64_t{server_.pool().capacity()} * kBlockSize));
    result_.checkpoint = work * std::max(std::min(scale, most / std::max(work.bytes, 1.0)), 1.0);
  }

  double LuredShare() {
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
  Lsn at_ = 0;
  // The stretches that were not read.
  std::vector<size_t> guessed_;
  Forecast result_;
};

}  // namespace

Forecast MakeForecast(const ForecastOptions& options, Task& task) {
  if (options.scenario.policy.starts_with("merged"))
    throw Error(ErrorCode::kBadInput, "a forecast is for a policy that a server has.");
  return Forecaster(options, task).Run();
}

}  // namespace walahead
