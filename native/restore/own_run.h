// The run of the command that the server would have made without us: with its %p and %r, its output
// going to the server's log, in the server's process group, and with no fetch running beside it.
#pragma once

#include <optional>

#include "cluster/data_directory.h"
#include "restore/options.h"

namespace walahead::restore {

// Above 125, so the server stops, and does not take the file for absent and promote.
inline constexpr int kStopServer = 200;

struct OwnRun {
  // As waitpid gives it.
  int status;
  // The server has a file to read, and, if it is a segment, a whole one.
  bool delivered = false;
  bool whole = false;
};

// A segment that is not the one asked for, or is damaged, is not left for the server. If fetches
// have run `after_others`, such a file may be their doing, and the command gets a second try.
OwnRun RunAlone(const Options& options, const std::optional<DataDirectory>& pgdata,
                bool after_others);

// Ends this process as the command ended.
[[noreturn]] void ExitLike(const OwnRun& run);

}  // namespace walahead::restore
