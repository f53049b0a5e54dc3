#include "restore/recovery.h"

#include <unistd.h>

#include <filesystem>

#include "fetch/restore_command.h"
#include "restore/log.h"
#include "restore/segment_check.h"
#include "walahead/base/error.h"
#include "walahead/base/file.h"
#include "walahead/wal/source.h"

namespace walahead::restore {
namespace {

constexpr size_t kFurthestLocalLook = 256;
constexpr Timeline kGuessedTimelines = 8;

struct WalInHand {
  std::optional<Lsn> last_record;
  bool has_target = false;
};

// All that the server can replay without another file.
WalInHand ReadWalInHand(const Recovery& recovery, const std::string& file,
                        const SegmentSequence& sequence) {
  SourceOptions options{.paths = {recovery.pgdata.path()},
                        .timeline = sequence.target(),
                        .detail = Detail::kReferences,
                        .tail = true};
  if (!file.empty()) options.paths.push_back(file);
  const std::optional<RecoveryTarget> target = recovery.target();
  WalInHand wal;
  try {
    Task task;
    const auto source = OpenSource(options, task);
    for (BatchPtr batch; !wal.has_target && (batch = source->Next());) {
      wal.last_record = batch->records.back().lsn;
      wal.has_target = HasTarget(*batch, target);
    }
  } catch (const Error&) {
    // The server cannot get further either.
  }
  return wal;
}

}  // namespace

std::optional<DataDirectory> ClusterOf(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (folder.filename() != "pg_wal") return std::nullopt;
  const std::string pgdata = folder.has_parent_path() ? folder.parent_path() : ".";
  try {
    return DataDirectory(pgdata);
  } catch (const Error& error) {
    // Once for each recovery: every call is a child of the startup process.
    const auto startup = StartupProcess::OfCaller(pgdata);
    if (startup && !StatOf(startup->pid()).value_or(ProcessStat{}).has_reaped_child) {
      Log(Concat(
          error.cause(),
          " So walahead-restore only runs your command, and passes its status on. It fetches "
          "nothing ahead, checks no segment, and cannot tell the end of the archive from a "
          "failure. A newer walahead may know this server."));
    }
    return std::nullopt;
  }
}

std::string RestartPoint(const DataDirectory& pgdata, const std::string& name) {
  // Until redo has begun, the server does not know how far back it needs the WAL.
  const ControlFile& control = pgdata.control();
  const auto asked = SegmentId::Parse(name);
  const bool in_redo =
      control.state == ClusterState::kArchiveRecovery && !Exists(pgdata.path() + "/backup_label");
  if (!asked || !in_redo ||
      asked->Start(control.segment_size) + control.segment_size <= control.redo) {
    return std::string(RestoreCommand::kNoRestartPoint);
  }
  return SegmentId::At(control.timeline, control.redo, control.segment_size).Name();
}

bool IsNeeded(const DataDirectory& pgdata, SegmentId id) {
  const uint32_t size = pgdata.control().segment_size;
  return id.Start(size) + size > pgdata.redo_point().lsn;
}

std::string Preserve(const DataDirectory& pgdata, const std::string& name,
                     const std::string& path) {
  const SegmentId id = SegmentId::Parse(name).value();
  FetchOutcome file{.kind = FetchOutcome::Kind::kWhole};
  CheckSegment(path, id, pgdata.control(), std::nullopt, file);
  // A damaged one must not take the place of the server's own copy.
  const bool fits =
      file.delivered() && (file.kind != FetchOutcome::Kind::kDamaged || !HasSegment(pgdata, id));
  const bool is_needed = fits && IsNeeded(pgdata, id);
  const std::string folder = pgdata.wal_path() + (is_needed ? "" : "/walahead-kept");
  const std::string kept = Concat(folder, "/", name);
  std::filesystem::create_directory(folder);
  unlink(kept.c_str());
  if (link(path.c_str(), kept.c_str()) != 0) std::filesystem::copy_file(path, kept);
  return std::filesystem::absolute(kept).lexically_normal();
}

std::optional<RecoveryTarget> Recovery::target() const {
  return settings.target ? settings.target->in_wal : std::nullopt;
}

bool Recovery::Has(const std::string& name) const {
  const auto id = SegmentId::Parse(name);
  return id ? HasSegment(pgdata, *id) : Exists(PathOf(name));
}

std::vector<std::string> Recovery::Guesses(const std::string& name) const {
  const uint32_t size = segment_size();
  const DataDirectory::RedoPoint redo = pgdata.redo_point();
  const auto name_at = [&](Lsn lsn) { return SegmentId::At(redo.timeline, lsn, size).Name(); };
  // The server begins with its checkpoint.
  std::vector<std::string> guesses{name_at(redo.checkpoint)};
  if (const auto asked = SegmentId::Parse(name)) {
    const std::string before = SegmentId::At(asked->timeline, asked->Start(size) - 1, size).Name();
    if (before != guesses[0] && Has(before)) guesses.insert(guesses.begin(), before);
  } else if (const auto timeline = ParseInteger<Timeline>(name.substr(0, 8), 16)) {
    // It has found the timelines before this one, and one of them may begin in that segment.
    for (Timeline later = redo.timeline + 1;
         later < *timeline && later <= redo.timeline + kGuessedTimelines; ++later)
      guesses.push_back(SegmentId::At(later, redo.checkpoint, size).Name());
  }
  Lsn first_lacking = redo.checkpoint;
  while (Has(name_at(first_lacking))) first_lacking += size;
  if (first_lacking != redo.checkpoint) guesses.push_back(name_at(first_lacking));
  // A copy of a running server may have all of its WAL in a segment that was never archived.
  if (redo.lsn >= Lsn{2} * size) guesses.push_back(name_at(redo.lsn - size));
  return guesses;
}

size_t Recovery::Reach(SegmentId asked, bool is_first) const {
  const Lsn start = asked.Start(segment_size());
  // It wants only the checkpoint record from this one, and will then go back.
  if (const auto redo = is_first ? std::optional(pgdata.redo_point()) : std::nullopt;
      redo && redo->lsn < start && AlignDown(redo->checkpoint, segment_size()) == start) {
    return 0;
  }
  const std::optional<Lsn> lsn = target().value_or(RecoveryTarget()).lsn;
  return lsn ? (std::max(*lsn, start) - start) / segment_size() : SIZE_MAX;
}

Recovery::Weight Recovery::Weigh(const std::string& name, const std::string& file,
                                 const SegmentSequence& sequence) const {
  using Stakes = Supply::Stakes;
  const auto id = SegmentId::Parse(name);
  if (id && sequence.IsOnEmptyTimeline()) return {Stakes::kNone};
  FetchOutcome own_copy;
  if (file.empty() && Has(name)) {
    own_copy.kind = FetchOutcome::Kind::kWhole;
    if (id) CheckSegment(PathOf(name), *id, pgdata.control(), std::nullopt, own_copy);
  }
  if (own_copy.kind == FetchOutcome::Kind::kWhole || name == HistoryFileName(1))
    return {Stakes::kNone};
  if (settings.is_standby) return {Stakes::kOurFault};
  if (target() && ReadWalInHand(*this, file, sequence).has_target)
    return {id ? Stakes::kNone : Stakes::kOurFault};
  if (own_copy.kind == FetchOutcome::Kind::kDamaged) return {Stakes::kEndOfWal, name};
  for (size_t distance = 1; id && distance <= kFurthestLocalLook; ++distance) {
    if (const std::string later = sequence.NameAt(distance); Has(later))
      return {Stakes::kEndOfWal, later};
  }
  return {Stakes::kEndOfWal};
}

std::string Recovery::Remedy(const std::string& file, const SegmentSequence& sequence) const {
  const std::optional<Lsn> last = ReadWalInHand(*this, file, sequence).last_record;
  const std::string mend =
      "Recovery is stopped, so that the server does not open without later transactions. Repair "
      "the "
      "archive or the command, and start the server again";
  if (!last) return mend + ".";
  const bool is_inclusive = !settings.all || IsOn(*settings.all, "recovery_target_inclusive");
  return Concat(mend, ". Or, to open it with only the WAL before this, ",
                settings.target ? "remove " + settings.target->text + " and " : "", "set ",
                SettingLine("recovery_target_lsn", FormatLsn(*last)),
                is_inclusive ? "" : ", recovery_target_inclusive = on",
                " and recovery_target_action = promote.");
}

}  // namespace walahead::restore
