// walahead-restore's own line in the server's settings.
#pragma once

#include <string>

#include "restore/options.h"
#include "server/recovery_settings.h"

namespace walahead::restore {

// Puts the command as it was written in place of what the server's shell has made of it, so that it
// means what it meant before it was wrapped. `settings` is null if there is no cluster.
void TakeCommandAsWritten(Options& options, const RecoverySettings* settings);

// The line for --print-line.
std::string LineFor(const Options& options);

}  // namespace walahead::restore
