// Samples what holds a recovery back. It reads no WAL.
#pragma once

#include <optional>

#include "server/snapshot.h"

namespace walahead {

// Which part of its start a server is in. A pause shows only over time, so here it is still redo.
Phase PhaseOf(const ServerSnapshot& server, const std::optional<StartupProcess>& startup);

// Adds a sample to a snapshot of a recovery, and renews all that the snapshot derives from them.
void TakeSample(ServerSnapshot& server, const std::optional<StartupProcess>& startup);

}  // namespace walahead
