// One call from the server. When the segment is ready, that is a connection and a rename.
#pragma once

#include "restore/options.h"

namespace walahead::restore {

// Returns a status as waitpid gives it. If there is no background process to be had, the same
// decisions are made in this one, with nothing fetched ahead.
int Restore(Options options);

// Ends this process with such a status.
[[noreturn]] void ExitLike(int status);

}  // namespace walahead::restore
