#include "server/replay_position.h"

namespace walahead {

std::optional<StartupTitle> ReplayPosition::ReadTitle(const ControlFile& control) {
  if (startup_) {
    if (const auto title = startup_->title()) return title;
    *this = ReplayPosition(postmaster_, control);
  }
  if (!postmaster_ || !startup_search_.is_over()) return std::nullopt;
  startup_ = StartupProcess::Find(*postmaster_);
  if (startup_) return startup_->title();
  startup_search_.Fail();
  return std::nullopt;
}

bool ReplayPosition::IsSyncingAfterCrash(const ControlFile& control) {
  if (has_shown_segment_) return false;
  const auto title = ReadTitle(control);
  return title && !title->segment && !startup_->OpenSegment();
}

// Until the server is consistent, that point is where it must get to, and not where it is.
bool ReplayPosition::MinRecoveryPointTrailsReplay(const ServerSnapshot& server) const {
  if (server.control.state != ClusterState::kArchiveRecovery) return false;
  return server.postmaster_status == "ready" ||
         (first_control_.state == ClusterState::kArchiveRecovery &&
          server.control.min_recovery_point != first_control_.min_recovery_point);
}

void ReplayPosition::Locate(ServerSnapshot& server) {
  const ControlFile& control = server.control;
  const std::optional<StartupTitle> title = ReadTitle(control);
  std::optional<SegmentId> segment;
  if (title) segment = title->segment ? title->segment : startup_->OpenSegment();
  // While it waits, the server asks for the segment on one timeline after another.
  const Timeline opened = segment && !title->awaits_segment ? segment->timeline : 0;
  server.timeline = timeline_ = std::max({timeline_, control.timeline, opened});

  server.source = PositionSource::kProcess;
  if (server.sql && server.sql->replayed) {
    server.source = PositionSource::kSql;
    position_ = *server.sql->replayed;
  } else if (segment) {
    has_shown_segment_ = true;
    // Keep a finer position within the segment. Going back a segment is real: at its start the
    // server reads the checkpoint record, and only then turns to the redo point.
    const Lsn start = segment->Start(control.segment_size);
    if (AlignDown(position_, control.segment_size) != start) position_ = start;
  } else if (!title || !has_shown_segment_) {
    server.source = PositionSource::kControl;
    if (MinRecoveryPointTrailsReplay(server))
      position_ = std::max(position_, control.min_recovery_point);
  }
  server.position = position_ = std::max(position_, server.redo);

  if (!startup_) return;
  if (!direct_io_ && direct_io_search_.is_over()) {
    direct_io_ = startup_->UsesDirectIo();
    direct_io_search_.Fail();
  }
  server.startup = startup_->id();
  server.direct_io = direct_io_;
}

}  // namespace walahead
