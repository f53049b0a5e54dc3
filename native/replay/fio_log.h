// A policy's reads as an iolog, which fio replays without walahead.
//
// fio does not make the files that a log names, takes no name with a space, needs a descriptor for
// each, and lays them all over each other when it is redirected to a device. So the log names one
// file, in which the relations lie end to end, and whose name tells its size. Long stretches that
// are never read are cut short: what was adjacent stays so, and what was apart stays apart.
#pragma once

#include <cstdint>
#include <string>

#include "walahead/replay/analysis.h"

namespace walahead {

struct FioLogResult {
  // Of the log itself.
  uint64_t bytes = 0;
  ReadCount reads;
  std::string data_file;
  uint64_t data_bytes = 0;
};

// The reads are the modelled disk's, in the order of their submission. `output` appears whole or
// not at all.
FioLogResult WriteFioLog(const Analysis& analysis, const Scenario& scenario,
                         const std::string& output, Task& task);

}  // namespace walahead
