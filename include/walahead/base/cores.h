// The processors that this process has, and which of them a thread is on.
#pragma once

#include <string>

namespace walahead {

// Those that it may run on, or as many as its cgroups' quota keeps busy, to the nearest one.
// `root` stands before every path, for tests.
unsigned AvailableCores(const std::string& root = "");

// Moves this thread to another of its cores, if it has one, without binding it there.
void LeaveCore(int core);

}  // namespace walahead
