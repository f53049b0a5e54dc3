#include "server/snapshot.h"

namespace walahead {

bool ServerSnapshot::accepts_connections() const {
  // After a backend's crash, postmaster.pid goes on saying that the server is ready.
  const bool is_hot_standby =
      control.state == ClusterState::kArchiveRecovery && phase != Phase::kSyncing;
  return postmaster_status == "ready" &&
         (state == ServerState::kPrimary || source == PositionSource::kSql || is_hot_standby);
}

bool ServerSnapshot::stands_still() const {
  constexpr double kMovingSeconds = 2;
  if (state != ServerState::kRecovering) return false;
  const auto& cause = activity.cause;
  const SampleWindow& samples = activity.samples;
  if (cause && cause != Cause::kUnknown)
    return IsAnyOf(cause, {Cause::kPause, Cause::kFrozen, Cause::kConflict, Cause::kApplyDelay});
  // In doubt, spare a server that has queries to lose by our reads.
  const bool has_moved = at - samples.moved_at().value_or(0) < kMovingSeconds;
  return postmaster_status == "ready" && !has_moved && samples.Recent().HiddenDiskShare() == 0;
}

}  // namespace walahead
