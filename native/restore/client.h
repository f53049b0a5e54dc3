// One call from the server. When the segment is ready, that is a connection and a rename.
#pragma once

#include "restore/options.h"
#include "restore/own_run.h"

namespace walahead::restore {

// If the background process cannot be started or reached, this is the command's own run.
OwnRun Restore(const Options& options);

}  // namespace walahead::restore
