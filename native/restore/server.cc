#include "restore/server.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "fetch/restore_command.h"

namespace walahead::restore {
namespace {

bool Has(const DataDirectory& pgdata, const char* file) {
  return access(Concat(pgdata.path(), "/", file).c_str(), F_OK) == 0;
}

}  // namespace

std::optional<DataDirectory> ClusterOf(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (folder.filename() != "pg_wal") return std::nullopt;
  try {
    return DataDirectory(folder.has_parent_path() ? folder.parent_path() : ".");
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Server> Server::Find(const DataDirectory& pgdata) {
  const std::string lock = ReadSmallFile(pgdata.path() + "/postmaster.pid", 32).value_or("");
  const auto postmaster = ParseInteger<pid_t>(lock.substr(0, lock.find('\n')));
  pid_t ancestor = getppid();
  for (auto stat = StatOf(ancestor); postmaster && stat; stat = StatOf(ancestor)) {
    if (stat->parent == *postmaster) return Server{pgdata, *postmaster, {ancestor, stat->started}};
    ancestor = stat->parent;
  }
  return std::nullopt;
}

bool Server::recovering() const {
  const auto stat = StatOf(startup.pid);
  return stat && stat->started == startup.started && stat->parent == postmaster;
}

bool IsStandby(const DataDirectory& pgdata) { return Has(pgdata, "standby.signal"); }

std::string RestartPoint(const DataDirectory& pgdata, const std::string& name) {
  // Until redo has begun, the server does not know how far back it needs the WAL.
  const ControlFile& control = pgdata.control();
  const auto asked = SegmentId::Parse(name);
  const bool in_redo =
      control.state == ClusterState::kArchiveRecovery && !Has(pgdata, "backup_label");
  if (!asked || !in_redo ||
      asked->Start(control.segment_size) + control.segment_size <= control.redo) {
    return std::string(RestoreCommand::kNoRestartPoint);
  }
  return SegmentId::At(control.timeline, control.redo, control.segment_size).Name();
}

std::optional<SegmentId> RedoSegmentBefore(const DataDirectory& pgdata, SegmentId asked) {
  const uint32_t size = pgdata.control().segment_size;
  const DataDirectory::RedoPoint redo = pgdata.redo_point();
  const bool holds_checkpoint = Has(pgdata, "backup_label") ||
                                asked.Start(size) == AlignDown(pgdata.control().checkpoint, size);
  if (!holds_checkpoint || redo.lsn >= asked.Start(size)) return std::nullopt;
  return SegmentId::At(redo.timeline, redo.lsn, size);
}

}  // namespace walahead::restore
